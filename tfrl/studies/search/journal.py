"""A search's trials, in Optuna's journal file. Any number of workers may share it, on any machines that see the folder.

A worker *claims* a run with a lock of the kernel's. So a running trial that nobody claims was left by a worker that
died, and whoever finds it resumes it.
"""

import contextlib
import errno
import fcntl
import logging
import os
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from tfrl.core.errors import InputError
from tfrl.core.writing import explained
from tfrl.rundir.lock import is_locked
from tfrl.studies.search.plan import Search

FILE, STUDY_NAME = "journal.log", "tfrl"
STAGES = 10  # a trial reports its score at each tenth of its steps
_FIRST_PRUNED_STAGE = 3


@dataclass(frozen=True)
class Claimed:
    trial: optuna.Trial
    varied: dict[str, Any]
    claim: TextIO
    is_new: bool


class Journal:
    def __init__(self, search: Search) -> None:
        """Opens or starts the journal, and refuses a file whose search has changed since."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._search, self._path = search, search.logdir.absolute() / FILE
        try:
            search.logdir.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot use {search.logdir} as logdir: {error.strerror}") from None
        # Optuna draws at random until enough trials have finished, so later ones wait for half of the first.
        self._random_trials = self._share_of_budget(10)
        self._fewest_results = max(2, self._random_trials // 2)
        median = optuna.pruners.MedianPruner(self._share_of_budget(5), n_warmup_steps=_FIRST_PRUNED_STAGE)
        with self.turn():
            self._storage = _open_storage(self._path)
            self._study = optuna.create_study(
                storage=self._storage,
                study_name=STUDY_NAME,
                direction="maximize",
                pruner=median if search.prunes else optuna.pruners.NopPruner(),
                load_if_exists=True,
            )
            self._refuse_changes()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """One worker at a time, so that none overspends the budget or finds a trial that is not claimed yet."""
        with explained(self._path), (self._path.parent / ".turn").open("a") as lock, self._path.open("a+b") as file:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
            except OSError:
                logging.getLogger("tfrl").warning("this file system has no locks: run only one worker of this search")
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":  # a kill or a full disk cut the last entry
                file.truncate(self._path.read_bytes().rfind(b"\n") + 1)
            yield

    def trials(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False)

    def claim_trial(self, own: Container[Path]) -> Claimed | None:
        """One that was left unfinished, or else a new one, or None if none may start. `own` are under way here."""
        with self.turn():
            trials = self.trials()
            for each in trials:
                folder = self._search.trial_folder(each.number)
                if each.state == TrialState.RUNNING and folder not in own and (held := claim(folder)):
                    study_id = self._storage.get_study_id_from_name(STUDY_NAME)
                    self._seed_sampler(each.number)
                    trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, each.number)
                    trial = optuna.Trial(self._study, trial_id)
                    return Claimed(trial, self._suggest(trial), held, is_new=False)
            finished = sum(each.state.is_finished() for each in trials)
            if len(trials) >= self._search.trials or (
                len(trials) >= self._random_trials and finished < self._fewest_results
            ):
                return None
            folder = self._search.trial_folder(len(trials))
            if (folder / "checkpoints").exists() or not (held := claim(folder)):
                raise InputError(f"{folder} holds a run that {self._path} does not know; choose another logdir")
            self._seed_sampler(len(trials))
            trial = self._study.ask()
            return Claimed(trial, self._suggest(trial), held, is_new=True)

    def require_same(self, made_of: Mapping[str, str]) -> None:
        """Refuses a trial whose code, model, data or included settings differ from an earlier one's."""
        with self.turn():
            known = self._study.user_attrs.get("made_of", {})
            if changed := [name for name, digest in made_of.items() if known.get(name, digest) != digest]:
                what = re.split(r' [\["]', changed[0])[0]
                raise InputError(
                    f"{self._search.logdir} holds a search with other content in {what}; choose another logdir"
                )
            if made_of.keys() - known.keys():
                self._study.set_user_attr("made_of", {**known, **made_of})

    def values_of(self, trial: FrozenTrial) -> dict[str, Any]:
        return self._suggest(trial)

    def note(self, trial: optuna.Trial, name: str, value: Any) -> None:
        with self.turn():
            trial.set_user_attr(name, value)

    def report(self, trial: optuna.Trial, stage: int, score: float, *, may_prune: bool) -> bool:
        """Returns whether the score was so poor that the trial is pruned."""
        with self.turn():
            if stage not in self.trials()[trial.number].intermediate_values:
                trial.report(score, stage)
            if is_poor := may_prune and stage < STAGES and trial.should_prune():
                self._study.tell(trial, state=TrialState.PRUNED)
            return is_poor

    def complete(self, trial: optuna.Trial, score: float) -> None:
        with self.turn():
            self._study.tell(trial, score)

    def fail(self, trial: optuna.Trial, cause: str) -> None:
        """To Optuna it is pruned. The sampler disregards a failed trial, and would keep returning to its settings."""
        with self.turn():
            trial.set_user_attr("failure", cause)
            self._study.tell(trial, state=TrialState.PRUNED)

    def _suggest(self, trial: optuna.Trial | FrozenTrial) -> dict[str, Any]:
        """A trial that has its values already keeps them."""
        return {name: value for axis in self._search.space for name, value in axis.suggest(trial).items()}

    def _seed_sampler(self, number: int) -> None:
        """By the trial, so that neither a resumed worker nor a second one draws the same values again."""
        needed = self._random_trials if number < self._random_trials else self._fewest_results
        self._study.sampler = optuna.samplers.TPESampler(n_startup_trials=needed, seed=number, constant_liar=True)

    def _share_of_budget(self, most: int) -> int:
        return max(2, min(most, self._search.trials // 3))

    def _refuse_changes(self) -> None:
        now, trials = self._search.definition(), self.trials()
        then = self._study.user_attrs.get("definition", {})
        free = () if any(each.intermediate_values or each.value is not None for each in trials) else ("metric",)
        changes = [
            f"{name} was {then.get(name, 'not given')} and is now {now.get(name, 'not given')}"
            for name in {**then, **now}
            if name not in free and then.get(name) != now.get(name)
        ]
        if trials and changes:
            raise InputError(f"{self._search.logdir} holds another search: {'; '.join(changes)}. Choose another logdir")
        if then != now:
            self._study.set_user_attr("definition", now)


def read_trials(logdir: Path) -> list[FrozenTrial]:
    """Without writing anything."""
    if not (logdir / FILE).is_file():
        return []
    storage = _open_storage(logdir / FILE)
    return storage.get_all_trials(storage.get_study_id_from_name(STUDY_NAME)) if storage.get_all_studies() else []


def claim(logdir: Path) -> TextIO | None:
    """Holds a run until the file is closed. None if a worker holds it, or a dead worker's job is still stopping."""
    with explained(logdir):
        logdir.mkdir(parents=True, exist_ok=True)
        file = (logdir / ".claim").open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        is_free = True
    except OSError as error:
        is_free = error.errno not in (errno.EAGAIN, errno.EACCES)
    if is_free and not is_locked(logdir):
        return file
    file.close()
    return None


def _open_storage(path: Path) -> JournalStorage:
    try:
        return JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path))))
    except (ValueError, KeyError, TypeError, AssertionError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it, or choose another logdir") from None
