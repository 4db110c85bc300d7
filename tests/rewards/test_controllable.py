import functools

import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats
from scipy.spatial import distance

import tfrl
from tests.parts import small
from tests.toys import Matching, Pushing, write_expert
from tfrl.core.errors import InputError
from tfrl.nets.observations import ObservationReader
from tfrl.rewards.cdb import bonus as controllable
from tfrl.rewards.cdb.gate import ColorGate
from tfrl.rewards.cdb.maps import ForegroundReader, MotionReader
from tfrl.runtime.backend import tf
from tfrl.world import SoloWorld

RED = 15


def map_input(shape, stack=1, dtype=np.uint8):
    return ForegroundReader(ObservationReader(spaces.Box(0, 255, shape, dtype), "cnn", False, stack=stack)).inputs[0]


def pushing(actions="box", control="force", **settings):
    defaults = {"curiosity": "cdb", "nsteps_per_seg": 64}
    return small("PPO", functools.partial(Pushing, actions, control), **defaults | settings)


@pytest.fixture(scope="module")
def agent():
    return pushing(cdb_share=True, cdb_memory=300).learn(2048)


@pytest.mark.parametrize(("channels", "stack"), [(3, 2), (1, 4), (4, 1)])
def test_an_occupancy_map_equals_its_definition(channels, stack):
    random, source = np.random.default_rng(0), map_input((30, 7, channels * stack), stack)
    openness = source.openness = random.random(source.openness.shape, np.float32)
    image = random.integers(256, size=(30, 7, channels * stack), dtype=np.uint8)
    levels = {1: 256, 3: 16, 4: 8}[channels]
    drawn = source.draw(image[None])[0]
    np.testing.assert_allclose(source.draw_in_graph(tf.constant(image[None]))[0], drawn, rtol=1e-4)

    assert drawn.shape == (12, 7, stack)
    for row, column, frame in np.ndindex(drawn.shape):
        total = weights = 0
        for y, x in np.ndindex(30, 7):
            pixel = image[y, x, frame * channels : (frame + 1) * channels].tolist()
            color = sum(value * levels // 256 * levels**place for place, value in enumerate(pixel))
            weight = max(0, 1 - abs((y + 0.5) * 12 / 30 - 0.5 - row) / 2) * max(0, 1 - abs(x - column) / 2)
            total, weights = total + weight * openness[color], weights + weight
        assert drawn[row, column, frame] == pytest.approx(8 * total / weights, rel=1e-4)


def test_the_gates_score_equals_a_naive_one_that_skips_episode_ends_and_absent_colours():
    random, env, steps, k = np.random.default_rng(0), Pushing(), 2000, 3
    images, ended, actions = [env.reset(seed=1)[0]], [], random.uniform(-0.8, 1, (steps, 1))
    for action in actions:
        image, _, _, is_over, _ = env.step(action)
        images.append(env.reset()[0] if is_over else image * (random.random() > 0.1))
        ended.append(is_over)
    gate = ColorGate(map_input((8, 24, 3)), 1, k)
    gate.observe([np.array(images)], actions[:, None], np.array(ended)[:, None], SoloWorld())

    bends, pushes = [], []
    for t in (t for t in range(steps - 2 * k + 1) if not any(ended[t : t + 2 * k])):
        pushes.append(np.dot([[0.5, 1.5, 2.5, 2.5, 1.5, 0.5], [-1, -1, -1, 1, 1, 1]], actions[t : t + 2 * k, 0]))
        pixels = [np.argwhere(images[t + i * k][..., 0]) for i in range(3)]
        first, middle, last = (each.mean(0) - [3.5, 11.5] if len(each) else np.full(2, np.nan) for each in pixels)
        bend, tangent = last - 2 * middle + first, np.array([-middle[1], middle[0]]) / np.linalg.norm(middle)
        bends.append([*bend, bend @ tangent])
    shown = np.isfinite(bends).all(1)
    bends, pushes = np.clip(bends, -1, 1)[shown], stats.zscore(pushes)[shown]
    expected = max(
        (abs(bend @ push) - 4 * np.sqrt(k * (bend @ bend + 1))) / len(bend) for bend in bends.T for push in pushes.T
    )
    assert gate.strongest == pytest.approx(expected)
    assert expected > 0


@pytest.mark.parametrize(("actions", "control"), [("box", "force"), ("discrete", "velocity")])
def test_the_gate_opens_for_what_the_actions_move_and_not_for_its_twin_or_the_backdrop(actions, control):
    (gate,) = pushing(actions, control).learn(1536)._model.bonus.gates.values()
    assert gate.openness[RED] == 1
    assert gate.openness.sum() == 1


def test_the_gate_finds_an_arm_that_only_turns():
    actions, images = np.random.default_rng(0).uniform(-1, 1, (3000, 1, 1)), np.zeros((3001, 1, 24, 24, 3), np.uint8)
    for image, angle in zip(images[:, 0], np.cumsum([0, *actions.ravel() / 3]), strict=True):
        image[round(11.5 + 9 * np.sin(angle)), round(11.5 + 9 * np.cos(angle))] = Pushing.RED
    gate = ColorGate(map_input((24, 24, 3)), 1, 4)
    gate.observe(images.swapaxes(0, 1), actions, np.zeros((3000, 1), bool), SoloWorld())
    assert np.flatnonzero(gate.openness).tolist() == [RED]
    assert gate.strongest > 0.4


@pytest.mark.slow
def test_it_warns_once_if_the_actions_move_nothing(caplog, monkeypatch):
    monkeypatch.setattr(controllable, "PATIENCE", 1000)
    rows = []
    pushing(control="none", curiosity_lr=0.01, curiosity_epochs=10).learn(2048, callback=rows.append)
    assert [row["cdb/gate_colors"] for row in rows] == [0] * 4
    assert caplog.text.count("has found no colour that the actions move") == 1
    assert rows[-1]["cdb/kl"] < 0.5
    assert "collapsed" not in caplog.text  # the KL is not this bonus, and the gate is the cause


def test_the_bonus_equals_its_formula(agent):
    cdb = agent._model.bonus
    pictures = np.array([Pushing.draw(red, 3) for red in range(23)])
    maps = cdb.foreground.arrays(pictures)[0].reshape(23, -1)
    features, past = (
        cdb.bottleneck.momentum_encoder([tf.constant(each.astype(np.float32))]).numpy()
        for each in (maps, cdb._memory.rows)
    )
    floor = 0.1 * (past**2).sum(1).mean()
    here, there = (each / np.sqrt((each**2).sum(1, keepdims=True) + floor) for each in (features, past))
    expected = np.sort(distance.cdist(here, there), axis=1)[:, :3].mean(1)
    assert len(past) == 300
    np.testing.assert_allclose(agent.bonus(pictures, np.zeros((23, 1)), pictures), expected, atol=1e-3)


def test_neither_the_bonus_nor_a_sharing_policy_sees_the_distractor(agent):
    (gate,) = agent._model.bonus.gates.values()
    assert np.flatnonzero(gate.openness).tolist() == [RED]
    distracted, moved = (
        np.array([Pushing.draw(*places[::order]) for places in [(5, 1), (5, 20)]]) for order in (1, -1)
    )
    for function in (agent._model.bonus.features, lambda each: agent.predict(each, deterministic=True)[0]):
        np.testing.assert_allclose(*function(distracted), atol=1e-6)
        assert not np.allclose(*function(moved), atol=1e-5)


def test_a_sharing_policy_takes_its_gate_along(agent, tmp_path):
    pictures = np.array([Pushing.draw(red, 3) for red in range(23)])
    expected = agent.predict(pictures, deterministic=True)[0]
    agent.save(tmp_path / "agent.zip")
    agent.export(tmp_path / "policy")
    np.testing.assert_allclose(tfrl.load(tmp_path / "agent.zip").predict(pictures, deterministic=True)[0], expected)
    np.testing.assert_allclose(tf.saved_model.load(str(tmp_path / "policy"))(pictures), expected, atol=1e-6)


def test_a_sharing_policy_reads_the_newest_map_and_the_changes():
    maps = ForegroundReader(ObservationReader(spaces.Box(0, 255, (4, 4, 3), np.uint8), "cnn", False, stack=3))
    maps.inputs[0].openness = np.arange(256, dtype=np.float32) / 8
    (vector,) = MotionReader(maps)(maps.arrays(np.full((1, 4, 4, 3), [10, 13, 12], np.uint8)))
    np.testing.assert_allclose(vector, [np.tile([6, 6, -2], 16)], rtol=1e-5)


@pytest.mark.slow
def test_trpo_can_share_too():
    agent, rows = small("TRPO", Pushing, curiosity="cdb", cdb_share=True, timesteps_per_batch=1024), []
    agent.learn(3072, callback=rows.append)
    assert rows[-1]["cdb/gate_colors"] == 1
    assert 0 < rows[-1]["trpo/kl"] <= 0.015


@pytest.mark.parametrize("share", [False, True])
def test_sharing_warns_of_the_settings_that_it_leaves_idle(share, caplog):
    pushing(cdb_share=share, conv_channels=[4, 4, 4])
    assert ("conv_channels has no effect" in caplog.text) == share
    assert "layernorm" not in caplog.text


@pytest.mark.slow
def test_rollouts_shorter_than_a_window_still_train():
    assert [pushing(nsteps_per_seg=steps).learn(8 * steps).num_timesteps for steps in (1, 3)] == [8, 24]


def test_what_it_cannot_do_is_refused(tmp_path):
    for shape, dtype in [((8, 8, 3), np.float32), ((8, 8, 9), np.uint8)]:
        with pytest.raises(InputError, match="tells things apart by colour"):
            map_input(shape, dtype=dtype)
    expert = write_expert(tmp_path / "expert.npz", Matching("image"))
    with pytest.raises(InputError, match="cdb_share"):
        small("PPO", lambda: Matching("image"), curiosity="cdb", cdb_share=True).pretrain(expert)


@pytest.mark.full
def test_it_explores_cartpole_under_noise():
    findings = tfrl.PPO(config="cdb-swingup-noise", warmup_steps=64).learn(60_000).probe()
    assert findings["background_correlation"] > 0.8
    assert findings["novelty_auc"] > 0.6  # at like speeds, where a bonus of speed alone gets 0.5
    assert findings["coverage_vs_random"] > 1.2
