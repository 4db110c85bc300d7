import itertools
import os
import subprocess
import sys
import threading
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from tests.envs.support import (
    Counter,
    Sampler,
    assert_resumes_exactly,
    batch_of,
    needs_gl,
    play,
    random_actions,
    settings_of,
)
from tfrl.core.errors import InputError
from tfrl.envs import env_tags, make_vec_env, pack_observation
from tfrl.envs.gym import episodes

CLASSIC = ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "FrozenLake-v1"]
MUJOCO = [spec.id for spec in gymnasium.registry.values() if "mujoco" in str(spec.entry_point) and spec.version == 5]


def images(shape):
    return Sampler(spaces.Box(0, 255, shape, np.uint8))


def nested():
    return spaces.Dict(goal=spaces.Box(-1, 1, (2,)), inner=spaces.Dict(cell=spaces.Discrete(4)))


@pytest.mark.parametrize(
    ("values", "source", "tags"),
    [
        ({}, None, "dmc pixels"),
        ({"env": "dm_control/cheetah-run-v0", "obs": "state", "lr": "x"}, None, "dmc state"),
        ({"env": "CartPole-v1"}, None, "gym state"),
        ({"env": "gymnasium.envs:CartPole", "obs": "pixels"}, None, "gym pixels"),
        ({}, Counter, "gym custom state"),
        ({}, images((40, 40, 3)), "gym custom pixels"),
        ({}, images((3, 64, 64)), "gym custom pixels"),
        ({}, images((7, 7, 3)), "gym custom state"),
    ],
)
def test_tags(values, source, tags):
    assert env_tags(values, source) == set(tags.split())


@pytest.mark.parametrize(
    ("values", "source", "message"),
    [
        ({"env": "Cartpole-v1"}, None, "did you mean CartPole-v1"),
        ({"env": "Pendulum-v0"}, None, "did you mean Pendulum-v1"),
        ({"env": "cheetah-run"}, None, "did you mean dmc/cheetah-run"),
        ({"env": "dmc/walker-wlak"}, None, "tasks: stand, walk, run.*did you mean dmc/walker-walk"),
        ({"env": "absent_module:Thing-v0"}, None, "cannot import.*absent_module"),
        ({"env": "not an id!"}, None, "unknown env"),
        ({"env": 3}, None, "env must be text"),
        ({"env": "custom"}, None, "passed from Python"),
        ({"env_kind": "mario"}, None, "Gymnasium id"),
        ({"env": "CartPole-v1", "env_kind": "atari"}, None, "env_kind is atari"),
        ({"obs": "pixel"}, None, "did you mean pixels"),
        ({}, 3, "3 has no reset"),
        ({}, lambda: None, "None has no reset"),
    ],
)
def test_wrong_envs_are_named(values, source, message):
    with pytest.raises(InputError, match=message):
        env_tags(values, source)


def test_steps_equal_gymnasiums_own():
    batch, plain = batch_of(env="CartPole-v1"), gymnasium.make("CartPole-v1")
    observation, endings = batch.reset(), 0
    expected, _ = plain.reset(seed=batch.state()[0]["seeds"]["current"])
    for action in random_actions(batch, 100):
        assert np.array_equal(observation[0], expected)
        step = batch.step(action)
        expected, reward, terminated, truncated, _ = plain.step(action[0])
        assert (step.reward[0], step.terminated[0], step.truncated[0]) == (reward, terminated, truncated)
        if terminated:
            assert np.array_equal(step.last_observations[0], expected)
            expected, _ = plain.reset(seed=batch.state()[0]["seeds"]["current"])
            endings += 1
        observation = step.observation
    assert endings > 1


@pytest.mark.parametrize("env", [*CLASSIC, "Hopper-v5", *(pytest.param(env, marks=pytest.mark.slow) for env in MUJOCO)])
def test_resumes_exactly(env):
    assert_resumes_exactly(before=47, after=40, env=env, max_episode_steps=30)


def test_noisy_pixels_resume_exactly():
    values = {"frame_stack": 2, "frame_skip": 2, "stickyAtari": 1, "pixelNoise": 1, "randomBoxNoise": 1}
    assert_resumes_exactly(3, 4, source=lambda: images((30, 40, 3)), max_episode_steps=5, **values)


def test_an_env_that_does_not_repeat_itself_is_not_called_exact():
    clock = itertools.count()

    def make():
        return gymnasium.wrappers.TransformObservation(Counter(), lambda count: count + next(clock) / 1000, None)

    batch = batch_of(source=make)
    batch.reset()
    batch.step([0])
    assert batch.load_state(batch.state())[0, 0] < 1
    assert not batch.exact


def test_an_endless_episode_is_not_kept(monkeypatch):
    monkeypatch.setattr(episodes, "LONGEST_REPLAY", 3)
    batch = batch_of(source=Counter)
    batch.reset()
    kept = []
    for _ in range(5):
        batch.step([0])
        kept.append(batch.state()[0] is not None)
    assert kept == [True, True, True, False, True]


def test_frame_skip_sums_rewards_and_stops_at_the_end():
    batch = batch_of(source=Counter, frame_skip=3)
    batch.reset()
    first, second = batch.step([1]), batch.step([1])
    assert (first.observation[0, 0], first.reward[0], first.frames[0]) == (3, 3, 3)
    assert (second.last_observations[0][0], second.reward[0], second.frames[0]) == (5, 2, 2)
    assert (second.terminated[0], second.observation[0, 0]) == (True, 0)


def test_max_episode_steps_replaces_the_registered_limit():
    batch = batch_of(env="Pendulum-v1", max_episode_steps=250)
    batch.reset()
    assert [time for time in range(1, 300) if batch.step([[0.0]]).truncated[0]] == [250]


@pytest.mark.parametrize(
    "space",
    [spaces.Box(-1, 1, (2, 3)), spaces.Discrete(3, start=5), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(4)],
    ids=lambda space: type(space).__name__,
)
def test_every_space_serves_for_actions_and_observations(space):
    env = Sampler(space, space)
    batch = batch_of(source=env)
    batch.reset()
    action = space.sample()
    step = batch.step(np.array([action], np.float64))
    assert env.action in space
    assert np.array_equal(env.action, action)
    assert step.observation.dtype == space.dtype
    assert np.array_equal(step.observation, [env.observation])
    assert_resumes_exactly(3, 3, source=Sampler(space, space))


def test_dict_observations_are_structured_arrays():
    env = Sampler(nested())
    batch = batch_of(source=env, max_episode_steps=2)
    batch.reset()
    observation = batch.step([0]).observation
    assert np.array_equal(observation["goal"], [env.observation["goal"]])
    assert observation["inner"]["cell"].tolist() == [env.observation["inner"]["cell"]]
    ended = batch.step([0])
    assert ended.last_observations[0]["goal"].shape == (2,)
    assert ended.episode_metrics == {0: {"success": 1.0}}
    assert_resumes_exactly(3, 3, source=lambda: Sampler(nested()))


def test_pack_observation_takes_one_or_many():
    space = nested()
    one, other = space.sample(), space.sample()
    columns = {"goal": [one["goal"], other["goal"]], "inner": {"cell": [one["inner"]["cell"], other["inner"]["cell"]]}}
    packed = pack_observation(space, columns)
    assert packed.shape == (2,)
    assert pack_observation(space, one) == packed[0]
    assert np.array_equal(pack_observation(space, [one, other]), packed)
    assert np.array_equal(pack_observation(space, packed), packed)
    assert pack_observation(spaces.Discrete(3), 2).shape == ()
    assert pack_observation(spaces.Box(0, 255, (9, 9, 1), np.uint8), np.zeros((4, 9, 9))).shape == (4, 9, 9, 1)


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (nested(), {"goal": [0, 0]}, "lacks the keys inner"),
        (nested(), np.zeros(3), "lacks the keys goal, inner"),
        (nested(), {"goal": [0, 0], "inner": {"cell": [1, 2, 3]}}, "different sizes"),
        (spaces.Box(0, 1, (3,)), np.zeros(4), r"shape \(3,\)"),
        (spaces.Box(0, 1, (3,)), (np.zeros(3), {}), "not this tuple"),
    ],
)
def test_pack_observation_names_a_mismatch(space, observation, message):
    with pytest.raises(InputError, match=message):
        pack_observation(space, observation)


def test_unsupported_spaces_are_refused():
    for space, message in [
        (spaces.Tuple([spaces.Discrete(2), spaces.Text(4)]), "observations of Text"),
        (spaces.Dict(inner=spaces.Dict()), "observations of Dict"),
        (spaces.Dict({1: spaces.Discrete(2)}), "must be names, not 1"),
    ]:
        with pytest.raises(InputError, match=message):
            batch_of(source=Sampler(space))
    with pytest.raises(InputError, match="actions of Dict"):
        batch_of(source=Sampler(action_space=nested()))


@pytest.mark.parametrize("shape", [(30, 40, 3), (30, 40), (30, 40, 9)])
def test_a_users_images_are_left_alone(shape):
    env = images(shape)
    batch = batch_of(source=env)
    batch.reset()
    step = batch.step([0])
    assert np.array_equal(step.observation[0], np.atleast_3d(env.observation))
    assert step.frames[0] == 1
    assert batch.picture(0, 20).shape == (15, 20, 3)


def test_any_image_env_gets_the_atari_pipeline(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Screen-v0", lambda: images((96, 96, 3)))
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    batch = batch_of(env="Screen-v0")
    assert batch.reset().shape == (1, 84, 84, 4)
    assert batch.step([0]).frames[0] == 4
    assert batch_of(env="Screen-v0", pictures=True).observation_space == batch.observation_space


def test_a_state_env_can_be_observed_and_watched_through_its_renderer():
    pytest.importorskip("pygame")
    assert batch_of(env="CartPole-v1", obs="pixels", image_size=40).reset()[0].std() > 5
    watched = batch_of(env="CartPole-v1", pictures=True)
    watched.reset()
    assert watched.picture(0, 60).shape == (40, 60, 3)


MUJOCO_PICTURES = """
import numpy as np
from tfrl.config.settings.environment import EnvSettings
from tfrl.envs import make_batch
first, second = (make_batch(EnvSettings(env=env), [0], 0, pictures=True) for env in ("Hopper-v5", "Reacher-v5"))
first.reset(), second.reset()
before = first.picture(0, 64)
second.picture(0, 64), second.close()
print(before.std() > 10, np.array_equal(before, first.picture(0, 64)))
first.close()
"""


@needs_gl
def test_mujoco_envs_render_side_by_side_without_a_screen():
    variables = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and name != "MUJOCO_GL"}
    result = subprocess.run([sys.executable, "-c", MUJOCO_PICTURES], capture_output=True, text=True, env=variables)
    assert (result.stdout, result.stderr) == ("True True\n", "")


def test_an_env_that_cannot_render_says_so():
    with pytest.raises(InputError, match="Counter cannot render"):
        batch_of(source=Counter).picture(0, 64)


def test_an_instance_is_used_then_copied_and_left_open():
    env = Counter()
    batch = batch_of([0, 1], source=env)
    batch.reset()
    assert batch.step([0, 0]).observation.tolist() == [[1], [1]]
    batch.close()
    assert (env.count[0], env.closed) == (1, False)


def test_sources_that_cannot_give_several_envs_are_refused():
    env = Counter()
    with pytest.raises(InputError, match="same object twice"):
        batch_of([0, 1], source=lambda: env)
    env.lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be copied"):
        batch_of([0, 1], source=env)


class OldEnv:
    """The interface of gym 0.21, with spaces that are not Gymnasium's."""

    observation_space = type("Box", (types.SimpleNamespace,), {})(low=[0], high=[9], shape=(1,), dtype=np.float32)
    action_space = type("Discrete", (types.SimpleNamespace,), {})(n=2)

    def seed(self, seed):
        self.random = np.random.default_rng(seed)

    def reset(self):
        return self.random.random(1)

    def step(self, action):
        return self.random.random(1), 1, True, {"TimeLimit.truncated": action == 1}

    def render(self, mode="human"):
        return np.full((8, 8, 3), 9, np.uint8) if mode == "rgb_array" else None


def test_the_old_gym_interface_is_adapted():
    batch = batch_of([0, 1], source=OldEnv)
    assert (batch.observation_space, batch.action_space) == (spaces.Box(0, 9, (1,)), spaces.Discrete(2))
    assert np.array_equal(batch.reset(), batch_of([0, 1], source=OldEnv()).reset())
    step = batch.step([0, 1])
    assert (step.terminated.tolist(), step.truncated.tolist()) == ([True, False], [False, True])
    assert (batch.picture(0, 8) == 9).all()


def test_a_half_converted_env_is_adapted():
    class HalfWay(gymnasium.Env):
        observation_space, action_space = spaces.Box(0, 9, (2,)), spaces.Discrete(2)

        def reset(self, seed=None):
            return np.array([1, 2])

        def step(self, action):
            return np.array([3, 4]), np.array([0.5]), False, {}

    batch = batch_of(source=HalfWay)
    assert batch.reset().tolist() == [[1, 2]]
    assert batch.step([0]).reward.tolist() == [0.5]


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_env_steps_like_a_batch(mode):
    def make():  # Gymnasium's vectors expect a new array from each step
        return gymnasium.wrappers.TransformObservation(Counter(), np.copy, None)

    vector = batch_of([0, 1], source=SyncVectorEnv([make, make], autoreset_mode=mode))
    plain = batch_of([0, 1], source=Counter)
    actions = random_actions(plain, 12)
    assert np.array_equal(vector.reset(), plain.reset())
    assert play(vector, actions) == play(plain, actions)
    vector.load_state(vector.state())
    assert not vector.exact


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("env", ["dmc/pendulum-swingup", "Pendulum-v1"])
def test_a_vector_of_our_own_reports_its_frames(env, mode):
    vector = make_vec_env(env, 2, obs="state", frame_skip=3, max_episode_steps=2, autoreset_mode=mode)
    batch = batch_of([0, 1], source=vector)
    batch.reset()
    steps = [batch.step(np.zeros((2, 1))) for _ in range(4)]
    assert [(step.frames[1], step.truncated[1]) for step in steps] == [(3, False), (3, True)] * 2


class Reporting(Counter):
    def step(self, action):
        observation, *rest, _ = super().step(action)
        info = {"is_success": bool(action), "episode_metrics": {"length": self.length}} if self.length < 3 else {}
        return observation.copy(), *rest, info


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_env_reports_success_when_an_episode_ends(mode):
    envs = [lambda: Reporting(1), lambda: Reporting(2), lambda: Reporting(3)]
    batch = batch_of([0, 1, 2], source=SyncVectorEnv(envs, autoreset_mode=mode))
    batch.reset()
    lost, won = {"success": 0, "length": 1}, {"success": 1, "length": 2}
    reports = [batch.step(np.array([0, 1, 1])).episode_metrics for _ in range(3)]
    assert reports == [{0: lost}, {0: lost, 1: won}, {0: lost}]


def test_what_a_vector_env_cannot_do_is_refused():
    vector = SyncVectorEnv([Counter, Counter])
    for values, message in [
        ({"indices": [0]}, "has 2 envs"),
        ({"indices": [0, 1], "frame_skip": 2}, "frame_skip cannot be applied"),
    ]:
        with pytest.raises(InputError, match=message):
            batch_of(source=vector, **values)
    with pytest.raises(InputError, match="DictInfoToList"):
        batch_of([0, 1], source=gymnasium.wrappers.vector.DictInfoToList(vector)).step([0, 0])


def test_settings_of_a_source_default_to_no_processing():
    chosen = settings_of(images((40, 40, 3)))
    assert (chosen.image_size, chosen.frame_skip, chosen.frame_stack, chosen.grayscale) == (None, 1, 1, False)


def test_mujoco_tasks_print_nothing_and_leave_no_log_file(tmp_path):
    script = "import tfrl; tfrl.make_env('HalfCheetah-v5').reset()"
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr, list(tmp_path.iterdir())) == ("", "", [])


class Scaling(gymnasium.Env):
    """Halves its action in place, and pays it."""

    observation_space = action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,))

    def __init__(self, paid=0):
        self.paid = paid

    def reset(self, *, seed=None, options=None):
        return np.zeros(2, np.float32), {}

    def step(self, action):
        action *= 0.5
        return np.zeros(2, np.float32), action[self.paid], False, False, {}


def test_every_repeat_gets_the_agents_own_action():
    batch = batch_of(source=Scaling, frame_skip=3)
    batch.reset()
    assert batch.step(np.ones((1, 2))).reward.tolist() == [1.5]


def test_a_reward_vector_is_refused():
    batch = batch_of(source=lambda: Scaling(paid=slice(None)))
    batch.reset()
    with pytest.raises(InputError, match="a reward must be one number"):
        batch.step(np.ones((1, 2)))
