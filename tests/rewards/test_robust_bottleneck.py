"""`rdb` against its formulas, and on a task whose distractor it must leave out."""

import gymnasium
import numpy as np
import pytest

from tests.parts import first_batch, gaussian_kl, next_segment, small
from tests.toys import Matching
from tfrl.nets.weights import Networks
from tfrl.ops.patches import patch_corners
from tfrl.rewards import control_features, robust
from tfrl.rewards.memories import memories_by_row
from tfrl.runtime.backend import tf


def trained(**settings):
    """A bonus after one update, and a new segment in which episodes end."""
    tiny = {"image_size": 16, "max_episode_steps": 11, "total_frames": 32, "rdb_features": "control"}
    agent = small("PPO", "dmc/reacher-easy", **tiny | settings)
    model, batch = first_batch(agent)
    model.bonus.update(batch.segment)
    return model, next_segment(agent, part=1)


@pytest.fixture(scope="module")
def subject():
    return trained()


def posteriors(bonus, features, actions):
    inputs = [bonus.bottleneck.encoder([np.float32(features)]), tf.constant(actions, tf.float32)]
    return [each.numpy().astype(float) for each in bonus.bottleneck.posterior(inputs)]


def test_the_marginal_is_of_transitions_that_were_seen_and_old_ones_give_way(monkeypatch):
    monkeypatch.setattr(robust, "MIXED", 50)
    monkeypatch.setattr(robust, "AGEING", 1)
    model, segment = trained()
    model.bonus.update(segment)
    features = model.bonus.features(segment.observations[np.arange(segment.size)])
    seen = np.column_stack([features, segment.executed.reshape(segment.size, -1)])
    recent = model.bonus.state()["recent"]["rows"]
    assert len(np.unique(recent, axis=0)) == 50
    assert all(np.isclose(seen, row, atol=1e-4).all(axis=1).any() for row in recent)


def test_the_bonus_is_the_log_of_the_kl_times_the_distance_from_the_episodes_motions(subject, monkeypatch):
    monkeypatch.setattr(robust, "REMEMBERED", 4)
    model, segment = subject
    bonus, rows = model.bonus, np.arange(segment.size)
    steps = model.maker.of_segment(segment, rows)
    paid = bonus.reward(steps.including(memories=lambda: memories_by_row([{} for _ in range(8)], segment.ended)))

    before, after = bonus.features(steps.observations), bonus.features(steps.next_observations)
    recent = bonus.state()["recent"]["rows"]
    members = posteriors(bonus, recent[:, :-2], recent[:, -2:])
    kls = [gaussian_kl(*each, *members) for each in zip(*posteriors(bonus, before, steps.actions), strict=True)]
    kl = -25 * np.log(np.mean(np.exp(-np.array(kls) / 25), axis=1))
    episodes = [[] for _ in range(8)]
    assert segment.ended.any()
    for row in rows:
        seen = episodes[row % 8] or [np.append(before[row], 0 * before[row])]
        motion = np.append(after[row], after[row] - before[row])
        nearest = sorted(np.linalg.norm(each - motion) for each in seen[-4:])[:3]
        assert paid[row] == pytest.approx(np.log(1 + kl[row] * np.mean(nearest)), rel=1e-3)
        episodes[row % 8] = [] if steps.ended[row] else [*seen, motion]


@pytest.mark.parametrize("features", ["control", "policy"])
@pytest.mark.slow
def test_drift_of_the_features_does_not_count_as_motion(features):
    """After an update, the agent stands as still as it did before."""
    model, batch = first_batch(small("PPO", "dmc/reacher-easy", image_size=16, total_frames=32, rdb_features=features))
    still, memory = batch.segment.observations[np.zeros(5, int)], {}
    steps = model.maker.of_arrays(still, np.zeros((5, 2), np.float32), still).including(memories=lambda: [memory] * 5)
    before = model.bonus.reward(steps), model.bonus.features(still)
    model.learner.update(batch, 0.0)
    model.bonus.update(batch.segment)
    assert np.abs(model.bonus.features(still) - before[1]).max() > 0.01
    np.testing.assert_allclose([before[0], model.bonus.reward(steps)], 0, atol=1e-4)


def test_shared_features_keep_the_policys_distances_and_give_it_no_gradient():
    agent = small("PPO", "dmc/reacher-easy", image_size=16, total_frames=32, rdb_features="policy")
    model, batch = first_batch(agent)
    observations = batch.segment.observations[: batch.segment.size]
    own = agent.features(observations)
    model.bonus.update(batch.segment)
    np.testing.assert_array_equal(agent.features(observations), own)
    shared = model.bonus.features(observations)
    assert shared.var(axis=0).sum() == pytest.approx(1, rel=1e-3)
    assert np.corrcoef(*(np.linalg.norm(each[1:] - each[:-1], axis=1) for each in (own, shared)))[0, 1] > 0.8


@pytest.mark.parametrize("length", [16, pytest.param(3, marks=pytest.mark.slow)])
def test_the_features_losses_equal_their_formulas_and_pair_no_two_episodes(subject, length):
    model, segment = subject if length == 16 else trained(nsteps_per_seg=length)
    control, windows = model.bonus.control, np.arange(8 * control_features.window_count(length))
    found = control.train(segment, [windows], step_size=0.0)

    inputs = model.reader.take(segment.observations, np.arange(segment.size + 8))
    features = control._encode(inputs)[0].numpy().reshape(length + 1, 8, -1)
    inverse = reward = 0.0
    for window in windows:
        env, start = window % 8, window // 8 * 8
        for horizon in (1, 2, 4):
            for time in range(start, start + 8 - horizon):
                if time + horizon > length or segment.ended[time : time + horizon, env].any():
                    continue
                first, last = features[time, env], features[time + horizon, env]
                guess = control._guess(np.concatenate([first, last - first, [horizon / 4]])[None]).numpy()[0]
                sums = [segment.executed[time : time + k, env].sum(axis=0) / k**0.5 for k in range(1, horizon + 1)]
                inverse += np.mean((guess[: 2 * horizon] - np.concatenate(sums)) ** 2) / (8 - horizon) / 3
                if horizon == 1:
                    scaled = (segment.rewards[time, env] - control._rewards.mean) / control._rewards.std
                    reward += (guess[-1] - np.clip(scaled, -5, 5)) ** 2 / 7
    assert found["inverse_error"] == pytest.approx(inverse / len(windows), rel=1e-3)
    assert found["reward_error"] == pytest.approx(reward / len(windows), rel=1e-3)


def test_the_features_hold_the_low_frequency_dct_of_the_first_layers_energy_and_each_part_has_unit_variance(subject):
    model, segment = subject
    control = model.bonus.control
    variances = control.remeasured(segment.observations, segment.size)[: segment.size].var(axis=0)
    assert [variances[:16].sum(), variances[16:].sum()] == pytest.approx([1, 1], rel=1e-2)
    inputs = model.reader.take(segment.observations, np.arange(segment.size))
    energy = np.square(control._encode(inputs)[1][0]).sum(axis=2)
    y, x = np.pi * patch_corners(16, 16).T / 12
    waves = [np.cos(i * y) * np.cos(j * x) for i in range(4) for j in range(4) if i or j]
    totals = energy.sum(axis=1, keepdims=True)
    expected = energy @ np.transpose(waves) / (totals + 0.3 * totals.mean())
    np.testing.assert_allclose(control._normalized(control._raw(inputs))[:, 16:], expected, atol=1e-4)


def test_a_run_that_starts_from_another_has_its_features_with_their_scales(tmp_path):
    donor = small("PPO", lambda: Matching("image"), curiosity="rdb", encoder="keypoints", logdir=tmp_path).learn(256)
    heir = small("PPO", lambda: Matching("image"), curiosity="rdb", encoder="keypoints", init_from=tmp_path)
    images = next_segment(donor).observations[np.arange(8)]
    np.testing.assert_array_equal(heir._model.bonus.features(images), donor._model.bonus.features(images))


def test_without_a_task_reward_the_features_never_hear_of_it():
    agent = small("PPO", Matching, curiosity="rdb", ext_coeff=0)
    model, batch = first_batch(agent)
    batch.segment.rewards[:] = np.nan
    assert "reward_error" not in model.bonus.update(batch.segment)
    assert all(np.isfinite(each).all() for each in Networks(top=model.bonus.control._top).state()["top"])


class Distracted(gymnasium.Env):
    """Shows a place that the action moves, a light that decides the reward, and eight slow drifts that mean nothing."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (10,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.np_random.normal(size=10).astype(np.float32), 0
        return self.state.copy(), {}

    def step(self, action):
        reward, self.steps = float(self.state[1]), self.steps + 1
        self.state[0] = 0.8 * self.state[0] + action[0]
        self.state[1:] = 0.9 * self.state[1:] + 0.44 * self.np_random.normal(size=9)
        return self.state.copy(), reward, False, self.steps == 50, {}


@pytest.mark.slow
@pytest.mark.parametrize("is_rewarded", [True, pytest.param(False, marks=pytest.mark.full)])
def test_the_features_hold_what_is_controlled_or_paid_for_and_little_else(is_rewarded):
    settings = {"curiosity_lr": 3e-3, "curiosity_minibatches": 8, "feature_size": 32, "nsteps_per_seg": 128, "lr": 1e-9}
    agent = small("PPO", Distracted, curiosity="rdb", ext_coeff=float(is_rewarded), **settings).learn(100_000)
    states = np.random.default_rng(0).normal(size=(2, 1000, 10)).astype(np.float32)

    def sensitivity(entries):
        changed = states[0].copy()
        changed[:, entries] = states[1][:, entries]
        return np.square(agent._model.bonus.features(changed) - agent._model.bonus.features(states[0])).sum(1).mean()

    place, light, drifts = sensitivity([0]), sensitivity([1]), sensitivity(range(2, 10))
    assert place > 5 * drifts
    assert light > 5 * drifts if is_rewarded else light < drifts
