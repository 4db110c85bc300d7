"""The recipes against distractors, and the auxiliary losses that they are made of."""

import signal

import cv2
import numpy as np
import pytest
from gymnasium import spaces

import tfrl
from benchmarks.jobs import read_results, read_table
from tests import jobs
from tests.parts import first_batch, next_segment, small
from tests.toys import Matching
from tfrl.config.reading.files import read_layers
from tfrl.config.resolve import merge, resolve
from tfrl.config.settings.environment import EnvSettings
from tfrl.core.data import flat
from tfrl.envs import env_tags
from tfrl.envs.dmc.batch import DmcBatch
from tfrl.envs.dmc.ids import task_ids
from tfrl.envs.dmc.simulation import Simulation
from tfrl.envs.dmc.view import View
from tfrl.nets import augmentation as augmentations
from tfrl.nets.inputs import ImageInput
from tfrl.ops import losses
from tfrl.ops.patches import patch_corners
from tfrl.report.runs import find_runs
from tfrl.runtime.backend import keras, tf
from tfrl.training.teaching import untrained_teacher

TINY = {"image_size": 16, "max_episode_steps": 12, "total_frames": 32, "num_envs": 8, "nsteps_per_seg": 16}
TAUGHT = {"teacher_steps": 4500, "num_timesteps": 256, **TINY}


@pytest.fixture(autouse=True)
def few_clips(monkeypatch):
    monkeypatch.setattr(augmentations, "_POOL_FRAMES", 64)


def taught(logdir, kind=tfrl.PPO, **settings):
    return kind(config=["robust-privileged", "debug"], logdir=logdir, **TAUGHT | settings)


@pytest.mark.parametrize("preset", ["robust", "robust-stock", "robust-privileged"])
@pytest.mark.parametrize("algo", ["ppo", "trpo"])
def test_a_preset_fits_every_task_and_only_one_is_privileged(preset, algo):
    for env in task_ids():
        layers = read_layers({"config": preset, "algo": algo, "env": env})
        config = resolve(layers, {*env_tags(merge(layers), None), "images", "continuous"})
        assert bool(config[EnvSettings].privileged) == (preset == "robust-privileged")


@pytest.mark.parametrize("preset", ["robust", pytest.param("robust-stock", marks=pytest.mark.slow)])
def test_robust_never_receives_a_state_or_a_mask(preset, monkeypatch):
    agent = tfrl.PPO(config=[preset, "debug"], foreground="learned", foreground_steps=2, **TINY)
    monkeypatch.setattr(View, "mask", lambda *_: pytest.fail("a mask was drawn"))
    monkeypatch.setattr(Simulation, "observe", lambda *_: pytest.fail("a state was read"))
    monkeypatch.setattr(DmcBatch, "_privileged", lambda *_: pytest.fail("a privileged input was made"))
    assert agent.learn(256).num_timesteps == 256
    assert first_batch(agent)[1].segment.privileged == {}


# Sparsity


class Speck(Matching):
    """A bright dot, whose side says what to do, before a smooth picture that is new at every step."""

    def __init__(self):
        super().__init__()
        self.observation_space, self.action_space = spaces.Box(0, 255, (32, 32, 3), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        picture = cv2.resize(self.np_random.integers(0, 200, (3, 3, 3), np.uint8), (32, 32))
        self.place = self.np_random.integers(32, size=2)
        picture[tuple(self.place)] = 255
        return picture, {}

    def step(self, action):
        return self.observation_space.low, float(action == self.place[1] // 16), True, False, {}


@pytest.mark.slow
def test_sparsity_silences_the_first_layer_on_the_background():
    def share_on_the_dot_and_spread(**settings):
        sizes = {"encoder": "keypoints", "lr": 2e-3, "nsteps_per_seg": 64, "nminibatches": 8, "nepochs": 3}
        policy = small("PPO", Speck, curiosity="none", **sizes | settings).learn(12_000)._model.policy
        env, shares, spreads = Speck(), [], []
        for seed in range(50):
            (maps,) = policy.encoded(policy.reader.arrays(env.reset(seed=seed)[0][None])).maps
            energy = np.square(maps[0]).sum(axis=1)
            shares.append(energy[(patch_corners(32, 32) == env.place // 4 * 4).all(axis=1)].sum() / energy.sum())
            spreads.append(losses.spread(maps))
        return np.mean(shares), np.mean(spreads)

    # Without it, the dot's share is anything from 0.2 to 0.95, by the seed and the processor.
    share, spread = share_on_the_dot_and_spread(aux_losses=["sparsity"], aux_coeff=5)
    assert share > 0.7
    assert spread < share_on_the_dot_and_spread()[1]


# Augmentations


def scenes(stack, channels):
    """Flat pictures with a bright dot, which is at another place in each, and their reader."""
    images = np.full((64, 8, 8, stack * channels), 60, np.uint8)
    images.reshape(64, 64, -1)[np.arange(64), np.arange(64)] = 250
    return images, ImageInput(spaces.Box(0, 255, images.shape[1:], np.uint8), False, False, stack)


@pytest.mark.parametrize(("stack", "channels"), [(2, 3), (3, 1), (1, 3)])
def test_each_augmentation_equals_its_formula_and_an_image_gets_one(stack, channels):
    images, source = scenes(stack, channels)
    draws = np.random.default_rng(0).random((64, augmentations.DRAWS))
    clips = augmentations._clips(8, 8, stack, channels).reshape(-1, *images.shape[1:])
    chosen = clips[(draws[:, 1] * len(clips)).astype(int)]
    changes = draws[:, 1:].reshape(64, 3, 4)[:, :channels] - 0.5
    centred = images.reshape(64, -1, channels) - 128.0
    recolored = 128 + centred + centred @ changes[..., :channels].swapaxes(1, 2) + 128 * changes[:, None, :, 3]
    weights = draws[:, 2, None, None, None] / 2
    formulas = {
        "color": np.clip(recolored, 0, 255).reshape(images.shape),
        "backdrop": np.where(images == 250, images, chosen),
        "overlay": (1 - weights) * images + weights * chosen,
    }
    for kind, changed in formulas.items():
        rounding = 1 if kind == "color" else 0.6  # OpenCV also rounds the entries of a colour map
        np.testing.assert_allclose(augmentations.augment(images, source, [kind], draws), changed, atol=rounding)
    mixed = np.choose((3 * draws[:, 0, None, None, None]).astype(int), list(formulas.values()))
    np.testing.assert_allclose(augmentations.augment(images, source, list(formulas), draws), mixed, atol=1)


def test_a_backdrop_blends_a_soft_edge_with_the_clip_and_hides_a_shadow():
    cover = np.zeros((48, 48, 1))
    cover[10:30, 20], cover[10:30, 21], cover[10:30, 22] = 0.45, 1, 0.6
    sky = np.linspace(20, 60, 48)[:, None, None] * [1, 1.5, 2] + np.zeros((48, 48, 3))
    body, draws = np.array([250, 30, 90]), np.zeros((1, augmentations.DRAWS))
    image = cover * body + (1 - cover) * sky
    image[40, 5:15] -= 25
    source = ImageInput(spaces.Box(0, 255, (48, 48, 3), np.uint8), False, False, 1)
    found = augmentations.augment(image.round().astype(np.uint8)[None], source, ["backdrop"], draws)[0]
    clip, contrast = augmentations._clips_for(source)[0], np.abs(image - sky).max(axis=2, keepdims=True) * (cover > 0)
    uncovered = np.maximum(1 - contrast / (0.75 * contrast.max()), 0)
    np.testing.assert_allclose(found, np.where(cover > 0, image + uncovered * (clip - sky), clip).clip(0, 255), atol=5)


def test_whitening_in_a_still_scene_does_not_blow_clips_up_and_is_saved(tmp_path):
    def size_of_clips(agent):
        source = agent._model.reader.inputs[0]
        pixels = augmentations._clips_for(source).reshape(-1, 9)
        return ((pixels - pixels.mean(axis=0)) @ source._scale.numpy()).std(axis=0).max()

    def trained(**settings):
        return tfrl.PPO(config=["robust-stock", "debug"], **TINY | settings).learn(128)

    prepared = trained(logdir=tmp_path)
    assert (
        size_of_clips(prepared) <= augmentations.CLIP_SHARE**-0.5 < size_of_clips(trained(augmentations=["color"])) / 3
    )
    assert size_of_clips(tfrl.load(tmp_path)) == size_of_clips(prepared)


def test_consistency_equals_its_formula_and_a_step_keeps_its_augmentation_in_any_minibatch():
    agent = small("PPO", lambda: Matching("image"), aux_losses=["consistency"], curiosity="none")
    model, batch = first_batch(agent)
    policy, segment, rows = model.policy, batch.segment, np.arange(128)
    steps = policy.auxiliary.maker.of_segment(segment, rows)
    plain, augmented = (policy.encode(each).numpy() for each in (steps.inputs, steps.augmented_inputs))
    terms = policy.auxiliary.terms(policy.auxiliary.arguments(lambda _: steps), inputs=steps.inputs)
    np.testing.assert_allclose(terms["consistency/loss"], 0.6 * np.square(plain - augmented).mean(axis=1), atol=1e-6)
    assert (terms["consistency/loss"].numpy() > 0).mean() > 0.9
    some = policy.auxiliary.maker.of_segment(segment, rows[::-3])
    np.testing.assert_array_equal(some.augmented_inputs[0], steps.augmented_inputs[0][::-3])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["SAC", "DQN", "TRPO"])
def test_other_learners_get_the_same_augmentations_and_resume_exactly(kind, tmp_path):
    def agent(name):
        more = {"curiosity": "none"} if kind == "TRPO" else {}
        return small(kind, lambda: Matching("image", "box"), aux_losses=["consistency"], logdir=tmp_path / name, **more)

    agent("straight").learn(384)
    assert float(read_table(tmp_path / "straight/progress.csv")[-1]["consistency/loss"]) > 0
    agent("broken").learn(384, callback=lambda row: row["timesteps"] < 256), agent("broken").learn(384)
    assert read_results(tmp_path / "broken") == read_results(tmp_path / "straight")


def test_off_policy_consistency_is_zero_for_an_augmentation_that_changes_nothing(monkeypatch):
    monkeypatch.setattr(augmentations, "augment", lambda images, *_: images)
    rows = []
    small("SAC", lambda: Matching("image", "box"), aux_losses=["consistency"]).learn(128, callback=rows.append)
    assert rows[-1]["consistency/loss"] == pytest.approx(0, abs=1e-9)


def test_parts_that_would_do_nothing_are_refused_before_anything_is_written(tmp_path):
    with pytest.raises(tfrl.InputError, match="teacher_steps must be above 4,000"):
        taught(tmp_path, teacher_steps=2000).learn()
    with pytest.raises(tfrl.InputError, match="Dropout would do nothing"):
        small("PPO", Matching, policy_kwargs={"torso": lambda: keras.layers.Dropout(0.5)}, logdir=tmp_path).learn()
    assert not list(tmp_path.glob("checkpoints/*"))


# The teacher


@pytest.mark.slow
def test_the_student_copies_the_teacher_that_its_run_trained_and_acts_from_pixels(tmp_path):
    agent = taught(tmp_path).learn()
    teacher, (loss, _) = tfrl.load(tmp_path / "teacher"), agent._model.policy.auxiliary.losses
    model, segment = agent._model, next_segment(agent)
    states = flat(segment.privileged["states"])
    means = loss.network(states).numpy()
    np.testing.assert_allclose(means, teacher.predict(states, deterministic=True)[0], atol=1e-5)

    steps = model.policy.auxiliary.maker.of_segment(segment, np.arange(len(states)))
    terms = model.policy.auxiliary.terms(model.policy.auxiliary.arguments(lambda _: steps), inputs=steps.inputs)
    actions = tfrl.load(tmp_path).predict(steps.observations, deterministic=True)[0]
    np.testing.assert_allclose(terms["teacher/action_error"], np.square(actions - means).mean(axis=1), atol=1e-5)
    its = teacher._model
    values = its.policy.critics([its.policy.encode(its.reader.arrays(states)), tf.constant(actions)]).numpy()
    np.testing.assert_allclose(terms["teacher/worth"], values.min(axis=1) / its.learner.temperature, atol=1e-3)

    own, its = (read_table(path / "progress.csv")[-1] for path in (tmp_path, tmp_path / "teacher"))
    assert int(own["frames"]) == int(its["frames"]) + 256 * agent.settings["frame_skip"]
    assert [run.path for run in find_runs([str(tmp_path)], {})[0]] == [tmp_path]
    assert untrained_teacher(model) is None
    assert untrained_teacher(taught("", env="dmc/cartpole-balance", init_from=tmp_path)._model) is not None


@pytest.mark.full
@pytest.mark.parametrize(("algo", "ranks"), [("ppo", 2), pytest.param("trpo", 1, marks=pytest.mark.full)])
def test_a_signal_while_the_teacher_trains_loses_nothing(algo, ranks, tmp_path):
    flags = ["--config", "robust-privileged", "debug", "--algo", algo, "--image_size", 16, "--total_frames", 32]
    flags += ["--max_episode_steps", 12, "--teacher_steps", 12_000, "--num_timesteps", 256, "--threads", 1]
    straight, broken = tmp_path / "straight", tmp_path / "broken"
    jobs.train(*flags, "--logdir", straight, ranks=ranks)
    with jobs.started(jobs.command("-m", "tfrl.run", *flags, "--logdir", broken, ranks=ranks)) as process:
        jobs.wait_for(lambda: read_table(broken / "teacher/progress.csv"), process)
        process.send_signal(signal.SIGTERM)
        assert jobs.finish(process).returncode == 75
    assert not read_table(broken / "progress.csv")
    jobs.train(*flags, "--logdir", broken, ranks=ranks)
    assert read_results(broken / "teacher") == read_results(straight / "teacher")
    assert read_results(broken) == read_results(straight)


@pytest.mark.parametrize(
    ("kind", "env", "settings", "complaint"),
    [
        ("PPO", "dmc/cartpole-swingup", {"aux_losses": ["teacher"]}, "give privileged states"),
        ("PPO", Matching, {"aux_losses": ["teacher"]}, "teacher needs"),
        ("PPO", Matching, {"aux_losses": ["sparsity"]}, "sparsity needs images"),
        ("PPO", Matching, {"aux_losses": ["consistency"]}, "given images"),
        ("PPO", "dmc/cartpole-swingup", {"aux_losses": ["consistency"], "augmentations": ["colour"]}, "mean color"),
        ("PPO", "dmc/cartpole-swingup", {"teacher_steps": 5}, "teacher_steps would be ignored"),
    ],
)
def test_what_cannot_work_is_refused(kind, env, settings, complaint):
    with pytest.raises(tfrl.InputError, match=complaint):
        small(kind, env, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["PPO", pytest.param("TRPO", marks=pytest.mark.full)])
def test_the_default_recipe_yields_to_a_torso_from_python_and_survives_a_frozen_one(kind, tmp_path):
    tiny = {"image_size": 16, "curiosity": "none"}
    own = small(kind, "dmc/cartpole-swingup", policy_kwargs={"torso": keras.layers.Flatten}, **tiny).learn(128)
    assert own.settings["aux_losses"] == ["inverse"]
    first = small(kind, "dmc/cartpole-swingup", logdir=tmp_path, **tiny).learn(128)
    frozen = small(kind, "dmc/cartpole-balance", init_from=tmp_path, freeze_encoder=True, **tiny).learn(128)
    np.testing.assert_equal(frozen._model.policy.encoder.get_weights(), first._model.policy.encoder.get_weights())
