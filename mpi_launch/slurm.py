"""A Slurm batch script that checkpoints before the time limit and then queues itself again."""

import math
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfrl.core.errors import InputError, RunError

# Seconds in each field of Slurm's forms of a duration, by whether it has days and by its number of other fields.
_UNITS = {
    (False, 1): (60,),
    (False, 2): (60, 1),
    (False, 3): (3600, 60, 1),
    (True, 1): (86400, 3600),
    (True, 2): (86400, 3600, 60),
    (True, 3): (86400, 3600, 60, 1),
}
_LEAST_MEMORY = 2 * 2**30


@dataclass(frozen=True)
class Request:
    name: str
    ranks: int
    cpus_per_rank: int
    time: str
    notice: int  # seconds before the time limit at which to stop
    memory: float = 0.0  # bytes for each rank

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", self.time, re.ASCII):
            raise InputError(f"--time must be in one of Slurm's forms, such as 90, 12:00:00 or 2-00, not {self.time!r}")
        units = _UNITS["-" in self.time, self.time.count(":") + 1]
        seconds = sum(int(field) * unit for field, unit in zip(re.split("[-:]", self.time), units, strict=True))
        if seconds <= self.notice + 60:  # Slurm may signal up to a minute early
            raise InputError(f"--time {self.time} leaves no time to train before the --notice of {self.notice} s")


def batch_script(request: Request, command: Sequence[str]) -> str:
    return f"{_preamble(request)}exec {shlex.join(command)}\n"


def array_script(request: Request, command: Sequence[str], logdirs: Sequence[Path], settings_file: str) -> str:
    """An array with a task for each run directory, which holds its settings."""
    runs = "".join(f"  {shlex.quote(str(logdir.absolute()))}\n" for logdir in logdirs)
    return f"""{_preamble(request, f"--array=0-{len(logdirs) - 1}")}runs=(
{runs})
run=${{runs[$SLURM_ARRAY_TASK_ID]}}
exec {shlex.join(command)} --config="$run/{settings_file}" --logdir="$run"
"""


def workers_script(request: Request, command: Sequence[str], count: int) -> str:
    """An array whose tasks all run the same command."""
    return f"{_preamble(request, f'--array=0-{count - 1}')}exec {shlex.join(command)}\n"


def _preamble(request: Request, *more: str) -> str:
    options = [
        f"--job-name={request.name}",
        *more,
        f"--ntasks={request.ranks}",
        f"--cpus-per-task={request.cpus_per_rank}",
        f"--mem-per-cpu={math.ceil(max(request.memory, _LEAST_MEMORY) / request.cpus_per_rank / 2**20)}M",
        f"--time={request.time}",
        f"--signal=B:USR1@{request.notice}",
        "--requeue",
        "--open-mode=append",
    ]
    directives = "".join(f"#SBATCH {option}\n" for option in options)
    return f"""#!/bin/bash
{directives}# Options to sbatch override these and add others: sbatch --partition=long --mem-per-cpu=4G SCRIPT
# Change memory with --mem-per-cpu only: sbatch refuses --mem beside the line above.

cd {shlex.quote(str(Path.cwd()))} || exit
"""


def requeue() -> None:
    """Puts the Slurm job that this process belongs to back in the queue."""
    job = os.environ.get("SLURM_JOB_ID", "")
    if "SLURM_ARRAY_JOB_ID" in os.environ:  # one task's job id is the array's, which would requeue them all
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    try:
        subprocess.run(["scontrol", "requeue", job], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise RunError(f"the run is saved, but Slurm job {job} was not requeued ({error}); submit it again") from None
