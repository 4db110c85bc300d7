import contextlib
import json
import os
import shutil
import signal
import time

import numpy as np
import pytest

from tests.rundir.trackers import HELD_BY, offline  # noqa: F401
from tfrl.core.errors import InputError
from tfrl.core.extras import require_extra
from tfrl.envs import encode_gif
from tfrl.rundir.directory import RunDir
from tfrl.rundir.tracking import process
from tfrl.rundir.tracking.clients import Bookmark, with_home_hidden


@contextlib.contextmanager
def resumed(logdir, **settings):
    with contextlib.closing(RunDir(logdir)) as directory:
        directory.begin({"env": "toy", **settings}, {}, {}, directory.checkpoints.latest())
        yield directory


def take(directory, *steps, saves=True):
    for step in steps:
        directory.log({"timesteps": step, "episode_return": step / 4, "eval/x": np.nan if step < 30 else 1}, [])
        if step % 20 == 0:
            directory.events.animation(step, "agent_view", encode_gif([np.zeros((4, 4, 3), np.uint8)] * 2, 5), 4, 4)
    if saves:
        directory.save(step, {"progress": {"timesteps": step}}, keep=2, period=0)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def fake_client(tmp_path, monkeypatch, source):
    (tmp_path / "fake").mkdir()
    (tmp_path / "fake/mlflow.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "fake"))


@pytest.mark.slow
@pytest.mark.parametrize("tracker", HELD_BY)
def test_one_run_gets_each_step_once_although_steps_are_taken_again(tmp_path, caplog, tracker):
    logdir = tmp_path / "run"
    with resumed(logdir, num_timesteps=40) as directory:  # the tracker is added later, and gets the history
        take(directory, 10)
    with resumed(logdir, track=tracker, num_timesteps=40) as directory:
        take(directory, 20)
        take(directory, 30, 40, saves=False)
    assert not HELD_BY[tracker](logdir)["is_finished"]
    with resumed(logdir, track=tracker, num_timesteps=60) as directory:
        take(directory, 30, 40, 50, 60)
        directory.summarize({"stopped": "finished"})
    held = HELD_BY[tracker](logdir)
    assert held["ids"] == {json.loads((logdir / f"{tracker}.json").read_text())["id"]}
    assert held["curves"]["episode_return"] == [(step, step / 4) for step in range(10, 61, 10)]
    assert held["curves"]["eval/x"] == [(step, 1) for step in range(30, 61, 10)]
    assert (held["videos"], held["is_finished"]) == ([20, 40, 60], True)
    assert held["settings"].items() >= {"env": "toy", "num_timesteps": "60"}.items()
    assert not [each for each in caplog.records if each.name == "tfrl"]


@pytest.mark.full
@pytest.mark.parametrize("tracker", HELD_BY)
def test_a_killed_client_is_replaced_by_one_that_catches_up(tmp_path, caplog, tracker):
    logdir = tmp_path / "run"
    with resumed(logdir, track=tracker) as directory:
        take(directory, 10, 20)
        wait_until(lambda: any(tmp_path.rglob("*.gif")))
        os.killpg(directory._tracker._process.pid, signal.SIGKILL)
        directory._tracker._process.wait()
        take(directory, 30, 40)
    held = HELD_BY[tracker](logdir)
    assert (len(held["ids"]), held["videos"]) == (1, [20, 40])
    assert [step for step, _ in held["curves"]["timesteps"]] == [10, 20, 30, 40]
    assert "training goes on" in caplog.text


def test_a_failure_is_a_warning_that_names_its_cause(tmp_path, monkeypatch, caplog):
    fake_client(tmp_path, monkeypatch, "raise ConnectionError('the server\\nis down')")
    with resumed(tmp_path / "run", track="mlflow") as directory:
        directory._tracker._process.wait()
        take(directory, 10, 20)
    first, last = caplog.messages
    assert "failed (ConnectionError: the server is down); training goes on" in first
    assert "the same command on this logdir sends the rest" in last


def test_a_client_that_hangs_holds_up_nothing_but_the_last_moment(tmp_path, monkeypatch, caplog):
    fake_client(tmp_path, monkeypatch, "import time; time.sleep(1000)")
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.3)
    with resumed(tmp_path / "run", track="mlflow") as directory:
        follower = directory._tracker._process
        take(directory, *range(10, 3000, 20))
    assert follower.wait(10) == -signal.SIGKILL
    assert "it took over 0.3 s" in caplog.text


def test_a_client_that_hangs_does_not_outlive_a_killed_job(tmp_path, monkeypatch):
    fake_client(tmp_path, monkeypatch, "import time; time.sleep(1000)")
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.0)
    (tmp_path / "config.yaml").write_text("env: toy")
    follower = process.Tracker("mlflow", tmp_path)._process
    follower.stdin.close()  # as the kernel does
    assert follower.wait(120) == -signal.SIGKILL


@pytest.mark.parametrize("text", ["", "[]", '{"id": "../*", "step": 5}', '{"id": "a"}', '{"id": 3, "step": 5}'])
def test_a_damaged_bookmark_starts_a_new_run(tmp_path, text):
    (tmp_path / "wandb.json").write_text(text)
    assert (Bookmark(tmp_path, "wandb").id, Bookmark(tmp_path, "wandb").step) == ("", 0)


def test_a_folder_does_not_pass_for_an_installed_client(tmp_path, monkeypatch):
    (tmp_path / "some_client").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"it needs some_client; install it with: pip install 'tfrl\[some\]'"):
        require_extra("some", "some_client", "it")


def test_a_moved_directory_keeps_its_run_and_a_copy_or_another_project_gets_none(tmp_path, monkeypatch):
    (tmp_path / "run").mkdir()
    Bookmark(tmp_path / "run", "wandb").save("abc", 10)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    copy = shutil.copytree(moved, tmp_path / "copy")
    assert [Bookmark(folder, "wandb").id for folder in (moved, copy)] == ["abc", ""]
    monkeypatch.setenv("WANDB_PROJECT", "another")
    assert Bookmark(moved, "wandb").id == ""


def test_the_home_folder_is_hidden(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    values = ["/home/ann/mine.py:A", "/home/anna/clips", 3]
    assert with_home_hidden(values) == ["~/mine.py:A", "/home/anna/clips", 3]


@pytest.mark.slow
@pytest.mark.parametrize("tracker", HELD_BY)
def test_what_was_deleted_is_sent_again(tmp_path, caplog, tracker):
    logdir = tmp_path / "run"
    with resumed(logdir, track=tracker) as directory:
        take(directory, 10)
    if tracker == "wandb":
        shutil.rmtree(logdir / "wandb")
    else:
        client = pytest.importorskip("mlflow").MlflowClient(os.environ["MLFLOW_TRACKING_URI"])
        client.delete_experiment(client.get_experiment_by_name("tfrl").experiment_id)
    with resumed(logdir, track=tracker) as directory:
        take(directory, 20)
    assert HELD_BY[tracker](logdir)["curves"]["episode_return"] == [(10, 2.5), (20, 5)]
    assert not [each for each in caplog.records if each.name == "tfrl"]
