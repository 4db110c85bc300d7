"""Running a study's cells on this machine, and saying where they stand."""

import collections
import time
from collections.abc import Sequence
from pathlib import Path

from tfrl.config.reading import files
from tfrl.core.writing import replace_text
from tfrl.job.memory_estimate import memory_limit
from tfrl.job.signals import STOPPED_BY_SIGNAL
from tfrl.rundir.lock import is_locked
from tfrl.rundir.summary import read_summary
from tfrl.studies.processes import OUTPUT_FILE, SETTINGS_FILE, Processes, describe_failure
from tfrl.studies.study import Cell, Study
from tfrl.world.machine import Place, thread_share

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
    """A run that fails does not hold up the others."""

    def __init__(self, study: Study, processes: Processes, at_once: int) -> None:
        self._study, self._processes, self._at_once = study, processes, at_once
        self._waiting = [cell for cell in study.cells if state_of(cell) != "done"]
        self._done, self._failed = len(study.cells) - len(self._waiting), 0

    def run(self) -> int:
        """Returns the exit status."""
        write_settings(self._waiting)
        print(f"{len(self._waiting)} of {len(self._study.cells)} runs to do, {self._at_once} at a time", flush=True)
        while self._processes or (self._waiting and not self._processes.signal_number):
            self._start_more()
            time.sleep(_POLL_SECONDS)
            for logdir, status in self._processes.ended().items():
                self._note_ending(logdir, status)
        print(describe(self._study), flush=True)
        return STOPPED_BY_SIGNAL if self._processes.signal_number else int(self._failed > 0)

    def _start_more(self) -> None:
        """A run that another job holds, such as one left by a killed sweep, takes a place until it lets go."""
        held = 0
        for cell in list(self._waiting):
            if self._processes.signal_number or len(self._processes) + held >= self._at_once:
                return
            state = state_of(cell)
            held += state == "running"
            if state != "running":
                self._waiting.remove(cell)
                self._done += state == "done"
                if state != "done":
                    self._processes.start(cell)
                    print(f"started  {cell.logdir.name}", flush=True)

    def _note_ending(self, logdir: Path, status: int) -> None:
        if status == 0:
            self._done += 1
            print(f"finished {logdir.name} ({self._done} of {len(self._study.cells)})", flush=True)
        elif not self._processes.signal_number:
            self._failed += 1
            print(f"failed   {logdir.name} with {describe_failure(logdir, status)}", flush=True)
