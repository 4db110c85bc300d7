"""A user's own off-policy learner, and a replay's files."""

import dataclasses
import functools

import numpy as np
import pytest

import tfrl
from tests import jobs
from tests.parts import replay_of, small
from tests.toys import Counting, Matching
from tfrl.config.registry import ALGORITHMS
from tfrl.optim.flat import FlatVariables
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.rundir.summary import read_summary
from tfrl.training import replay_files

TD3 = f"{jobs.ROOT}/examples/td3.py:TD3"
BOX = functools.partial(Matching, actions="box")
RENAMED = dataclasses.replace(ALGORITHMS["ddpg"], name="mine")


class Windowed(tfrl.ReplayLearner):
    horizon = 2

    def loss(self, batch):
        first = self.policy.encode([part[:, 0] for part in batch.window.inputs])
        return {"loss": self.policy.critics([first, batch.window.actions[:, 0]])[:, 0] ** 2}


def test_td3_learns():
    settings = {"hidden_sizes": [32], "gamma": 0.3, "lr": 3e-3, "replay_ratio": 0.25, "batch_size": 64}
    agent = tfrl.Agent(env=BOX, algo=TD3, num_envs=8, **settings).learn(4000)
    assert tfrl.evaluate_policy(agent, n_eval_episodes=8)[0] > 8.5


@pytest.mark.parametrize("xla", [False, pytest.param(True, marks=[pytest.mark.xla, pytest.mark.slow])])
def test_a_second_optimiser_alone_moves_its_networks_once_in_its_period(xla):
    agent = small("Agent", BOX, algo=TD3, policy_delay=3, batch_size=8).learn(128)
    learner, random = agent._model.learner, np.random.default_rng(0)
    actor, twin = (FlatVariables(each.trainable_variables) for each in (learner.policy.actor, learner.twin))
    for _ in range(3):
        before, sample = (actor.read(), twin.read()), replay_of(agent).sample(8, random)
        metrics, _ = learner.update(sample.steps, sample.weights, random, 0.0)
        assert (actor.read() != before[0]).any() == ("actor_loss" in metrics) == (learner.steps % 3 == 0)
        assert (twin.read() != before[1]).any()


def test_td3_resumes_exactly(tmp_path):
    for name, budgets in [("straight", [256]), ("broken", [128, 256])]:
        for steps in budgets:
            small("Agent", BOX, algo=TD3, batch_size=8, logdir=tmp_path / name).learn(steps)
    assert read_summary(tmp_path / "broken")["weights_sha256"] == read_summary(tmp_path / "straight")["weights_sha256"]


def test_a_renamed_record_trains_as_the_original():
    agents = [small("Agent", BOX, algo=algo, batch_size=8).learn(128) for algo in (f"{__file__}:RENAMED", "ddpg")]
    np.testing.assert_array_equal(*(FlatVariables(agent._model.policy.variables).read() for agent in agents))


@pytest.mark.parametrize("terminates", [False, True])
def test_a_window_stops_at_the_end_of_its_episode(terminates):
    agent = small("Agent", lambda: Counting(3, terminates), algo=Windowed, batch_size=8).learn(128)
    window = replay_of(agent).drain(None).steps.window
    rows = np.concatenate([window.inputs[..., 0], window.rewards, window.valid, window.terminal], axis=1)
    expected = [[0, 1, 2, 1, 1, 1, 1, 0, 0], [1, 2, 3, 1, 1, 1, 1, 0, terminates], [2, 3, 3, 1, 0, 1, 0, terminates, 0]]
    np.testing.assert_array_equal(np.unique(rows, axis=0), expected)


def test_microbatches_give_the_whole_batchs_step(monkeypatch):
    from tfrl.runtime import graphs

    def weights(uses_microbatches):
        monkeypatch.setattr(tfrl.ReplayLearner, "uses_microbatches", uses_microbatches)
        agent = small("DQN", Matching, batch_size=8, prioritized=True, learning_starts=120).learn(128)
        return FlatVariables(agent._model.policy.variables).read()

    monkeypatch.setattr(graphs, "MICROBATCH_BYTES", 100)
    np.testing.assert_allclose(weights(True), weights(False), atol=1e-5)


def test_weight_decay_shrinks_the_kernels():
    def weights(decay):
        agent = small("DDPG", BOX, batch_size=8, learning_starts=127, lr=0.01, weight_decay=decay).learn(128)
        return agent._model.policy.actor.get_weights()

    (plain, bias, *_), (decayed, same_bias, *_) = weights(0), weights(5)
    np.testing.assert_allclose(decayed, 0.95 * plain, atol=1e-3)
    np.testing.assert_array_equal(same_bias, bias)


def test_each_slot_is_written_once_and_dropped_with_its_last_checkpoint(tmp_path, monkeypatch):
    written, write = [], replay_files.write_archive
    monkeypatch.setattr(replay_files, "FILE_BYTES", 200)
    monkeypatch.setattr(
        replay_files,
        "write_archive",
        lambda path, columns: (written.append(len(columns["reward"])), write(path, columns)),
    )
    settings = {"logdir": tmp_path, "save_freq": 128, "buffer_size": 400, "learning_starts": 10**6}
    agent = small("DQN", Matching, **settings).learn(1280)
    store, checkpoints = replay_of(agent).store, Checkpoints(tmp_path)
    assert sum(written) == store.written.sum() > 3 * len(store.ages)
    assert len(list(checkpoints.replay_folder.iterdir())) < 0.6 * len(written)

    resumed = replay_of(small("DQN", Matching, **settings).learn(1408)).store
    straight = replay_of(small("DQN", Matching, **settings | {"logdir": ""}).learn(1408)).store
    for name in store.columns:
        np.testing.assert_array_equal(resumed[name], straight[name])


def test_a_lost_file_costs_only_its_own_environments_past(tmp_path, caplog):
    small("DQN", Matching, logdir=tmp_path).learn(128)
    next(Checkpoints(tmp_path).replay_folder.glob("*-env-3-*")).write_bytes(b"cut")
    agent = small("DQN", Matching, logdir=tmp_path).learn(256)
    assert "lacks the replay" in caplog.text
    assert replay_of(agent).steps.tolist() == [31, 31, 31, 15, 31, 31, 31, 31]


@pytest.mark.slow
def test_ranks_learn_and_resume_with_or_without_a_shared_folder(tmp_path):
    """A relative logdir is another folder for a rank that starts elsewhere."""
    flags = ["-m", "tfrl.run", "--env=Pendulum-v1", f"--algo={TD3}", "--config=debug", "--batch_size=8", "--logdir=run"]

    def train(first, second, steps):
        ranks = [
            ["-np", 1, "-wdir", tmp_path / each, *jobs.command(*flags, f"--num_timesteps={steps}")]
            for each in (first, second)
        ]
        for each in (first, second):
            (tmp_path / each).mkdir(exist_ok=True)
        result = jobs.execute([jobs.MPIRUN, *ranks[0], ":", *ranks[1]])
        assert (result.returncode, "lacks" in result.stderr) == (0, False), result.stderr
        return read_summary(tmp_path / first / "run")["weights_sha256"]

    train("apart", "elsewhere", 128)
    assert train("apart", "elsewhere", 256) == train("shared", "shared", 256)
    assert not list((tmp_path / "elsewhere").iterdir())
