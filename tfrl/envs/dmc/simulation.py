"""One simulation of a task: its episodes' starts, its observations and its saved state."""

import copy
import math
from typing import Any

import numpy as np

from tfrl.core.attributes import Attributes
from tfrl.core.data import Metrics, State
from tfrl.core.errors import InputError, RunError
from tfrl.envs.dmc.ids import FIXED_MODELS, own_task
from tfrl.envs.dmc.sharing import copies_sharing_assets
from tfrl.envs.dmc.task import MjcfTask, checked_info, load_task
from tfrl.render import load_suite

suite = load_suite()  # chooses the GL back end, so it has to precede MuJoCo's import

import mujoco  # noqa: E402

_WHOLE_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
_BEYOND_THAT_STATE = int(mujoco.mjtEnableBit.mjENBL_SLEEP) | int(mujoco.mjtEnableBit.mjENBL_IPC)


def load_simulations(
    domain: str, name: str, count: int, model_seed: int, *, own_models: bool, task_settings: Any = None
) -> list["Simulation"]:
    """Simulations of one task; without a domain, the user's. Only lqr, whose springs are random, reads `model_seed`."""
    if domain:
        template = suite.load(domain, name, task_kwargs={"random": model_seed})
    else:
        template = load_task(own_task(name), name, model_seed, task_settings)
    if domain in FIXED_MODELS and not own_models:
        copies = [template.physics.copy(share_model=True) for _ in range(count - 1)]
    else:
        copies = copies_sharing_assets(template.physics, count - 1)
    mujoco.set_mjcb_time(None)  # every new MjData turns on a profiler, whose clock takes a sixth of a step
    return [Simulation(template, physics) for physics in [template.physics, *copies]]


def _read_ending(ending: np.ndarray) -> tuple[bool, bool]:
    """A truth value or dm_control's discount. Named indexing gives either as an array of one entry."""
    if ending.size != 1 or ending.item() not in (0, 1):
        raise InputError(f"get_termination must return None, True, False, or a discount of 0 or 1, not {ending}")
    if ending.dtype == bool:
        return bool(ending.item()), False
    return ending.item() == 0, ending.item() == 1


class Simulation:
    def __init__(self, template: Any, physics: Any) -> None:
        self.physics = physics
        self.control_timestep: float = template.control_timestep()
        self.control_steps = 0
        self._task = copy.deepcopy(template.task)
        self.is_own = isinstance(self._task, MjcfTask)  # the suite's draw nothing and have no hooks between resets
        self._attributes = Attributes(self._task, without=["_random"])
        self._before_episode: State = {}  # the attributes, from which `initialize_episode` started
        self.is_restorable = not physics.model.opt.enableflags & _BEYOND_THAT_STATE
        self.step_limit: float = template._step_limit
        self.substeps = round(self.control_timestep / physics.timestep())
        model = physics.model
        low, high = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, [-1, 1]).T
        self._control_center, self._control_reach = (high + low) / 2, (high - low) / 2

    def controls(self, actions: np.ndarray | np.floating) -> np.ndarray:
        """Stretches actions in [-1, 1] over the actuators' ranges."""
        return self._control_center + self._control_reach * actions

    def reset(self, seed: int) -> None:
        """Starts the episode that dm_control starts first when its task's `random` is `seed`."""
        self._task.random.seed(seed)
        self._before_episode = self._attributes.state()["saved"] if self.is_own else {}
        with self.physics.reset_context():
            self._task.initialize_episode(self.physics)
        self.physics.data.warning.number[:] = 0  # some tasks try and reject impossible poses
        self.control_steps = 0

    def prepare(self, controls: np.ndarray) -> np.ndarray:
        """The controls for the next control step, which the user's task may change."""
        if not self.is_own:
            return controls
        self._task.before_step(controls.copy(), self.physics)
        return self.physics.data.ctrl

    def judge(self) -> tuple[float, bool, bool]:
        """The task's own reward for the present state, and whether it terminates or is truncated there."""
        if self.is_own:
            self._task.after_step(self.physics)
        reward = self._task.get_reward(self.physics)
        if not math.isfinite(reward):
            raise RunError(f"the task's reward is {reward}")
        ending = self._task.get_termination(self.physics) if self.control_steps < self.step_limit else None
        return reward, *((False, False) if ending is None else _read_ending(np.asarray(ending)))

    def info(self) -> Metrics:
        """What the user's task says of the present state."""
        return checked_info(self._task.get_info(self.physics)) if self.is_own else {}

    def observe(self) -> np.ndarray:
        """The task's state observation, its parts joined in dm_control's order."""
        return np.concatenate(list(self._task.get_observation(self.physics).values()), axis=None, dtype=np.float32)

    def set_pose(self, pose: np.ndarray) -> None:
        data = self.physics.data
        data.qpos[:], data.qvel[:] = np.split(pose, [len(data.qpos)])
        self._refresh()

    def state(self) -> State:
        state = {"physics": self.physics.get_state(_WHOLE_STATE), "control_steps": self.control_steps}
        if self.is_own:
            state["random"] = self._task.random.get_state(legacy=False)
            state |= {"attributes": self._attributes.state(), "before_episode": self._before_episode}
        return state

    def load_state(self, state: State, seed: int) -> None:
        """Starts the saved episode again by its seed, which repeats its changes to the model, and then moves on."""
        self._attributes.load_state({"saved": state.get("before_episode", {})})
        self.reset(seed)
        self.physics.set_state(state["physics"], _WHOLE_STATE)
        self._refresh()
        self.control_steps = int(state["control_steps"])
        if self.is_own:
            self._task.random.set_state(state["random"])
            self._attributes.load_state(state.get("attributes", {"saved": {}}))

    def _refresh(self) -> None:
        mujoco.mj_step1(self.physics.model.ptr, self.physics.data.ptr)
