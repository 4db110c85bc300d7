"""The auxiliary loss that predicts the bonus's features."""

import numpy as np
import pytest

import tfrl
from benchmarks.jobs import read_results
from tests.parts import first_batch, small
from tests.toys import Matching
from tfrl.job.progress import Stopwatch
from tfrl.model import model as assembly
from tfrl.training.rounds.on_policy import Iteration

FORESEEING = {"curiosity": "icm", "aux_losses": ["foresight"]}


class Featureless(tfrl.Bonus):
    def reward(self, steps):
        return np.zeros(len(steps))


def test_the_loss_equals_its_formula_and_looks_into_no_other_episode():
    agent = small("PPO", lambda: Matching(actions="box"), **FORESEEING)
    model, batch = first_batch(agent)
    segment = agent._trainer._round._make_batch(Iteration(0, 0.0, Stopwatch()), batch.segment, model.world).segment
    (loss,), table = model.policy.auxiliary.losses, segment.observations[:]
    arguments = model.policy.auxiliary.arguments(
        lambda horizon: model.maker.of_segment(segment, np.arange(segment.size), horizon), without=()
    )
    found = model.policy.auxiliary.terms(arguments)["foresight/loss"].numpy()

    targets, seen = model.bonus.features(table), agent.features(table)
    targets = (targets - targets.mean(axis=0)) / targets.std(axis=0)
    for row in range(0, segment.size, 5):
        time, env = divmod(row, 8)
        times = np.arange(time, time + min(loss.horizon, 10 - time % 10, 16 - time))
        actions = np.zeros((loss.horizon, loss.action_size), np.float32)
        actions[: len(times)] = model.maker.vectors(segment.executed[times, env])
        guesses = loss.output(loss.hidden(np.append(seen[row], actions)[None])).numpy().reshape(loss.horizon, -1)
        errors = np.square(guesses[: len(times)] - targets[segment.next_rows[times, env]]).mean(axis=1)
        assert found[row] == pytest.approx(errors.sum() / loss.horizon, rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        pytest.param("PPO", {}, marks=pytest.mark.slow),
        pytest.param("TRPO", {}, marks=pytest.mark.full),
        pytest.param("A3C", {}, marks=pytest.mark.full),
        pytest.param("A2C", {"returns": "monte_carlo"}, marks=pytest.mark.full),
    ],
)
def test_it_is_learned_and_resumes_exactly(kind, settings, tmp_path):
    def agent(name):
        return small(kind, Matching, logdir=tmp_path / name, **FORESEEING | settings)

    rows = []
    agent("straight").learn(1024, callback=rows.append)
    assert rows[-1]["foresight/loss"] < rows[0]["foresight/loss"]
    agent("broken").learn(1024, callback=lambda row: row["timesteps"] < 256), agent("broken").learn(1024)
    assert read_results(tmp_path / "broken") == read_results(tmp_path / "straight")


@pytest.mark.parametrize(
    ("kind", "curiosity", "complaint"),
    [("PPO", "none", "curiosity is none"), ("PPO", "rnd", "neither an encoder"), ("DQN", "icm", "on-policy learner")],
)
def test_without_a_bonuss_features_it_is_refused(kind, curiosity, complaint, monkeypatch):
    monkeypatch.setitem(assembly.BONUSES, "rnd", Featureless)
    with pytest.raises(tfrl.InputError, match=complaint):
        small(kind, Matching, **FORESEEING | {"curiosity": curiosity})
