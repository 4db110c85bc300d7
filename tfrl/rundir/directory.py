"""One run's directory, as the rank that writes it sees it."""

import importlib.metadata
import json
import math
import platform
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tfrl
from tfrl.config.reading import files
from tfrl.core.data import Episode, Metrics, State
from tfrl.core.errors import InputError
from tfrl.core.writing import PARTIAL_SUFFIX, explained, replace_text, sync
from tfrl.rundir import lock
from tfrl.rundir.archive import FORMAT_VERSION
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.rundir.events import EventLog
from tfrl.rundir.summary import read_summary
from tfrl.rundir.tables import Table, count_rows
from tfrl.rundir.tracking.process import Tracker

_OWN_NAMES = ("config.yaml", "progress.csv", "monitor.csv", "summary.json", "backgrounds.json", "checkpoints")
_FIRST_COLUMNS = ("timesteps", "frames", "wall_time", "steps_per_second", "episode_return", "episode_length")
_PACKAGES = (
    "tensorflow",
    "keras",
    "tensorflow-probability",
    "numpy",
    "numba",
    "gymnasium",
    "mujoco",
    "dm-control",
    "mpi4py",
)


class RunDir:
    """Creating one locks the directory and changes nothing else. `begin` opens the logs, and starts any tracker."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = Checkpoints(path)
        self._tracker: Tracker | None = None
        try:
            path.mkdir(parents=True, exist_ok=True)
            foreign = [name for name in _OWN_NAMES if (path / name).exists()]
            if foreign and not (path / lock.NAME).exists() and not self.checkpoints.by_step():
                raise InputError(f"logdir {path} is not a tfrl run, and its {foreign[0]} would be overwritten")
            if not self.checkpoints.by_step() and count_rows(path / "progress.csv"):
                raise InputError(f"logdir {path} has results but no checkpoint to resume from; choose another")
            self._lock = lock.lock(path)
        except OSError as error:
            raise InputError(f"cannot use {path} as logdir: {error.strerror}") from None

    def begin(
        self, settings: Mapping[str, Any], backgrounds: State, evaluated_on: Mapping[str, str], checkpoint: State | None
    ) -> None:
        """Writes the settings, and cuts the logs back to the checkpoint, so that no row is missing or repeated."""
        for leftover in [*self.path.glob(f".*{PARTIAL_SUFFIX}"), *self.checkpoints.folder.glob(f".*{PARTIAL_SUFFIX}")]:
            leftover.unlink()
        kept: State = checkpoint["logs"] if checkpoint else {"progress": 0, "monitor": 0, "events": {}}
        if checkpoint:
            self.checkpoints.set_aside_after(checkpoint["progress"]["timesteps"])
        replace_text(self.path / "config.yaml", files.dump(settings))
        if any(backgrounds.values()):
            replace_text(self.path / "backgrounds.json", json.dumps(backgrounds, indent=2, ensure_ascii=False) + "\n")
        header = json.dumps({"t_start": time.time(), "env_id": settings["env"]})
        steps = checkpoint["progress"]["timesteps"] if checkpoint else 0
        self._progress = Table(self.path / "progress.csv", _FIRST_COLUMNS, keep_rows=kept["progress"], reach=steps)
        self._monitor = Table(
            self.path / "monitor.csv",
            ("r", "l", "t"),
            keep_rows=kept["monitor"],
            clock="t",
            reach=kept.get("monitor_reach"),
            comment=header,
        )
        self.events = EventLog(self.path / "tensorboard", kept["events"], kept.get("plain_tags", not checkpoint))
        if not checkpoint:
            self.events.hyperparameters(settings)
        for columns, shown in evaluated_on.items():
            self.events.text(steps, f"{columns}/backgrounds", shown)
        self.track(settings)

    def track(self, settings: Mapping[str, Any]) -> None:
        if settings.get("track", "none") != "none":
            self._tracker = Tracker(settings["track"], self.path)

    def says_finished(self) -> bool:
        try:
            return read_summary(self.path).get("stopped") == "finished"
        except InputError:
            return False

    def log(self, row: Metrics, episodes: Sequence[Episode]) -> None:
        self._progress.append([row])
        self._monitor.append(
            [{"r": each.total_reward, "l": each.length, "t": round(each.time, 3)} for each in episodes]
        )
        self.events.scalars(int(row["timesteps"]), {name: value for name, value in row.items() if name != "timesteps"})
        if self._tracker:
            self._tracker.check()

    def save(self, step: int, state: State, *, keep: int, period: int) -> None:
        """Writes a checkpoint that records how far the logs reach, once they are safely on disk."""
        for path in (self._progress.path, self._monitor.path, self.events.path):
            with explained(path):
                sync(path)
        logs: State = {"progress": self._progress.rows, "monitor": self._monitor.rows, "events": self.events.sizes()}
        logs |= {"monitor_reach": self._monitor.reach, "plain_tags": self.events.has_plain_tags}
        self.checkpoints.save(step, state | {"logs": logs}, keep=keep, period=period)

    def summarize(self, facts: Mapping[str, Any]) -> None:
        summary = {name: None if isinstance(fact, float) and math.isnan(fact) else fact for name, fact in facts.items()}
        document = {"format_version": FORMAT_VERSION, **summary, "versions": package_versions()}
        replace_text(self.path / "summary.json", json.dumps(document, indent=2) + "\n")

    def close(self) -> None:
        with self._lock:
            if self._tracker:
                self._tracker.close()


def package_versions() -> dict[str, str]:
    installed = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"tfrl": tfrl.__version__, "python": platform.python_version(), **installed}
