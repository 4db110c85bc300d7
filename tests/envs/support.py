"""What the environment tests share."""

import io
import json

import gymnasium
import numpy as np
import pytest

from tfrl.config.settings.environment import EnvSettings
from tfrl.envs import env_tags, make_batch
from tfrl.render import gl_unavailable, load_suite

ALL_TASKS = [f"{domain}-{task}" for domain, task in load_suite().ALL_TASKS]
USUAL_TASKS = ["cartpole-swingup", "cheetah-run", "walker-walk", "finger-spin", "reacher-easy", "ball_in_cup-catch"]
SMALL = {"image_size": 32, "total_frames": 100}

needs_gl = pytest.mark.skipif(bool(gl_unavailable()), reason=f"no GL: {gl_unavailable()}")


def settings_of(source=None, **values):
    return EnvSettings.build(values, env_tags(values, source))


def batch_of(indices=(0,), seed=0, evaluation=False, source=None, pictures=False, torso="auto", **values):
    settings = settings_of(source, **values)
    return make_batch(settings, indices, seed, evaluation=evaluation, source=source, pictures=pictures, torso=torso)


def random_actions(batch, steps, seed=0):
    batch.action_space.seed(seed)
    return np.array([[batch.action_space.sample() for _ in range(batch.num_envs)] for _ in range(steps)])


def play(batch, actions):
    """For each environment, everything that its steps returned, in a form that compares with ==."""
    records = [[] for _ in range(batch.num_envs)]
    for row in actions:
        step = batch.step(row)
        for index, record in enumerate(records):
            last = step.last_observations[index].tobytes() if step.ended[index] else None
            numbers = step.reward[index], step.terminated[index], step.truncated[index], step.frames[index]
            record.append((step.observation[index].tobytes(), *numbers, last, step.episode_metrics.get(index)))
    return records


def through_files(state):
    """The state after being stored as JSON and arrays, without pickle."""

    def encode(array):
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        assert isinstance(array, np.ndarray)
        return {"npy": buffer.getvalue().hex()}

    def decode(entry):
        return np.load(io.BytesIO(bytes.fromhex(entry["npy"]))) if "npy" in entry else entry

    return json.loads(json.dumps(state, default=encode), object_hook=decode)


def assert_resumes_exactly(before, after, **values):
    """Saves two environments after some steps, and continues the second in a new batch of its own."""
    original = batch_of([0, 1], **values)
    actions = random_actions(original, before + after)
    observations = original.reset()
    for row in actions[:before]:
        observations = original.step(row).observation
    saved = through_files(original.state())
    expected = play(original, actions[before:])
    original.close()

    resumed = batch_of([1], **values)
    assert resumed.load_state(saved[1:]).tobytes() == observations[1:].tobytes()
    assert resumed.exact
    assert play(resumed, actions[before:, 1:]) == expected[1:]
    resumed.close()


class Sampler(gymnasium.Env):
    """Returns random observations of any space, and remembers the last action."""

    def __init__(self, observation_space=None, action_space=None):
        self.observation_space = observation_space or gymnasium.spaces.Discrete(5)
        self.action_space = action_space or gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.observation = self.observation_space.sample()
        return self.observation, {}

    def step(self, action):
        self.action, self.observation = action, self.observation_space.sample()
        return self.observation, 1, False, False, {"is_success": True}


class Counter(gymnasium.Env):
    """Observes how many steps it has taken, and terminates after `length` of them."""

    observation_space = gymnasium.spaces.Box(0, np.inf, (1,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length=5):
        self.length, self.closed = length, False
        self.count = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        return self.count, float(action), self.count[0] >= self.length, False, {}

    def close(self):
        self.closed = True
