"""Running a study's cells on this machine, and saying where they stand."""

import collections
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

from mpi_launch.study import Cell, Study
from mpi_launch.supervisor import stop_with_parent
from tfrl.config import files
from tfrl.job.memory_estimate import memory_limit
from tfrl.job.signals import SIGNALS, STOPPED_BY_SIGNAL
from tfrl.rundir.lock import is_locked
from tfrl.rundir.summary import read_summary
from tfrl.rundir.writing import explained, replace_text
from tfrl.world.machine import Place, thread_share

SETTINGS_FILE, OUTPUT_FILE = "cell.yaml", "output.log"
_POLL_SECONDS = 0.2


def state_of(cell: Cell) -> str:
    if is_locked(cell.logdir):
        return "running"
    summary = read_summary(cell.logdir)
    if summary.get("stopped") == "finished" and summary["timesteps"] >= cell.steps:
        return "done"
    return "unfinished" if summary or (cell.logdir / OUTPUT_FILE).exists() else "waiting"


def describe(study: Study) -> str:
    """A line for each run, as of its last checkpoint, and then the totals."""
    lines, states = [f"{'state':<11}{'saved':>5}{'return':>9}  run"], []
    for cell in study.cells:
        summary = read_summary(cell.logdir)
        states.append(state_of(cell))
        part, score = min(1, summary.get("timesteps", 0) / cell.steps), summary.get("episode_return")
        lines.append(f"{states[-1]:<11}{part:>5.0%}{'' if score is None else f'{score:.1f}':>9}  {cell.logdir.name}")
    totals = ", ".join(f"{count} {state}" for state, count in collections.Counter(states).items())
    return "\n".join([*lines, f"{len(states)} runs in {study.logdir}: {totals}"])


def write_settings(cells: Sequence[Cell]) -> None:
    """Jobs read these files, so editing the study changes no job that is already queued."""
    for cell in cells:
        replace_text(cell.logdir / SETTINGS_FILE, files.dump(cell.settings))


def runs_at_once(study: Study) -> int:
    """As many as the cores and the memory allow."""
    threads = max(cell.settings.get("threads") or 1 for cell in study.cells)
    by_cores = thread_share([Place.here()], 0) // (study.ranks * threads)
    return max(1, min(by_cores, int(memory_limit() // study.memory)))


class Sweep:
    """A run that fails does not hold up the others. If this process dies, its runs stop with a checkpoint."""

    def __init__(
        self, study: Study, launch_flags: Sequence[str], at_once: int, consent_flags: Sequence[str] = ()
    ) -> None:
        self._consent_flags = consent_flags
        self._study, self._launch_flags, self._at_once = study, launch_flags, at_once
        self._waiting = [cell for cell in study.cells if state_of(cell) != "done"]
        self._running: dict[Path, subprocess.Popen[bytes]] = {}
        self._done, self._failed, self._is_stopping = len(study.cells) - len(self._waiting), 0, False

    def run(self) -> int:
        """Returns the exit status."""
        write_settings(self._waiting)
        for number in SIGNALS:
            signal.signal(number, self._stop)
        print(f"{len(self._waiting)} of {len(self._study.cells)} runs to do, {self._at_once} at a time", flush=True)
        while self._running or (self._waiting and not self._is_stopping):
            self._start_more()
            time.sleep(_POLL_SECONDS)
            for logdir, process in list(self._running.items()):
                if process.poll() is not None:
                    self._note_ending(logdir, self._running.pop(logdir).returncode)
        print(describe(self._study), flush=True)
        return STOPPED_BY_SIGNAL if self._is_stopping else int(self._failed > 0)

    def _start_more(self) -> None:
        """A run that another job holds, such as one left by a killed sweep, takes a place until it lets go."""
        held = 0
        for cell in list(self._waiting):
            if self._is_stopping or len(self._running) + held >= self._at_once:
                return
            state = state_of(cell)
            held += state == "running"
            if state != "running":
                self._waiting.remove(cell)
                self._done += state == "done"
                if state != "done":
                    self._start(cell)

    def _start(self, cell: Cell) -> None:
        flags = [f"--config={(cell.logdir / SETTINGS_FILE).absolute()}", f"--logdir={cell.logdir}"]
        flags += [] if cell.settings.get("threads") else ["--threads=1"]
        launch = ["mpi_launch", f"--ranks={self._study.ranks}", *self._launch_flags, "--"]
        program = launch if self._study.ranks > 1 or self._launch_flags else ["tfrl.run"]
        with explained(cell.logdir / OUTPUT_FILE), (cell.logdir / OUTPUT_FILE).open("ab") as output:
            self._running[cell.logdir] = subprocess.Popen(
                [sys.executable, "-m", *program, *self._consent_flags, *flags],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=stop_with_parent,
            )
        print(f"started  {cell.logdir.name}", flush=True)

    def _note_ending(self, logdir: Path, status: int) -> None:
        if status == 0:
            self._done += 1
            print(f"finished {logdir.name} ({self._done} of {len(self._study.cells)})", flush=True)
        elif not self._is_stopping:
            self._failed += 1
            last = (logdir / OUTPUT_FILE).read_text(errors="replace").strip().rpartition("\n")[2]
            print(f"failed   {logdir.name} with status {status}; its {OUTPUT_FILE} ends: {last}", flush=True)

    def _stop(self, number: int, _: FrameType | None) -> None:
        is_insistent, self._is_stopping = self._is_stopping and number == signal.SIGINT, True
        for process in self._running.values():
            process.send_signal(signal.SIGKILL if is_insistent else signal.SIGUSR1)
