"""Weights & Biases and MLflow behind one interface. Their own environment variables say where a run goes."""

import contextlib
import fcntl
import functools
import hashlib
import io
import itertools
import json
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from tfrl.core.data import Metrics
from tfrl.core.writing import replace_text
from tfrl.rundir.events import Animation

_PROJECT = "tfrl"
_DESTINATION = ("PROJECT", "ENTITY", "BASE_URL")  # variables within whose values an id is unique


class Bookmark:
    """Which of a tracker's runs a directory is. A directory that has moved keeps its run, and a copy gets none."""

    def __init__(self, logdir: Path, tracker: str) -> None:
        self._path, self.id, self.step = logdir / f"{tracker}.json", "", 0
        self._place: dict[str, Any] = {"inode": logdir.stat().st_ino, "path": _digest(str(logdir.resolve()))}
        self._project = _digest(*(os.environ.get(f"{tracker.upper()}_{name}", "") for name in _DESTINATION))
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # then a new run is started
            saved = json.loads(self._path.read_bytes())
            if re.fullmatch(r"[\w-]+", saved["id"]) and self._is_own(saved):
                self.id, self.step = saved["id"], int(saved["step"])

    def _is_own(self, saved: Mapping[str, Any]) -> bool:
        is_here = any(saved.get(name, value) == value for name, value in self._place.items())
        return is_here and saved.get("project", self._project) == self._project

    def save(self, run_id: str, step: int) -> None:
        self.id, self.step = run_id, step
        replace_text(
            self._path, json.dumps({"id": run_id, "step": step, "project": self._project, **self._place}) + "\n"
        )


class Client(Protocol):
    last_step: int  # that the tracker's run held when it was opened

    def send(self, rows: Sequence[Metrics], animations: Sequence[Animation]) -> None: ...

    def finish(self, stopped: str | None, step: int) -> None:
        """`stopped` is as in summary.json."""


class WandbClient:
    """Offline, each start writes a folder of its own under the same id, and `wandb sync` joins them."""

    _COMPLETE = "tfrl-complete"

    def __init__(self, logdir: Path, settings: Mapping[str, Any], bookmark: Bookmark) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        if not bookmark.id:
            bookmark.save(uuid.uuid4().hex[:12], 0)
        # A killed client's folder lacks what it had buffered, so all of its steps are sent again in its place.
        for folder in logdir.glob(f"wandb/offline-run-*-{bookmark.id}"):
            if not (folder / self._COMPLETE).exists():
                shutil.rmtree(folder)
        self._bookmark, self._video = bookmark, wandb.Video
        start = functools.partial(
            wandb.init,
            resume="allow",
            dir=logdir,
            project=os.environ.get("WANDB_PROJECT") or _PROJECT,
            name=os.environ.get("WANDB_NAME") or _title(logdir, settings),
            notes=settings.get("comments") or None,
            # What the client can see of its own process says nothing about training's.
            settings=wandb.Settings(
                console="off", x_disable_meta=True, x_disable_stats=True, x_disable_machine_info=True
            ),
        )
        try:
            self._run = start(id=bookmark.id)
        except wandb.Error as error:
            if "deleted" not in str(error):  # such an id can never be used again
                raise
            bookmark.save(uuid.uuid4().hex[:12], 0)
            self._run = start(id=bookmark.id)
        self._run.config.update(dict(settings), allow_val_change=True)
        self.last_step = self._held_offline(logdir) if self._run.offline else max(0, self._run.step - 1)

    def _held_offline(self, logdir: Path) -> int:
        """How far the folders that are still there reach without a gap. Each has a mark that says what it holds."""
        marks = logdir.glob(f"wandb/offline-run-*-{self._bookmark.id}/{self._COMPLETE}")
        reach = 0
        for first, last in sorted(json.loads(mark.read_text() or f"[0, {self._bookmark.step}]") for mark in marks):
            reach = max(reach, last) if first <= reach else reach
        return reach

    def send(self, rows: Sequence[Metrics], animations: Sequence[Animation]) -> None:
        steps: dict[int, dict[str, Any]] = {int(row["timesteps"]): dict(row) for row in rows}
        for each in animations:
            steps.setdefault(each.step, {})[each.tag] = self._video(io.BytesIO(each.gif), format="gif")
        for step in sorted(steps):
            self._run.log(steps[step], step=step)

    def finish(self, stopped: str | None, step: int) -> None:
        folder = Path(self._run.dir).parent
        self._run.finish(exit_code=int(stopped in (None, "error")))
        self._bookmark.save(self._bookmark.id, step)
        replace_text(folder / self._COMPLETE, json.dumps([self.last_step, step]))


class MlflowClient:
    _MOST_METRICS, _LONGEST_VALUE = 1000, 6000  # MLflow's limits on a request and on a parameter

    def __init__(self, logdir: Path, settings: Mapping[str, Any], bookmark: Bookmark) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow
        from mlflow.entities import Param, RunTag

        with _alone_in(mlflow.get_tracking_uri()):
            self._client = mlflow.MlflowClient()
            run = self._earlier_run(bookmark.id) or self._client.create_run(
                self._experiment(), run_name=_title(logdir, settings)
            )
        self._id, self.last_step = run.info.run_id, int(run.data.metrics.get("timesteps", 0))
        bookmark.save(self._id, self.last_step)
        self._client.update_run(self._id, status="RUNNING")
        # A parameter can never change, so what a resumed run has changed, such as num_timesteps, becomes a tag.
        texts, first = {name: str(value)[: self._LONGEST_VALUE] for name, value in settings.items()}, run.data.params
        changed = [name for name in texts if first.get(name, texts[name]) != texts[name] or name in run.data.tags]
        self._client.log_batch(
            self._id,
            params=[Param(name, text) for name, text in texts.items() if name not in first],
            tags=[RunTag(name, texts[name]) for name in changed],
        )

    def send(self, rows: Sequence[Metrics], animations: Sequence[Animation]) -> None:
        from mlflow.entities import Metric

        with tempfile.TemporaryDirectory() as folder:
            for each in animations:
                path = Path(folder, f"step-{each.step:010d}.gif")
                path.write_bytes(each.gif)
                self._client.log_artifact(self._id, str(path), _mlflow_name(each.tag))
        now, count = int(1000 * time.time()), max(1, self._MOST_METRICS // max(map(len, rows), default=1))
        for start in range(0, len(rows), count):  # whole rows at a time, since `timesteps` tells which have arrived
            cells = [(*cell, int(row["timesteps"])) for row in rows[start : start + count] for cell in row.items()]
            self._client.log_batch(
                self._id, [Metric(_mlflow_name(name), value, now, step) for name, value, step in cells]
            )

    def finish(self, stopped: str | None, step: int) -> None:
        statuses = {"finished": "FINISHED", "callback": "FINISHED", "signal": "KILLED"}
        self._client.set_terminated(self._id, statuses.get(stopped or "", "FAILED"))

    def _earlier_run(self, run_id: str) -> Any:
        """None if it was deleted, or is in another store."""
        from mlflow.exceptions import MlflowException

        try:
            run = self._client.get_run(run_id) if run_id else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return run if run and run.info.lifecycle_stage == "active" else None

    def _experiment(self) -> str:
        if given := os.environ.get("MLFLOW_EXPERIMENT_ID"):
            return given
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or _PROJECT
        for each in itertools.chain([name], (f"{name} {number}" for number in itertools.count(2))):
            found = self._client.get_experiment_by_name(each)
            if found is None or found.lifecycle_stage == "active":  # a deleted one keeps its name, and takes no runs
                break
        return found.experiment_id if found else self._client.create_experiment(each)


CLIENTS: dict[str, Callable[[Path, Mapping[str, Any], Bookmark], Client]] = {
    "wandb": WandbClient,
    "mlflow": MlflowClient,
}


def with_home_hidden(value: Any) -> Any:
    """A setting's value with `~` for the user's home folder, whose name is not for a tracker to know."""
    if isinstance(value, list):
        return [with_home_hidden(item) for item in value]
    for home in {str(Path.home()), str(Path.home().resolve())} - {"/"} if isinstance(value, str) else ():
        value = re.sub(rf"{re.escape(home)}(?![^/])", "~", value)
    return value


def _digest(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]


def _title(logdir: Path, settings: Mapping[str, Any]) -> str:
    prefix = settings.get("exp_name") or ""
    return logdir.name if logdir.name.startswith(prefix) else f"{prefix} {logdir.name}"


def _mlflow_name(name: str) -> str:
    """It takes few marks, and nothing that could be read as a relative path."""
    return "/".join(re.sub(r"[^\w.: -]|^\.|^$", "_", part) for part in name.split("/"))


@contextlib.contextmanager
def _alone_in(store: str) -> Iterator[None]:
    """A study's runs start together, and two that create one SQLite store at once leave its tables half made."""
    with contextlib.ExitStack() as stack:
        if store.startswith("sqlite:///"):
            with contextlib.suppress(OSError):
                fcntl.flock(
                    stack.enter_context(Path(f"{store.removeprefix('sqlite:///')}.lock").open("a")), fcntl.LOCK_EX
                )
        yield
