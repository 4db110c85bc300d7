"""Whatever ends a run, it leaves a checkpoint if its state is whole, and no stall lasts."""

import contextlib
import os
import signal
import sys
import textwrap
import time

import pytest

import tfrl.cli
from benchmarks.jobs import read_results, read_table
from tests import jobs
from tests.parts import small
from tests.toys import Matching
from tfrl.core.endings import OTHER_ENDINGS, REQUESTS, heartbeat
from tfrl.core.errors import RunError
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.rundir.summary import read_summary


@pytest.fixture(autouse=True)
def usual_handlers():
    """A stopped run keeps its handlers, and these tests may themselves run under nohup."""
    before = {number: signal.getsignal(number) for number in REQUESTS + OTHER_ENDINGS}
    for number in set(OTHER_ENDINGS) - {signal.SIGALRM}:  # which may be the tests' own time limit
        signal.signal(number, signal.SIG_DFL)
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def saved_and_logged(logdir):
    return max(Checkpoints(logdir).by_step()), int(read_table(logdir / "progress.csv")[-1]["timesteps"])


def failing_after(steps, fault):
    """A factory of environments, each of which calls `fault` at that many steps."""

    class Failing(Matching):
        taken = 0

        def step(self, action):
            self.taken += 1
            if self.taken == steps:
                fault()
            return super().step(action)

    return Failing


def test_each_signal_that_would_end_the_process_stops_it_with_a_checkpoint(tmp_path):
    agent = small("PPO", Matching, logdir=tmp_path)
    for count, number in enumerate([signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU, signal.SIGUSR2], 1):
        with pytest.raises(SystemExit, match="75"):
            agent.learn(10**6, callback=lambda _, number=number: os.kill(os.getpid(), number))
        assert saved_and_logged(tmp_path) == (128 * count, 128 * count)
        assert read_summary(tmp_path)["stopped"] == "signal"


def test_signals_that_are_ignored_or_the_scripts_own_are_left_alone(tmp_path):
    received = []
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGUSR2, lambda number, _: received.append(number))

    def send(_):
        os.kill(os.getpid(), signal.SIGHUP)
        os.kill(os.getpid(), signal.SIGUSR2)

    assert small("PPO", Matching, logdir=tmp_path).learn(256, callback=send).num_timesteps == 256
    assert received == [signal.SIGUSR2] * 2


@pytest.mark.parametrize(
    ("name", "connect", "hangup", "steps"),
    [
        ("stdout", os.pipe, signal.SIG_DFL, 128),
        ("stderr", os.pipe, signal.SIG_DFL, 128),
        ("stdout", os.pipe, signal.SIG_IGN, 384),
        ("stdout", os.openpty, signal.SIG_DFL, 384),
    ],
    ids=["pipe", "pipe of errors", "pipe under nohup", "terminal of a disowned job"],
)
def test_output_that_nobody_reads_loses_nothing(tmp_path, monkeypatch, name, connect, hangup, steps):
    signal.signal(signal.SIGHUP, hangup)
    reader, writer = connect()
    os.close(reader)
    agent = small("PPO", Matching, logdir=tmp_path)
    with os.fdopen(writer, "w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, name, stream)
        with pytest.raises(SystemExit, match="75") if steps < 384 else contextlib.nullcontext():
            agent.learn(384, callback=lambda _: print("news", file=getattr(sys, name), flush=True))
        assert getattr(sys, name) is stream
    assert saved_and_logged(tmp_path) == (steps, steps)


def test_a_command_whose_pipe_is_closed_stops_with_status_75(tmp_path, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        patch.setattr(tfrl.cli, "_show_warnings", lambda: None)
        assert tfrl.cli.main(["run", "--config=debug", "--env=CartPole-v1", f"--logdir={tmp_path}"]) == 75
    assert read_summary(tmp_path)["stopped"] == "signal"


def test_a_callback_that_raises_leaves_an_exact_checkpoint(tmp_path):
    small("PPO", Matching, logdir=tmp_path / "straight").learn(512)
    for error, steps in ((ZeroDivisionError, 256), (SystemExit, 384)):

        def fail(row, error=error, steps=steps):
            if row["timesteps"] == steps:
                raise error

        with pytest.raises(error):
            small("PPO", Matching, logdir=tmp_path / "broken").learn(512, callback=fail)
        assert saved_and_logged(tmp_path / "broken") == (steps, steps)
        assert read_summary(tmp_path / "broken")["stopped"] == "error"
    small("PPO", Matching, logdir=tmp_path / "broken").learn(512)
    assert read_results(tmp_path / "broken") == read_results(tmp_path / "straight")


def test_a_failed_evaluation_keeps_the_iteration_before_it(tmp_path):
    agent = small("PPO", Matching, logdir=tmp_path, eval_freq=256, eval_env=failing_after(3, lambda: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        agent.learn(512)
    assert saved_and_logged(tmp_path) == (256, 256)


@pytest.mark.parametrize("kind", ["PPO", "DQN"])
def test_an_environment_that_raises_loses_only_the_iteration_under_way(tmp_path, caplog, kind):
    with pytest.raises(ZeroDivisionError):
        small(kind, failing_after(48, lambda: 1 / 0), logdir=tmp_path).learn(512)
    assert saved_and_logged(tmp_path) == (256, 256)
    small(kind, Matching, logdir=tmp_path, accept_changes=True).learn(512)
    assert "start new episodes" in caplog.text
    assert [int(row["timesteps"]) for row in read_table(tmp_path / "progress.csv")] == [128, 256, 384, 512]


def test_a_failure_in_the_middle_of_an_update_saves_nothing(tmp_path, monkeypatch):
    agent = small("PPO", Matching, logdir=tmp_path)
    with pytest.raises(ZeroDivisionError):
        agent.learn(512, callback=lambda _: monkeypatch.setattr(agent._model.learner, "update", lambda *_: 1 / 0))
    assert saved_and_logged(tmp_path) == (0, 128)


@pytest.mark.slow
@pytest.mark.parametrize(("workers", "message"), [(0, "run stalled.*<lambda>"), (2, "worker of envs.*stalled")])
def test_a_hung_environment_ends_a_single_process_with_a_checkpoint(tmp_path, capfd, workers, message):
    hanging = failing_after(48, lambda: time.sleep(600))
    agent = small("PPO", hanging, logdir=tmp_path, env_workers=workers, stall_timeout=0).learn(128)  # it compiles
    agent._model.config = agent._model.config.replace(stall_timeout=3)
    with pytest.raises(RunError, match=message):
        agent.learn(512)
    assert "in <lambda>" in capfd.readouterr().err
    assert saved_and_logged(tmp_path) == (256, 256)
    assert all(worker._process.poll() is not None for worker in getattr(agent._job.envs, "_workers", []))


TWO_RANKS = """
    import sys
    import tfrl
    from tests.parts import small
    from tests.toys import Matching
    from tests.training.test_interruptions import failing_after, saved_and_logged
    from pathlib import Path
    from tfrl.world import connect

    world, folder = connect(), Path(sys.argv[1])

    def fail(*_):
        if world.rank == 1:
            raise tfrl.RunError("out of fuel")

    cases = [("PPO", Matching, fail, 128), *((kind, failing_after(48, fail), None, 256) for kind in ("PPO", "ApeX"))]
    for number, (kind, env, callback, steps) in enumerate(cases):
        try:
            small(kind, env, logdir=folder / str(number), threads=1).learn(1024, callback=callback)
        except tfrl.RunError as error:
            assert str(error) == "rank 1: out of fuel", error
        assert saved_and_logged(folder / str(number)) == (steps, steps)
    small("PPO", failing_after(48, lambda: 1 / (1 - world.rank)), logdir=folder / "last", threads=1).learn(1024)
"""


@pytest.mark.slow
def test_a_failure_on_one_rank_is_saved_by_all(tmp_path):
    result = jobs.python("-c", textwrap.dedent(TWO_RANKS), tmp_path, ranks=2)
    assert result.returncode == 1
    assert "rank 1 of 2 failed: ZeroDivisionError" in result.stderr
    assert saved_and_logged(tmp_path / "last") == (256, 256)


def test_each_step_of_the_warm_up_and_of_an_evaluation_is_a_sign_of_life():
    counts = []

    class Watched(Matching):
        def step(self, action):
            counts.append(heartbeat.count)
            return super().step(action)

    small("PPO", Watched, num_envs=1, warmup_steps=20, eval_freq=1, eval_episodes=1).learn(16)
    assert len(set(counts)) == len(counts) == 20 + 16 + 10
