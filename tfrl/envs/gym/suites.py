"""Meta-World and dm_control's manipulation tasks as Gymnasium environments. Each shows its `model` and its `data`."""

from typing import Any

import gymnasium
import numpy as np

from tfrl.render import load_suite

load_suite()  # chooses the GL back end, so it has to precede the suites' own imports


class Arm(gymnasium.Env):
    model: Any
    data: Any
    camera_name: str  # of the picture, unless the settings name another
    height = width = 480
    dt: float  # seconds in a step


class MetaWorld(Arm):
    """One task of Meta-World (Yu et al. 2019), with a new goal in each episode, which its state shows.

    As in that benchmark, an episode is a success if any of its steps was.
    """

    camera_name = "corner2"

    def __init__(self, task: str, **arguments: Any) -> None:
        from metaworld.env_dict import ALL_V3_ENVIRONMENTS

        self.task = own = ALL_V3_ENVIRONMENTS[task](**arguments)
        own._partially_observable = own._freeze_rand_vec = False
        own._set_task_called = own.seeded_rand_vec = True
        del own.sawyer_observation_space  # which was cached while the goal was hidden
        self.model, self.data, self.dt = own.model, own.data, own.dt
        self.observation_space, self.action_space = own.sawyer_observation_space, own.action_space
        self._has_succeeded = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.task.np_random, self._has_succeeded = self.np_random, False
        return self.task.reset()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.task.step(action)
        self._has_succeeded |= bool(info["success"])
        return observation, float(reward), terminated, truncated, info | {"is_success": self._has_succeeded}


class Jaco(Arm):
    """One of dm_control's manipulation tasks (Tassa et al. 2020). Its state is the features, joined.

    The model is compiled once, where dm_control compiles it for each episode to vary the studs of its bricks.
    """

    camera_name = "front_close"
    _TIME_LIMIT = 10.0  # seconds

    def __init__(self, task: str) -> None:
        from dm_control import composer, manipulation

        made = manipulation._registry.get_constructor(f"{task}_features")()
        self.task = composer.Environment(made, self._TIME_LIMIT, 0, recompile_mjcf_every_episode=False)
        first, actions = _joined(self.task.reset().observation), self.task.action_spec()
        self.model, self.data = self.task.physics.model.ptr, self.task.physics.data.ptr
        self.dt = self.task.control_timestep()
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, first.shape, np.float32)
        self.action_space = gymnasium.spaces.Box(np.float32(actions.minimum), np.float32(actions.maximum))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.task.random_state.seed(seed % 2**32)
        return _joined(self.task.reset().observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        moment = self.task.step(action)
        terminated = moment.last() and moment.discount == 0
        return _joined(moment.observation), float(moment.reward), terminated, moment.last() and not terminated, {}


def _joined(parts: dict[str, np.ndarray]) -> np.ndarray:
    return np.concatenate(list(parts.values()), axis=None, dtype=np.float32)


def task_names(kind: str) -> list[str]:
    if kind == "MetaWorld":
        from metaworld.env_dict import ALL_V3_ENVIRONMENTS

        return list(ALL_V3_ENVIRONMENTS)
    from dm_control import manipulation

    return [name.removesuffix("_features") for name in manipulation.get_environments_by_tag("features")]
