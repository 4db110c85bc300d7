"""Running a search's trials on this machine, and then its best settings on fresh seeds."""

import collections
import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import optuna

from tfrl.core.errors import InputError, RunError
from tfrl.job.signals import STOPPED_BY_SIGNAL
from tfrl.rundir.summary import read_summary
from tfrl.studies.processes import Processes, describe_failure
from tfrl.studies.search import results
from tfrl.studies.search.journal import Claimed, Journal, claim
from tfrl.studies.search.plan import Search
from tfrl.studies.search.scores import Scores
from tfrl.studies.study import Cell
from tfrl.studies.sweep import state_of, write_settings

POLL_SECONDS = 0.5
_MOST_FAILURES = 5  # runs that fail in a row, after which the cause is hardly their settings
_MOST_RESUMES = 2  # of a run that something else keeps killing, such as a lack of memory


@dataclass
class _Running:
    cell: Cell
    claim: TextIO
    scores: Scores
    trial: optuna.Trial | None = None  # None on a fresh seed
    is_pruned: bool = False


class Worker:
    """All that it knows is in the search's folder, so workers may come, go and be killed at any time."""

    def __init__(self, search: Search, processes: Processes, at_once: int) -> None:
        self._search, self._processes, self._at_once = search, processes, at_once
        self._journal = Journal(search)
        self._running: dict[Path, _Running] = {}
        self._kills: collections.Counter[Path] = collections.Counter()
        self._failures_in_a_row = 0
        self._failed_seeds: set[Path] = set()

    def run(self) -> int:
        """Returns the exit status."""
        try:
            while not self._is_over():
                self._start_trials()
                self._attend()
            best = results.best_trial(self._journal.trials())
            if best and not self._processes.signal_number:
                self._score_afresh(best)
        finally:
            self._stop_all()
        results.write_trials(self._search, self._journal.trials())
        print(results.describe(self._search, self._journal.trials()), flush=True)
        if self._processes.signal_number:
            return STOPPED_BY_SIGNAL
        if not best:
            raise RunError(f"no trial finished with a score; {self._search.logdir / results.TRIALS_FILE} says why")
        print(f"train with them: tfrl run --config {self._search.logdir / results.BEST_FILE}", flush=True)
        return int(bool(self._failed_seeds))

    def _is_over(self) -> bool:
        """A worker with nothing to start waits for the others, so that it can take over from one that dies."""
        trials = self._journal.trials()
        is_spent = len(trials) >= self._search.trials and all(each.state.is_finished() for each in trials)
        return not self._running and (is_spent or bool(self._processes.signal_number))

    def _has_room(self) -> bool:
        return len(self._running) < self._at_once and not self._processes.signal_number

    def _start_trials(self) -> None:
        while self._has_room() and (claimed := self._journal.claim_trial(self._running)):
            try:
                cell, made_of = self._search.trial_cell(claimed.trial.number, claimed.varied)
            except InputError as error:
                if "settings" in claimed.trial.user_attrs:  # they worked before, so this machine is at fault
                    raise
                with claimed.claim:
                    self._fail(claimed.trial, str(error))
            else:
                self._journal.require_same(made_of)
                self._start_trial(claimed, cell)

    def _start_trial(self, claimed: Claimed, cell: Cell) -> None:
        trial = claimed.trial
        self._journal.note(trial, "steps", cell.steps)
        self._journal.note(trial, "settings", {name: value for name, value in cell.settings.items() if name != "seed"})
        self._start(_Running(cell, claimed.claim, Scores(cell, self._search.metric), trial))
        values = results.describe_values(self._journal.trials()[trial.number])
        print(f"{'started' if claimed.is_new else 'resumed':<9}trial {trial.number}: {values}", flush=True)

    def _score_afresh(self, best: optuna.trial.FrozenTrial) -> None:
        self._journal.require_same(self._search.trial_cell(best.number, self._journal.values_of(best))[1])
        results.write_best(self._search, best)
        (self._search.logdir / results.RESULT_FILE).unlink(missing_ok=True)  # it may be an earlier best's
        left = results.fresh_cells(self._search, best)
        while self._running or (left and not self._processes.signal_number):
            for cell in left:
                if self._has_room() and cell.logdir not in self._running and (held := claim(cell.logdir)):
                    if state_of(cell) == "done":
                        held.close()
                        continue
                    self._start(_Running(cell, held, Scores(cell, self._search.metric)))
                    print(f"started  trial {best.number} on fresh {cell.logdir.name}", flush=True)
            self._attend()
            left = [cell for cell in left if cell.logdir not in self._failed_seeds and not _is_done(cell)]
        if not left:
            results.write_result(self._search, best)

    def _start(self, run: _Running) -> None:
        write_settings([run.cell])
        self._processes.start(run.cell)
        self._running[run.cell.logdir] = run

    def _attend(self) -> None:
        time.sleep(POLL_SECONDS)
        ended = self._processes.ended()
        for logdir, run in list(self._running.items()):
            if logdir in ended:
                del self._running[logdir]
                with run.claim:
                    self._note_ending(run, ended[logdir])
                run.scores.close()
            elif run.trial and not run.is_pruned:
                self._prune_if_poor(run, run.trial)

    def _prune_if_poor(self, run: _Running, trial: optuna.Trial) -> None:
        for stage, score in run.scores.new_stages():
            if self._journal.report(trial, stage, score, may_prune=True):
                run.is_pruned, self._failures_in_a_row = True, 0
                self._processes.stop(run.cell.logdir)
                print(f"pruned   trial {trial.number} at {stage}0% with {score:.5g}", flush=True)
                return

    def _note_ending(self, run: _Running, status: int) -> None:
        logdir = run.cell.logdir
        if run.is_pruned or (status and self._processes.signal_number):
            return
        if status < 0 or status > 128 or status == STOPPED_BY_SIGNAL:
            self._kills[logdir] += 1
            if self._kills[logdir] <= _MOST_RESUMES:
                return
        if run.trial and status == 0:
            self._complete(run, run.trial)
        elif run.trial:
            self._fail(run.trial, describe_failure(logdir, status))
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _MOST_FAILURES:
                raise RunError(f"{_MOST_FAILURES} trials in a row failed; the same command carries on with the rest")
        elif status:
            self._failed_seeds.add(logdir)
            print(f"failed   fresh {logdir.name} with {describe_failure(logdir, status)}", flush=True)

    def _complete(self, run: _Running, trial: optuna.Trial) -> None:
        stages, self._failures_in_a_row = run.scores.new_stages(), 0
        if not results.best_trial(self._journal.trials()):  # later, it is only a column that some trials lack
            run.scores.require_column()
        for stage, score in stages:
            self._journal.report(trial, stage, score, may_prune=False)
        if math.isfinite(run.scores.latest):
            self._journal.complete(trial, run.scores.latest)
            print(f"finished trial {trial.number} with {run.scores.latest:.5g}", flush=True)
        else:
            self._fail(trial, f"it logged no {self._search.metric}; did any episode end?")

    def _fail(self, trial: optuna.Trial, cause: str) -> None:
        self._journal.fail(trial, cause)
        print(f"failed   trial {trial.number}: {cause}", flush=True)

    def _stop_all(self) -> None:
        self._processes.stop_all()
        for run in self._running.values():
            run.claim.close()
            run.scores.close()


def _is_done(cell: Cell) -> bool:
    """Trying the lock of a run that is just starting could make it find the folder in use."""
    return read_summary(cell.logdir).get("stopped") == "finished" and state_of(cell) == "done"
