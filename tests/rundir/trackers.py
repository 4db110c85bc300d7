"""The real trackers, offline and on a local store, and what they hold."""

import json
import os
import struct

import pytest

from tests import jobs
from tfrl.rundir.tracking import process


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("WANDB_", "MLFLOW_", "OTEL_"))]:
        monkeypatch.delenv(name)
    variables = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    variables |= {f"WANDB_{kind}_DIR": str(tmp_path / "client") for kind in ("CACHE", "CONFIG", "DATA")}
    variables |= {"DO_NOT_TRACK": "true", "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(process, "GRACE_SECONDS", jobs.TIMEOUT)
    monkeypatch.chdir(tmp_path)


def held_by_mlflow(logdir):
    import mlflow

    client = mlflow.MlflowClient(os.environ["MLFLOW_TRACKING_URI"])
    runs = client.search_runs(
        [each.experiment_id for each in client.search_experiments(filter_string="name LIKE 'tfrl%'")]
    )
    run_id, data = runs[0].info.run_id, runs[0].data
    histories = {name: client.get_metric_history(run_id, name) for name in data.metrics}
    return {
        "ids": {run.info.run_id for run in runs},
        "settings": data.params | data.tags,
        "curves": {name: sorted((each.step, each.value) for each in points) for name, points in histories.items()},
        "videos": [int(each.path[-14:-4]) for each in client.list_artifacts(run_id, "agent_view")],
        "is_finished": runs[0].info.status == "FINISHED",
    }


def held_by_wandb(logdir):
    """What `wandb sync` would send."""
    held = {"ids": set(), "settings": {}, "curves": {}, "videos": []}
    for path in sorted(logdir.glob("wandb/offline-run-*/*.wandb")):
        for record in _wandb_records(path):
            held["ids"] |= {record.run.run_id} - {""}
            held["settings"] |= {each.key: str(json.loads(each.value_json)) for each in record.config.update}
            row = {".".join(each.nested_key) or each.key: json.loads(each.value_json) for each in record.history.item}
            for name, value in row.items():
                held["curves"].setdefault(name, []).append((record.history.step.num, value))
            if "agent_view.path" in row:
                assert (path.parent / "files" / row["agent_view.path"]).read_bytes().startswith(b"GIF")
                held["videos"].append(record.history.step.num)
            if record.HasField("exit"):
                held["is_finished"] = record.exit.exit_code == 0
    return held


def _wandb_records(path):
    """The file is a LevelDB log: blocks of 32 KiB that hold pieces of records, each after 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, pieces = path.read_bytes(), 7, b""
    while place + 7 <= len(content):
        if (left := -place % 32768) and left < 7:
            place += left
            continue
        _, size, kind = struct.unpack_from("<IHB", content, place)
        pieces, place = pieces + content[place + 7 : place + 7 + size], place + 7 + size
        if kind in (1, 4):  # a whole record, or its last piece
            yield Record.FromString(pieces)
            pieces = b""


HELD_BY = {"mlflow": held_by_mlflow, "wandb": held_by_wandb}
