"""Attention maps, on policies and bonuses whose attention is known."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

from tests import jobs
from tests.parts import small
from tests.toys import Matching
from tfrl.cli import explain, main
from tfrl.core.errors import InputError
from tfrl.inference.explanation import Explanation, explain_observations
from tfrl.inference.saliency import Saliency
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.bonuses import BONUSES
from tfrl.training import visuals


class Static(gymnasium.Env):
    observation_space, action_space = spaces.Box(0, 255, (64, 64, 3), np.uint8), spaces.Box(-1.0, 1.0, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(None)[0], {}

    def step(self, action):
        return self.np_random.integers(256, size=(64, 64, 3), dtype=np.uint8), 0.0, False, False, {}


class Corner(Bonus):
    """Pays for contrast at the bottom left of the next frame, less at each step. It counts what it is shown."""

    shown = 0

    def reward(self, steps):
        self.shown += len(steps)
        for memory in steps.memories:
            memory["steps"] = memory.get("steps", 0) + 1
        return steps.next_observations[:, 48:, :16].std(axis=(1, 2, 3)) / [each["steps"] for each in steps.memories]

    def update(self, segment):
        return {"shown": self.shown}

    def state(self):
        return {"shown": self.shown}

    def load_state(self, state):
        self.shown = state["shown"]


@pytest.fixture
def corner(monkeypatch):
    monkeypatch.setitem(BONUSES, "icm", Corner)
    return {"curiosity": "icm"}


def noise(count):
    return np.random.default_rng(0).integers(256, size=(count, 64, 64, 3), dtype=np.uint8)


def test_attention_is_where_the_policy_and_the_bonus_are_known_to_look(corner):
    """The encoder shrinks 64 pixels to 32, and its last layer is left with the top right quarter alone."""
    model = small("PPO", Static, encoder="patches", encoder_size=32, **corner)._model
    kernel = model.policy.encoder.weights[3]
    kernel.assign(kernel.numpy() * np.repeat([0, 1, 0, 0], kernel.shape[0] // 4)[:, None])
    seen = noise(5)
    found = explain_observations(model, Saliency(model), seen, 2)
    assert found.steps == [1, 3]
    for name, (rows, columns) in {
        "policy": np.s_[:32, 32:],
        "value": np.s_[:32, 32:],
        "bonus": np.s_[48:, :16],
    }.items():
        assert found.maps[name][:, rows, columns].sum() > 0.9 * found.maps[name].sum(), name
    assert not found.maps["policy"][:, 44:].any()
    np.testing.assert_allclose(found.curves["bonus"], seen[1:, 48:, :16].std(axis=(1, 2, 3)) / [1, 2, 3, 4])
    np.testing.assert_array_equal(found.frames, seen[[1, 3]])


def test_a_map_equals_one_made_spot_by_spot():
    from scipy import ndimage

    agent, seen = small("DQN", Static), noise(2)
    found = explain_observations(agent._model, Saliency(agent._model), seen, 1).maps["value"][0]
    blurred, scores = ndimage.gaussian_filter(seen[0].astype(float), (3.2, 3.2, 0), mode="mirror"), np.zeros((16, 16))
    for spot in np.ndindex(16, 16):
        distances = np.indices((64, 64)) - (4 * np.array(spot) + 1.5)[:, None, None]
        mask = np.exp(-np.square(distances).sum(axis=0) / (2 * (64 / 28) ** 2))[..., None]
        changed = np.round(seen[0] * (1 - mask) + blurred * mask).astype(np.uint8)
        scores[spot] = (agent.value(changed) - agent.value(seen[0])) ** 2 / 2
    expected = ndimage.zoom(scores, 4, order=1, grid_mode=True, mode="nearest")
    np.testing.assert_allclose(found, expected, atol=0.05 * expected.max())


def test_shares_count_every_frame_alike_and_none_for_no_attention():
    bodies, maps = np.zeros((3, 14, 14), bool), np.zeros((3, 14, 14))
    bodies[:, 5:7, 5:7] = True
    maps[0, 5, 5], maps[1, 5, 5], maps[1, 7, 5], maps[1, 0, 0] = 100, 1, 1, 2
    shares = Explanation({}, [], bodies, {"policy": maps, "bonus": 0 * maps}, bodies).shares
    assert shares["on_body"] == {"picture": pytest.approx(4 / 196), "policy": (1 + 1 / 4) / 2, "bonus": None}
    assert shares["near_body"] == {"picture": pytest.approx(12 / 196), "policy": (1 + 2 / 4) / 2, "bonus": None}


@pytest.mark.full
@pytest.mark.parametrize("bonus", list(BONUSES))
def test_every_bonus_is_mapped_and_learns_nothing_from_it(bonus):
    model = small("PPO", Static, curiosity=bonus).learn(128)._model
    before, found = model.digest(), explain_observations(model, Saliency(model), noise(4), 1)
    assert found.maps["bonus"].shape == (1, 64, 64)
    assert found.maps["bonus"].any() == (bonus != "cdb")  # whose gate finds nothing that the actions move
    assert model.digest() == before


def test_a_failing_picture_costs_a_run_nothing_but_a_warning(corner, caplog):
    model = small("PPO", Static, **corner)._model
    model.bonus.reward = lambda steps: Corner.reward(model.bonus, steps)[99]
    visuals.Visuals(None, model)._log_attention(noise(2), 0)
    assert "no picture of attention: IndexError" in caplog.text
    assert model.bonus.shown == 0


def test_an_agent_without_images_is_refused():
    with pytest.raises(InputError, match="reads no images"):
        Saliency(small("PPO", Matching)._model)


@pytest.mark.slow
def test_the_command_draws_any_scene_and_leaves_the_floor_out_of_the_body(tmp_path, capsys):
    small("PPO", "dmc/cartpole-swingup", curiosity="rnd", img_source="noise", image_size=48).save(tmp_path / "a.npz")
    reports = []
    for name, flags in {"a.png": [], "b.gif": ["--scene", "clean"]}.items():
        assert (
            main(["explain", str(tmp_path / "a.npz"), "-o", str(tmp_path / name), "--steps", "3", "--json", *flags])
            == 0
        )
        reports.append(json.loads(capsys.readouterr().out))
    assert [Image.open(tmp_path / name).n_frames for name in ("a.png", "b.gif")] == [1, 3]
    for report in reports:
        assert report["on_body"].keys() == {"picture", "policy", "value", "bonus"}
        assert 0.01 < report["on_body"]["picture"] < 0.1
        assert len(report["value"]) == len(report["bonus"]) == 3
    assert reports[0]["on_body"]["picture"] == pytest.approx(reports[1]["on_body"]["picture"], rel=0.1)
    with pytest.raises(InputError, match="must end in one of"):
        explain.main([str(tmp_path / "a.npz"), "-o", "a.txt"])
    with pytest.raises(InputError, match="the scene decides img_source"):
        explain.main([str(tmp_path / "a.npz"), "--scene", "clean", "--img_source", "noise"])


@pytest.mark.parametrize(
    "bonus", [pytest.param("corner", marks=pytest.mark.slow), pytest.param("cdb", marks=pytest.mark.full)]
)
def test_tensorboard_gets_attention_in_long_runs_and_no_result_changes(bonus, corner, tmp_path, monkeypatch):
    def digest(name):
        settings = corner if bonus == "corner" else {"curiosity": bonus}
        agent = small(
            "PPO",
            lambda: Matching("dict") if bonus == "cdb" else Static(),
            logdir=tmp_path / name,
            num_envs=2,
            **settings,
        )
        return agent.learn(192)._model.digest()

    plain = digest("short")
    monkeypatch.setattr(visuals, "_FEWEST_STEPS", 0)
    monkeypatch.setattr(visuals, "_FEWEST_ITERATIONS", 6)
    assert digest("long") == plain
    assert jobs.scalar_steps(tmp_path / "long", "attention") == [64, 128, 192]
    assert jobs.scalar_steps(tmp_path / "short", "attention") == []
