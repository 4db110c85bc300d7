"""Weights & Biases and MLflow behind one interface. Their own environment variables say where a run goes."""

import contextlib
import fcntl
import io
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
from tfrl.rundir.events import Animation
from tfrl.rundir.writing import replace_text

_PROJECT = "tfrl"


class Bookmark:
    """Which of a tracker's runs a directory is, and the last step that is known to have arrived."""

    def __init__(self, logdir: Path, tracker: str) -> None:
        self._path = logdir / f"{tracker}.json"
        self.id, self.step = "", 0
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # then a new run is started
            saved = json.loads(self._path.read_bytes())
            if re.fullmatch(r"[\w-]+", saved["id"]):
                self.id, self.step = saved["id"], int(saved["step"])

    def save(self, run_id: str, step: int) -> None:
        self.id, self.step = run_id, step
        replace_text(self._path, json.dumps({"id": run_id, "step": step}) + "\n")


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
        self._run = wandb.init(
            id=bookmark.id,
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
        self._run.config.update(dict(settings), allow_val_change=True)
        self.last_step = max(bookmark.step, self._run.step - 1)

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
        (folder / self._COMPLETE).touch()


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
        found = self._client.get_experiment_by_name(name)
        return found.experiment_id if found else self._client.create_experiment(name)


CLIENTS: dict[str, Callable[[Path, Mapping[str, Any], Bookmark], Client]] = {
    "wandb": WandbClient,
    "mlflow": MlflowClient,
}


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
