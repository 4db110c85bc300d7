"""Starting tfrl jobs and reading their run directories, for the other scripts here."""

import contextlib
import csv
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

from tfrl.rundir.summary import read_summary

MPIRUN = shutil.which("mpirun", path=Path(sys.executable).parent) or "mpirun"


def tfrl_command(*arguments: object, ranks: int = 1) -> list[str]:
    return [*([MPIRUN, "-np", str(ranks)] if ranks > 1 else []), sys.executable, "-m", "tfrl", *map(str, arguments)]


def descendants(process: int) -> list[int]:
    children: list[int] = []
    for path in Path(f"/proc/{process}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, path.read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


def ranks_of(job: int) -> list[int]:
    """The processes of a job that have started no others."""
    return [process for process in (job, *descendants(job)) if not descendants(process)]


def kill(job: int) -> None:
    """SIGKILL for a launcher and all its ranks, as when a machine is taken away."""
    for process in [job, *descendants(job)]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


def read_table(path: Path) -> list[dict[str, str]]:
    lines = path.read_text().splitlines() if path.exists() else []
    return list(csv.DictReader(line for line in lines if not line.startswith("#")))


def read_results(logdir: Path) -> dict[str, Any]:
    """Everything that a run computed, without what depends on the clock."""
    timed = ("wall_time", "steps_per_second", "time/")
    rows = read_table(logdir / "progress.csv")
    return {
        "weights": read_summary(logdir)["weights_sha256"],
        "rows": [{name: cell for name, cell in row.items() if not name.startswith(timed)} for row in rows],
        "episodes": [(row["r"], row["l"]) for row in read_table(logdir / "monitor.csv")],
    }
