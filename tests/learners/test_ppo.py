import numpy as np
import pytest
from scipy import stats

from tests.parts import first_batch, small
from tests.toys import Counting
from tfrl.core.data import RewardStream, flat
from tfrl.ops import losses
from tfrl.policies.minibatch import Minibatch
from tfrl.training.rounds.on_policy import estimate_advantages


@pytest.mark.parametrize("value_clip", [None, 0.05])
def test_the_loss_equals_a_naive_one(value_clip):
    model, batch = first_batch(small("PPO", "Pendulum-v1", ent_coeff=0.1, vf_coeff=0.7, cliprange_vf=value_clip))
    segment, random = batch.segment, np.random.default_rng(0)
    observations, actions = model.reader.arrays(segment.observations[: segment.size]), flat(segment.actions)
    old_log_probs = flat(segment.log_probs) + random.normal(0, 0.3, segment.size).astype(np.float32)
    old_values = segment.values[: segment.size] + random.normal(0, 0.3, (segment.size, 1)).astype(np.float32)
    seen = Minibatch(observations, actions, old_log_probs, old_values, (), batch.advantages, batch.returns)
    terms = model.learner.terms(seen, 0.2)

    parameters, values = (each.numpy() for each in model.policy.parameters_and_values(observations))
    policy = stats.norm(*parameters.T)
    np.testing.assert_allclose(policy.logpdf(actions[:, 0]), flat(segment.log_probs), atol=1e-5)
    ratio = np.exp(policy.logpdf(actions[:, 0]) - old_log_probs)
    surrogate = np.minimum(ratio * batch.advantages, ratio.clip(0.8, 1.2) * batch.advantages)
    errors = (values - batch.returns) ** 2
    if value_clip:
        errors = np.maximum(errors, (values.clip(old_values - 0.05, old_values + 0.05) - batch.returns) ** 2)
    np.testing.assert_allclose(terms["loss"], -surrogate + 0.7 * errors[:, 0] - 0.1 * policy.entropy(), atol=1e-4)
    np.testing.assert_array_equal(terms["clip_fraction"], np.abs(ratio - 1) > 0.2)


def test_the_kl_limit_ends_an_update_early_and_schedules_follow_the_run():
    settings = {"nepochs": 20, "lr": 0.01, "lr_schedule": "linear", "cliprange_schedule": "linear"}
    model, batch = first_batch(small("PPO", "CartPole-v1", target_kl=1e-3, **settings))
    metrics = model.learner.update(batch, fraction_done=0.25)
    assert 1 <= metrics["gradient_steps"] < 10
    assert metrics["lr"] == pytest.approx(0.0075)


@pytest.mark.parametrize("terminates", [False, True])
def test_a_segment_never_pairs_a_last_observation_with_the_next_episodes_first(terminates):
    _, batch = first_batch(small("PPO", lambda: Counting(3, terminates)))
    segment = batch.segment
    counts = segment.observations[:, 0]
    np.testing.assert_array_equal(counts[flat(segment.next_rows)], counts[: segment.size] + 1)
    np.testing.assert_array_equal(
        counts[segment.next_rows] == 3, segment.terminated if terminates else segment.truncated
    )
    assert np.abs(segment.actions).max() > 1
    np.testing.assert_allclose(segment.executed, 0.1 * segment.actions.clip(-1, 1), rtol=1e-6)

    # One-step targets show which observation each step bootstraps from.
    value_of = {count: segment.values[np.argmax(counts == count), 0] for count in range(4)}
    for episodic, after_last in [(True, 0 if terminates else value_of[3]), (False, value_of[0])]:
        _, returns = estimate_advantages(segment, [RewardStream("task", segment.rewards, 0.5, episodic)], lam=0.0)
        expected = 1 + 0.5 * np.array([value_of[1], value_of[2], after_last])
        np.testing.assert_allclose(returns[:, 0], expected[counts[: segment.size].astype(int)], atol=1e-5)


def test_eager_runs_the_loss_as_python_on_real_numbers(monkeypatch):
    seen, original = [], losses.clipped_surrogate_loss

    def stopping_here(log_ratio, *rest):
        seen.append(float(log_ratio.numpy().mean()))
        return original(log_ratio, *rest)

    monkeypatch.setattr(losses, "clipped_surrogate_loss", stopping_here)
    small("PPO", "CartPole-v1", eager=True).learn(256)
    assert len(seen) == 4
    assert seen[0] == pytest.approx(0, abs=1e-6)
