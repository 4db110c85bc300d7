"""The foreground as a user meets it: in training, in a saved agent, and in what is made of one."""

import dataclasses
import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import tfrl
from benchmarks.jobs import read_results, read_table
from tests import jobs
from tests.foreground.scenery import SIDE, Wandering, overlap, play
from tests.parts import next_segment, small
from tests.toys import Matching, write_expert
from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.envs import write_animation
from tfrl.envs.gym.pipeline import Pipeline
from tfrl.foreground import kernels
from tfrl.foreground.network import Foreground
from tfrl.foreground.panorama import Panorama
from tfrl.inference.explanation import explain_episode
from tfrl.inference.probe import measure_foreground
from tfrl.rundir.checkpoints import read_agent
from tfrl.rundir.summary import read_summary
from tfrl.runtime.backend import tf
from tfrl.training import foreground as training

ENV = "tests.foreground.scenery:Wandering-v0"
FRAMES = {"obs": "pixels", "image_size": SIDE, "frame_stack": 2, "frame_skip": 1, "grayscale": False}
QUICK = FRAMES | {"foreground": "learned", "foreground_steps": 40, "curiosity": "none"}


def wandering(algo="PPO", kind=None, **settings):
    return small(algo, functools.partial(Wandering, **kind or {}), **QUICK | settings)


def unseen(**kind):
    """Stacks of two frames, and the true masks of the newer ones."""
    episodes = play(8, seed=5, **kind)[0]
    stacks = [np.concatenate([each.frames[:-1], each.frames[1:]], axis=-1) for each in episodes]
    return np.concatenate(stacks), np.concatenate([each.kept[1:] for each in episodes])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    logdir = tmp_path_factory.mktemp("foreground")
    settings = {"foreground": "auto", "foreground_steps": 400, "curiosity": "rdb", "encoder": "keypoints"}
    return wandering(logdir=logdir, **settings).learn(256), logdir


def test_it_finds_the_body_before_unseen_backgrounds_and_in_other_colours(trained):
    for kind, least in (({}, 0.8), ({"is_recolored": True}, 0.15)):  # where a colour table has 0
        stacks, true = unseen(**kind)
        masks = trained[0].foreground(stacks)
        assert masks.shape == (len(stacks), SIDE, SIDE, 2)
        assert (masks.min(), masks.max()) == (0, 1)
        assert overlap(masks[..., 1] > 0.5, true) > least
    np.testing.assert_allclose(masks[1, ..., 0], masks[0, ..., 1], atol=1e-4)


def test_its_frames_count_and_tensorboard_shows_it(trained):
    first = read_table(trained[1] / "progress.csv")[0]
    assert int(first["frames"]) == int(first["timesteps"]) + training.RANDOM_STEPS * 64
    assert float(first["foreground/kept"]) == pytest.approx(25 / SIDE**2, rel=0.5)
    assert "foreground" in {value.tag for _, value in jobs.event_values(trained[1])}


def test_it_is_saved_exported_and_inherited(trained, tmp_path):
    (agent, logdir), stacks = trained, unseen()[0][:20]
    actions = agent.predict(stacks, deterministic=True)[0]
    np.testing.assert_array_equal(tfrl.load(logdir).predict(stacks, deterministic=True)[0], actions)
    agent.export(tmp_path / "policy")
    np.testing.assert_allclose(tf.saved_model.load(tmp_path / "policy")(stacks), actions, atol=1e-4)
    heir = wandering(init_from=logdir, encoder="keypoints")
    np.testing.assert_array_equal(heir.foreground(stacks), agent.foreground(stacks))
    np.testing.assert_array_equal(heir.predict(stacks, deterministic=True)[0], actions)
    for without in (
        functools.partial(wandering, init_from=logdir, encoder="keypoints"),
        functools.partial(tfrl.load, logdir),
    ):
        with pytest.raises(InputError, match="foreground"):
            without(foreground="none")


@pytest.mark.slow
def test_onnx_and_litert_files_hold_it(trained, tmp_path):
    import onnxruntime

    agent, stacks = trained[0], unseen()[0][:20]
    for name in ("policy.onnx", "policy.tflite"):
        agent.export(tmp_path / name)
    by_onnx = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, {"observation": stacks})[0]
    by_litert = tf.lite.Interpreter(str(tmp_path / "policy.tflite")).get_signature_runner()(observation=stacks)
    for found in (by_onnx, by_litert["action"]):
        np.testing.assert_allclose(found, agent.predict(stacks, deterministic=True)[0], atol=1e-4)


@pytest.mark.parametrize(("shape", "is_grey"), [((18, 23, 6), False), ((16, 16, 3), True)])
def test_the_kernels_and_the_graph_show_what_the_formula_says(shape, is_grey):
    foreground, random = Foreground(gymnasium.spaces.Box(0, 255, shape, np.uint8), is_grey), np.random.default_rng(0)
    images = random.integers(256, size=(20, *shape), dtype=np.uint8)
    np.testing.assert_array_equal(foreground.shown_in_graph(images), images)
    foreground.network.set_weights(
        [
            each + random.normal(0, 0.3 if each.ndim == 1 else 0.02, each.shape)
            for each in foreground.network.get_weights()
        ]
    )
    foreground.set_active(True)
    alphas = foreground.masks(images)[..., None]
    assert 0.02 < alphas.mean() < 0.98
    frames = images.reshape(*alphas.shape[:4], -1)
    means = (alphas * frames).sum(axis=(1, 2), keepdims=True) / alphas.sum(axis=(1, 2), keepdims=True)
    expected = (alphas * np.minimum(160 + (frames - means) / 2, 255)).reshape(images.shape)
    for found in (foreground.shown(images), foreground.shown_in_graph(images)):
        np.testing.assert_allclose(found, expected, atol=1.1)


def test_learners_see_masked_stacks_for_which_it_ran_once_a_frame(trained, monkeypatch):
    agent = tfrl.load(trained[1], env=functools.partial(Wandering, length=5))
    agent._trainer._round.start()
    raw, counts, step, cut = [], [], Pipeline.step, kernels.cut_and_embed
    monkeypatch.setattr(Pipeline, "step", lambda *given: raw.append(step(*given)) or raw[-1])
    monkeypatch.setattr(kernels, "cut_and_embed", lambda *given: counts.append(len(given[0])) or cut(*given))
    segment = next_segment(agent)
    assert sum(counts) == segment.size + segment.ended.sum() > segment.size
    expected = agent._model.shown(np.array([each[0] for each in raw]))
    np.testing.assert_allclose(segment.observations[segment.next_rows.ravel()], expected, atol=1)
    first = segment.observations[np.array([5 * 8])][0]
    np.testing.assert_array_equal(first[..., :3], first[..., 3:])


@pytest.mark.parametrize(
    "kind", [{"target": "random"}, pytest.param({"is_recolored": True}, marks=pytest.mark.slow)], ids=["target", "body"]
)
def test_auto_steps_aside_where_it_would_hide_what_the_task_needs(kind, caplog):
    agent = wandering(kind=kind, foreground="auto", foreground_steps=200).learn(128)
    assert "the foreground steps aside" in caplog.text
    assert agent.foreground(unseen(**kind)[0]).min() == 1
    assert next_segment(agent).observations[np.arange(8)].mean() > 60


@pytest.mark.slow
def test_it_is_checked_again_on_another_task(trained, caplog):
    agent = tfrl.load(trained[1], env=Wandering, foreground_steps=100)
    agent.set_env(functools.partial(Wandering, target="random"))
    assert agent.learn(1).foreground(unseen()[0]).min() == 1
    assert "the foreground steps aside" in caplog.text


@pytest.mark.slow
def test_a_refit_learns_a_colour_that_came_later(trained, monkeypatch):
    monkeypatch.setattr(training, "FIRST_REFIT", 2000)
    stacks, true = unseen(target="same")
    env = functools.partial(Wandering, target="same")
    agent = tfrl.load(trained[1], env=env, nsteps_per_seg=256, foreground_steps=1200)
    before = overlap(agent.foreground(stacks)[..., 1] > 0.5, true)
    after = overlap(agent.learn(2048).foreground(stacks)[..., 1] > 0.5, true)
    assert before < 0.75 < after  # the square alone is 0.61 of the true mask


@pytest.mark.parametrize(
    "algo", ["PPO", pytest.param("SAC", marks=pytest.mark.slow), pytest.param("TRPO", marks=pytest.mark.full)]
)
@pytest.mark.slow
def test_a_run_resumes_exactly_across_a_refit(algo, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "FIRST_REFIT", 300)
    settings = QUICK | {"max_episode_steps": 6} | ({"replay_ratio": 0.02} if algo == "SAC" else {})
    small(algo, ENV, logdir=tmp_path / "straight", **settings).learn(512)
    small(algo, ENV, logdir=tmp_path / "broken", **settings).learn(512, callback=lambda row: row["timesteps"] < 256)
    before = read_agent(tmp_path / "broken")["model"]["foreground"]["network"]
    small(algo, ENV, logdir=tmp_path / "broken", **settings).learn(512)
    assert read_results(tmp_path / "broken") == read_results(tmp_path / "straight")
    assert not np.array_equal(read_agent(tmp_path / "broken")["model"]["foreground"]["network"][1], before[1])


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["ppo", "apex"])
def test_two_ranks_fit_one_network_to_the_episodes_of_both(algo, tmp_path):
    flags = [f"--{name}={value}" for name, value in (QUICK | {"algo": algo, "env": ENV, "num_envs": 3}).items()]
    jobs.train("--config", "debug", *flags, "--logdir", tmp_path / "two", ranks=2)
    assert len(set(read_summary(tmp_path / "two")["weights_sha256"])) == 1
    alone = small("PPO", ENV, num_envs=3, **QUICK).learn(1)
    stacks = unseen()[0]
    assert alone.foreground(stacks).max() > 0.5
    assert np.abs(tfrl.load(tmp_path / "two").foreground(stacks) - alone.foreground(stacks)).mean() < 1e-3


@pytest.mark.slow
def test_ppo_learns_through_it():
    settings = {"encoder": "keypoints", "conv_channels": [8, 8, 8], "nsteps_per_seg": 64, "nepochs": 4, "lr": 3e-3}
    agent = wandering(foreground_steps=200, gamma=0.8, **settings).learn(15_000)
    assert tfrl.evaluate_policy(agent)[0] > 25  # standing still gets 17


def test_only_control_suite_pixels_have_it_by_default(tmp_path):
    assert tfrl.PPO(env="dmc/cartpole-swingup", num_envs=1, total_frames=20).settings["foreground"] == "auto"
    plain = tfrl.PPO(env=ENV, num_envs=1, **FRAMES)
    assert plain.settings["foreground"] == "none"
    assert plain.foreground(unseen()[0][0]).tolist() == np.ones((SIDE, SIDE, 2)).tolist()
    with pytest.raises(InputError, match="a Dict with some of one shape"):
        Panorama(spaces.Dict({str(side): spaces.Box(0, 255, (side, side, 3), np.uint8) for side in (8, 12)}))
    with pytest.raises(InputError, match="gail needs foreground none"):
        expert = write_expert(tmp_path / "expert.npz", Matching("image"))
        small("GAIL", lambda: Matching("image"), foreground="auto", expert_dataset=expert)


@pytest.mark.slow
def test_the_probe_and_explain_show_it_on_the_control_suite(tmp_path):
    settings = {"foreground": "auto", "foreground_steps": 300, "total_frames": 1000, "image_size": 48}
    model = small("PPO", "dmc/finger-spin", curiosity="none", **settings).learn(1)._model
    write_animation(tmp_path / "grey.mp4", [np.full((16, 16, 3), 99, np.uint8)] * 20, 10)
    for changes in ({}, {"resource_files": (str(tmp_path),)}, {"img_source": "none"}):
        assert measure_foreground(model, dataclasses.replace(model.config[EnvSettings], **changes), seed=0) > 0.4
    explanation = explain_episode(model, model.config[EnvSettings], 0, most_steps=3, count=1)
    assert explanation.kept[explanation.bodies].mean() > 10 * explanation.kept[~explanation.bodies].mean()
