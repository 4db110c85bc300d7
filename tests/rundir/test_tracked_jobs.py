import sys

import pytest

import tfrl
from benchmarks.jobs import kill, read_table
from tests import jobs
from tests.rundir.trackers import HELD_BY, offline  # noqa: F401
from tfrl import cli
from tfrl.core.errors import InputError
from tfrl.rundir import directory


@pytest.mark.parametrize("tracker", HELD_BY)
def test_a_missing_extra_is_one_line_before_anything_is_written(tmp_path, monkeypatch, tracker):
    script = f"import sys; sys.modules[{tracker!r}] = None; from tfrl.cli import main; sys.exit(main())"
    result = jobs.execute([sys.executable, "-c", script, "run", "--env=CartPole-v1", "--track", tracker], cwd=tmp_path)
    expected = f"tfrl: error: track {tracker} needs {tracker}; install it with: pip install 'tfrl[{tracker}]'\n"
    assert (result.returncode, result.stderr, list(tmp_path.iterdir())) == (2, expected, [])


def test_only_the_one_who_asks_for_a_tracker_gets_one(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(directory, "Tracker", lambda name, logdir: started.append((name, logdir.name)))
    agent = tfrl.PPO("auto", "CartPole-v1", config="debug", track="wandb")
    with pytest.raises(InputError, match="needs a logdir"):
        agent.learn(128)
    agent.tensorboard_log = tmp_path
    agent.learn(128, tb_log_name="theirs")

    monkeypatch.setitem(sys.modules, "wandb", None)  # nor does anyone else need the extra
    with monkeypatch.context() as patch:
        patch.setattr(cli, "_show_warnings", lambda: None)
        assert cli.main(["evaluate", "theirs_1", "--episodes=1"]) == 0
        assert cli.main(["report", "theirs_1"]) == 0
    tfrl.load("theirs_1", logdir="mine").learn(128)
    assert started == [("wandb", "theirs_1")]


@pytest.mark.full
@pytest.mark.parametrize(("tracker", "ranks"), [("mlflow", 2), ("wandb", 1)])
def test_a_job_that_is_killed_carries_on_in_the_same_run(tmp_path, tracker, ranks):
    logdir = tmp_path / "run"
    flags = ["--config=debug", "--env=tests.toys:Matching-v0", "--num_timesteps=25600", "--save_freq=2560"]
    flags += [f"--track={tracker}", f"--logdir={logdir}"]

    def is_past_a_checkpoint():
        return (logdir / "progress.csv").exists() and len(read_table(logdir / "progress.csv")) > 25

    with jobs.started(jobs.command("-m", "tfrl.run", *flags, ranks=ranks), cwd=tmp_path) as process:
        jobs.wait_for(is_past_a_checkpoint, process)
        kill(process.pid)
    assert "warning" not in jobs.train(*flags, ranks=ranks, cwd=tmp_path).stderr
    held, rows = HELD_BY[tracker](logdir), read_table(logdir / "progress.csv")
    assert (len(held["ids"]), held["is_finished"], held["settings"]["lr"]) == (1, True, "0.0003")
    assert held["curves"]["ppo/loss"] == [(int(row["timesteps"]), float(row["ppo/loss"])) for row in rows]
