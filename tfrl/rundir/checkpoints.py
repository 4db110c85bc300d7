"""The checkpoints of a run: which to keep, and which to trust."""

import contextlib
import logging
import re
from collections.abc import Collection
from pathlib import Path

from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.core.writing import explained
from tfrl.rundir.archive import DamagedArchive, read_archive, write_archive

FOLDER = "checkpoints"
BEST = "best.npz"


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self.folder = run / FOLDER
        self.replay_folder = self.folder / "replay"

    def by_step(self) -> dict[int, Path]:
        """Oldest first."""
        matches = ((re.fullmatch(r"step-(\d+)\.npz", path.name), path) for path in self.folder.glob("*.npz"))
        return dict(sorted((int(match[1]), path) for match, path in matches if match))

    def latest(self, without: Collection[str] = ()) -> State | None:
        """The newest whole checkpoint, or None if there has never been one."""
        damage = []
        for path in reversed(self.by_step().values()):
            try:
                state = read_archive(path, without)
            except DamagedArchive as error:
                damage.append(error)
                continue
            for problem in damage:
                logging.getLogger("tfrl").warning(f"{problem}; falling back to {path.name}")
            return state
        if damage:
            raise InputError(f"no checkpoint in {self.folder} is whole: {damage[0]}")
        return None

    def latest_entries(self, names: Collection[str]) -> State | None:
        """Some entries without arrays, from the newest checkpoint that has them whole. `latest` reports damage."""
        for path in reversed(self.by_step().values()):
            with contextlib.suppress(DamagedArchive):
                return read_archive(path, only=names)
        return None

    def set_aside_after(self, step: int) -> None:
        """Renames the checkpoints that `latest` passed over, so that they do not count among the last few."""
        for later, path in self.by_step().items():
            if later > step:
                with explained(path):
                    path.replace(path.with_suffix(".damaged"))

    def save(self, step: int, state: State, *, keep: int, period: int = 0) -> None:
        """Writes a checkpoint, then drops all but the last `keep` and the first in each `period` of steps."""
        write_archive(self.folder / f"step-{step:010d}.npz", state)
        paths = self.by_step()
        periodic = {each // period: each for each in reversed(paths) if each >= period}.values() if period else []
        for old in list(paths)[:-keep]:
            if old not in periodic:
                paths[old].unlink(missing_ok=True)
        self._drop_unnamed_replay_files()

    def _drop_unnamed_replay_files(self) -> None:
        if not (unnamed := {path.name for path in self.replay_folder.glob("*")}):
            return
        with contextlib.suppress(DamagedArchive):  # then all stay, since its files are not known
            for path in self.by_step().values():
                unnamed.difference_update(read_archive(path, only=["replay_files"]).get("replay_files", ()))
            for name in unnamed:
                (self.replay_folder / name).unlink(missing_ok=True)

    def save_best(self, state: State) -> None:
        write_archive(self.folder / BEST, state)


def read_agent(path: Path, *, best: bool = False) -> State:
    """Reads a saved agent, a checkpoint, or a run directory's latest or best checkpoint."""
    path = path.expanduser()
    with_suffix = path.parent / f"{path.name}.npz"
    if with_suffix.is_file() and not path.is_file() and not (path / FOLDER).is_dir():
        path = with_suffix
    if not path.exists():
        raise InputError(f"there is no saved agent or run directory at {path}")
    if not path.is_dir():
        return read_archive(path, without=["replay"])
    checkpoints = Checkpoints(path.parent if path.name == FOLDER else path)
    if best and not (checkpoints.folder / BEST).exists():
        raise InputError(f"{path} has no best checkpoint yet")
    state = read_archive(checkpoints.folder / BEST) if best else checkpoints.latest(without=["replay"])
    if state is None:
        raise InputError(f"{path} holds no checkpoint")
    return state
