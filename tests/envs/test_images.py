"""Images with their channels first, in stacks, and as floats."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import tfrl
from tests.envs.support import Sampler, assert_resumes_exactly, batch_of
from tests.parts import small
from tfrl.core.errors import InputError
from tfrl.envs import pack_observation
from tfrl.rewards.demonstrations import ExpertDataset, read_demonstrations
from tfrl.runtime.backend import tf

PICTURES = np.random.default_rng(0).integers(256, size=(2, 10, 12, 6), dtype=np.uint8)


def box(shape, dtype=np.uint8):
    return spaces.Box(0, 255 if dtype == np.uint8 else 1, shape, dtype)


def planes_last(planes):
    return np.dstack(list(planes))


def register(monkeypatch, make):
    monkeypatch.setitem(gymnasium.registry, "Screen-v0", gymnasium.envs.registration.EnvSpec("Screen-v0", make))


@pytest.mark.parametrize(
    ("space", "values", "arrange"),
    [
        (box((3, 64, 48)), {}, planes_last),
        (box((1, 40, 40)), {}, planes_last),
        (box((3, 12, 10)), {}, planes_last),
        (box((9, 24, 24)), {}, planes_last),
        (box((48, 84, 84)), {}, planes_last),
        (box((12, 16, 20)), {"image_layout": "channels_first"}, planes_last),
        (box((3, 6, 7), np.float32), {"torso": "cnn"}, planes_last),
        (box((4, 16, 12, 3)), {}, planes_last),
        (box((4, 3, 16, 12)), {}, lambda stack: planes_last(map(planes_last, stack))),
        (box((24, 24, 9)), {}, np.asarray),
        (box((8, 8, 64)), {}, np.asarray),
        (box((9, 24, 24)), {"image_layout": "channels_last"}, np.asarray),
        (box((3, 64, 64)), {"obs": "state"}, np.asarray),
        (box((3, 64, 64), np.float32), {}, np.asarray),
        (box((4, 16, 12, 3)), {"torso": "mlp"}, np.asarray),
    ],
    ids=lambda value: str(value.shape) if isinstance(value, spaces.Box) else "",
)
@pytest.mark.parametrize("is_vector", [False, True])
def test_what_is_convolved_has_its_channels_last(space, values, arrange, is_vector, caplog):
    env = Sampler(space)
    batch = batch_of(source=SyncVectorEnv([lambda: env]) if is_vector else env, **values)
    np.testing.assert_array_equal(batch.reset(), [arrange(env.observation)], strict=True)
    step = batch.step([0])
    np.testing.assert_array_equal(step.observation, [arrange(env.observation)], strict=True)
    np.testing.assert_array_equal(
        pack_observation(batch.observation_space, env.observation), step.observation[0], strict=True
    )
    assert not caplog.records


def test_arranged_images_end_episodes_and_resume():
    assert_resumes_exactly(3, 4, source=lambda: Sampler(box((2, 12, 10, 3))), max_episode_steps=2)
    batch = batch_of(source=Sampler(box((2, 12, 10, 3))), max_episode_steps=1)
    batch.reset()
    assert batch.step([0]).last_observations[0].shape == (12, 10, 6)


def test_channels_are_put_last_before_frames_are_greyed_and_stacked(monkeypatch):
    def upright():
        return gymnasium.wrappers.TransformObservation(Sampler(box((3, 40, 50))), planes_last, box((40, 50, 3)))

    seen = []
    for make in (lambda: Sampler(box((3, 40, 50))), upright):
        register(monkeypatch, make)
        seen.append(batch_of(env="Screen-v0").reset())
    assert seen[0].shape == (1, 84, 84, 4)
    np.testing.assert_array_equal(*seen)


def test_make_env_leaves_what_it_does_not_process(monkeypatch):
    for shape in [(4, 16, 12, 3), (3, 12, 10)]:
        register(monkeypatch, lambda shape=shape: Sampler(box(shape)))
        assert tfrl.make_env("Screen-v0").reset()[0].shape == shape


def test_what_could_be_read_either_way_is_named(caplog):
    assert batch_of(source=Sampler(box((13, 17, 19)))).reset().shape == (1, 13, 17, 19)
    assert "(13, 17, 19) could have their channels first or last" in caplog.text
    with pytest.raises(InputError, match="puts their channels last"):
        batch_of(source=Sampler(box((9, 9, 9))), image_layout="channels_first")
    small("PPO", lambda: Sampler(box((3, 12, 12), np.float32)))
    assert "float32 observations of (3, 12, 12) are flattened" in caplog.text
    with pytest.raises(InputError, match="needs single uint8 frames"):
        batch_of(source=Sampler(box((12, 12, 3), np.float32)), obs="pixels")


class Painter(Sampler):
    render_mode = "rgb_array"

    def __init__(self, picture):
        super().__init__()
        self.render = lambda: picture


RGB = PICTURES[0, ..., :3]


@pytest.mark.parametrize("drawn", [RGB / 255, RGB.astype(float), RGB.astype(int), np.moveaxis(RGB / 255, -1, 0)])
def test_rendered_pictures_keep_their_brightness(drawn):
    np.testing.assert_array_equal(batch_of(source=Painter(drawn), obs="pixels").reset()[0], RGB, strict=True)


def test_floats_of_another_range_are_named():
    with pytest.raises(InputError, match="floats from 0 to 1 or to 255, not from -1 to 1"):
        batch_of(source=Painter(np.sign(RGB - 127.5)), obs="pixels")


def test_fractions_in_a_space_of_bytes_do_not_turn_black_and_codes_stay():
    env = gymnasium.wrappers.TransformObservation(Sampler(box(RGB.shape)), lambda _: RGB / 255, None)
    np.testing.assert_array_equal(batch_of(source=env).reset()[0], RGB)
    np.testing.assert_array_equal(pack_observation(box(RGB.shape), RGB / 255), RGB)
    np.testing.assert_array_equal(pack_observation(box(RGB.shape), RGB % 2.0), RGB % 2)


def test_an_agent_answers_alike_in_either_layout_also_when_loaded_and_exported(tmp_path):
    raw, actions = np.moveaxis(PICTURES / np.float32(255), -1, 1)[:, :1], spaces.Box(-1, 1, (2,))
    first = small("PPO", lambda: Sampler(box((1, 10, 12), np.float32), actions), torso="cnn", max_episode_steps=2)
    last = small("PPO", lambda: Sampler(box((10, 12, 1), np.float32), actions), torso="cnn")
    expected = last.predict(np.moveaxis(raw, 1, -1), deterministic=True)[0]
    first.save(tmp_path / "agent.npz")
    loaded = tfrl.load(tmp_path / "agent.npz")
    np.testing.assert_allclose(loaded.predict(raw[0], deterministic=True)[0], expected[0], rtol=1e-4, strict=True)
    loaded.export(tmp_path / "policy")
    np.testing.assert_allclose(tf.saved_model.load(str(tmp_path / "policy"))(raw), expected, rtol=1e-4)
    assert first.evaluate(1)[0].length == 2


def demonstrated(folder, observations, space):
    np.savez(folder / "expert.npz", obs=observations, actions=[0, 1], episode_starts=[1, 0])
    return read_demonstrations(ExpertDataset(folder / "expert.npz"), space, spaces.Discrete(2)).observations


@pytest.mark.parametrize(
    "recorded",
    [
        PICTURES,
        np.moveaxis(PICTURES, -1, 1),
        np.stack([PICTURES[..., :3], PICTURES[..., 3:]], axis=1),
        np.moveaxis(PICTURES, -1, 1).reshape(2, 2, 3, 10, 12),
    ],
    ids=lambda array: str(array.shape),
)
@pytest.mark.parametrize("as_floats", [False, True])
def test_demonstrations_get_the_envs_layout_and_brightness(tmp_path, recorded, as_floats):
    recorded = recorded / 255 if as_floats else recorded
    np.testing.assert_array_equal(demonstrated(tmp_path, recorded, box((10, 12, 6))), PICTURES, strict=True)
    np.testing.assert_allclose(demonstrated(tmp_path, recorded, box((10, 12, 6), np.float32)), PICTURES / 255, 1e-6)


def test_demonstrations_fit_flattened_images_and_name_an_unknown_brightness(tmp_path):
    np.testing.assert_array_equal(demonstrated(tmp_path, PICTURES, box((6, 10, 12))), np.moveaxis(PICTURES, -1, 1))
    with pytest.raises(InputError, match=r"images of 0 to 255, but the env's are Box\(-1"):
        demonstrated(tmp_path, PICTURES, spaces.Box(-1, 1, (10, 12, 6)))
