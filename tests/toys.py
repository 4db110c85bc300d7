"""Small tasks with known answers. `--env tests.toys:Name-v0` reaches the registered ones."""

import os
import time

import gymnasium
import numpy as np
from gymnasium import spaces

ACTION_SPACES = {
    "discrete": spaces.Discrete(3, start=2),
    "multi_discrete": spaces.MultiDiscrete([2, 3]),
    "multi_binary": spaces.MultiBinary(2),
    "box": spaces.Box(-2.0, 2.0, (2,)),
}
RIGHT_ACTIONS = {
    "discrete": [2, 4],
    "multi_discrete": [[0, 2], [1, 0]],
    "multi_binary": [[0, 1], [1, 0]],
    "box": [[-1.0, 0.5], [1.0, -0.5]],
}
OBSERVATION_SPACES = {
    "vector": spaces.Box(-np.inf, np.inf, (2,)),
    "discrete": spaces.Discrete(2, start=5),
    "image": spaces.Box(0, 255, (12, 12, 1), np.uint8),
    "dict": spaces.Dict(picture=spaces.Box(0, 255, (12, 12, 1), np.uint8), clock=spaces.Box(0.0, 10.0, (1,))),
}


class Matching(gymnasium.Env):
    """Shows one of two cues, and pays up to 1 for the action that goes with it. An episode has ten cues."""

    def __init__(self, observations="vector", actions="discrete"):
        self.kinds = observations, actions
        self.observation_space, self.action_space = OBSERVATION_SPACES[observations], ACTION_SPACES[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._next_cue(), {}

    def right_action(self):
        return np.array(RIGHT_ACTIONS[self.kinds[1]][self.cue], self.action_space.dtype)

    def step(self, action):
        assert action in self.action_space
        distance = np.abs(action - self.right_action()).mean()
        reward = 1 - distance if self.kinds[1] == "box" else distance == 0
        self.time += 1
        return self._next_cue(), float(reward), False, self.time == 10, {}

    def _next_cue(self):
        self.cue = int(self.np_random.integers(2))
        picture = self.np_random.integers(0, 60, (12, 12, 1), dtype=np.uint8)
        picture[:, 6 * self.cue : 6 * self.cue + 6] += 180
        return {
            "vector": np.array([100 + self.cue, self.np_random.normal()], np.float32),  # needs standardising
            "discrete": 5 + self.cue,
            "image": picture,
            "dict": {"picture": picture, "clock": np.array([self.time], np.float32)},
        }[self.kinds[0]]


class Counting(gymnasium.Env):
    """Observes its own step count and pays 1 a step. It ends after `length` steps, by itself or by a time limit."""

    observation_space = spaces.Box(0.0, 100.0, (1,))
    action_space = spaces.Box(-0.1, 0.1, (1,))

    def __init__(self, length=3, terminates=False):
        self.length, self.terminates = length, terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        is_over = self.time == self.length
        return np.full(1, self.time, np.float32), 1.0, is_over and self.terminates, is_over and not self.terminates, {}


class Faulty(Matching):
    """Misbehaves on the last rank, after 40 steps."""

    def __init__(self, fault):
        super().__init__()
        self.fault, self.steps = fault, 0

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.steps += 1
        if self.steps > 40 and int(os.environ.get("PMI_RANK", 0)) == int(os.environ.get("PMI_SIZE", 1)) - 1:
            if self.fault == "Raises":
                raise ZeroDivisionError("the simulator broke")
            if self.fault == "Stalls":
                time.sleep(600)
            observation = observation * np.nan if self.fault == "NanObservation" else observation
            reward = {"NanReward": np.nan, "HugeReward": 1e30}.get(self.fault, reward)
        return observation, reward, *rest


class Forgetful(Matching):
    """Ignores its seed, so no checkpoint can restore it."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=int.from_bytes(os.urandom(4)))


class Recalling(gymnasium.Env):
    """Shows a cue once, and pays 1 for naming it three steps later."""

    observation_space = spaces.Box(-1.0, 1.0, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.cue = 0, int(self.np_random.integers(2))
        return np.float32([2 * self.cue - 1, 0]), {}

    def step(self, action):
        self.time += 1
        is_over = self.time == 4
        return np.float32([0, self.time == 3]), float(is_over and action == self.cue), is_over, False, {}


class Levers(Matching):
    """Pays up to 1 for pulling the lever that the cue names. The other one does nothing."""

    def __init__(self):
        super().__init__(actions="box")

    def step(self, action):
        reward = min(float(action[self.cue]), 1.0)
        self.time += 1
        return self._next_cue(), reward, False, self.time == 10, {}


class Corridor(gymnasium.Env):
    """One step to the left ends it with 0.1. Three or four steps to the right end it with 1."""

    observation_space = spaces.Box(-1.0, 4.0, (1,))
    SMALL, LARGE = 0.1, 1.0

    def __init__(self, actions="discrete"):
        self.action_space = spaces.Discrete(2) if actions == "discrete" else spaces.Box(-1.0, 1.0, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.place = 0, 0.25
        return np.float32([self.place]), {}

    def step(self, action):
        self.place += float(np.clip(np.sum(action), -1, 1) if np.ndim(action) else 2 * action - 1)
        self.time += 1
        reward = self.SMALL * (self.place < 0) + self.LARGE * (self.place > 3)
        return np.float32([self.place]).clip(-1, 4), reward, reward > 0, not reward and self.time == 20, {}


class Flipping(gymnasium.Env):
    """Each action flips one of 12 bits, or none. A step costs 1 unless the bits equal the goal's, as 1 in 4,096 do."""

    observation_space = spaces.Dict({key: spaces.MultiBinary(12) for key in ("achieved_goal", "desired_goal")})
    action_space = spaces.Discrete(13)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, (self.state, self.goal) = 0, self.draw()
        return self.observe(), {}

    def draw(self):
        return self.np_random.integers(2, size=(2, 12), dtype=np.int8)

    def move(self, action):
        self.state = self.state ^ (np.arange(12) == action)

    def step(self, action):
        self.move(action)
        self.time += 1
        reward = float(self.compute_reward(self.state, self.goal, {}))
        return self.observe(), reward, False, self.time == 12, {"is_success": reward == 0}

    def observe(self):
        return {"achieved_goal": self.state, "desired_goal": self.goal}

    def compute_reward(self, achieved, desired, info):
        return -float((achieved != desired).any())  # for one pair only, as many environments do it


class Reaching(Flipping):
    """A point in six dimensions, which random moves almost never bring near its goal."""

    observation_space = spaces.Dict({key: spaces.Box(-1.0, 1.0, (6,)) for key in ("achieved_goal", "desired_goal")})
    action_space = spaces.Box(-1.0, 1.0, (6,))

    def draw(self):
        return self.np_random.uniform(-0.8, 0.8, (2, 6)).astype(np.float32)

    def move(self, action):
        self.state = np.clip(self.state + 0.2 * action, -1, 1)

    def compute_reward(self, achieved, desired, info):
        return -(np.linalg.norm(achieved - desired, axis=-1) > 0.3).astype(float)


gymnasium.register("Matching-v0", Matching)
gymnasium.register("MatchingBox-v0", Matching, kwargs={"actions": "box"})
gymnasium.register("Forgetful-v0", Forgetful)
for name in ("Raises", "Stalls", "NanObservation", "NanReward", "HugeReward"):
    gymnasium.register(f"{name}-v0", Faulty, kwargs={"fault": name})


def write_expert(path, env, episodes=10):
    """Perfect demonstrations of a `Matching` task."""
    from tfrl.core.data import Trajectory
    from tfrl.envs import pack_observation
    from tfrl.rewards.demonstrations import write_demonstrations

    trajectories = []
    for episode in range(episodes):
        steps, observation = [], env.reset(seed=episode)[0]
        for _ in range(10):
            steps.append((pack_observation(env.observation_space, observation), env.right_action(), 1.0))
            observation = env.step(env.right_action())[0]
        trajectories.append(Trajectory(*map(np.array, zip(*steps, strict=True))))
    write_demonstrations(path, trajectories)
    return path


class Pushing(gymnasium.Env):
    """A red square that the actions move from side to side, and a green one that moves just so, but by itself."""

    observation_space = spaces.Box(0, 255, (8, 24, 3), np.uint8)
    RED, GREEN = (250, 0, 0), (0, 250, 0)

    def __init__(self, actions="box", control="force"):
        self.action_space = spaces.Box(-1.0, 1.0, (1,)) if actions == "box" else spaces.Discrete(3, start=-1)
        self.control = control

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.places, self.speeds = 0, np.full(2, 11.0), np.zeros(2)
        return self.draw(*self.places), {}

    def step(self, action):
        pushes = np.array([np.ravel(action)[0], self.np_random.uniform(-1, 1)])
        if self.control == "none":
            pushes[0] = self.np_random.uniform(-1, 1)
        self.speeds = pushes if self.control == "velocity" else 0.9 * self.speeds + 0.3 * pushes
        self.places = np.clip(self.places + self.speeds, 0, 22)
        self.time += 1
        return self.draw(*self.places), 0.0, False, self.time == 25, {}

    @classmethod
    def draw(cls, red, green):
        picture = np.zeros((8, 24, 3), np.uint8)
        picture[1:3, round(red) : round(red) + 2] = cls.RED
        picture[5:7, round(green) : round(green) + 2] = cls.GREEN
        return picture
