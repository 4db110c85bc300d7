"""One task of the suite, stepped as dm_control steps it but without the work that skipped frames do not need."""

import copy
from typing import Any

import numpy as np

from tfrl.core.data import State
from tfrl.core.errors import RunError
from tfrl.envs.dmc.ids import FIXED_MODELS
from tfrl.envs.dmc.rewards import reward_function
from tfrl.render import load_suite

suite = load_suite()  # chooses the GL back end, so it has to precede MuJoCo's import

import mujoco  # noqa: E402

_WHOLE_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


def load_simulations(domain: str, name: str, count: int, model_seed: int, *, own_models: bool) -> list["Simulation"]:
    """Simulations of one task. Only lqr, whose springs are random, reads `model_seed`."""
    template = suite.load(domain, name, task_kwargs={"random": model_seed})
    share_model = domain in FIXED_MODELS and not own_models
    copies = [template.physics.copy(share_model=share_model) for _ in range(count - 1)]
    mujoco.set_mjcb_time(None)  # every new MjData turns on a profiler, whose clock takes a sixth of a step
    return [Simulation(domain, name, template, physics) for physics in [template.physics, *copies]]


class Simulation:
    def __init__(self, domain: str, name: str, template: Any, physics: Any) -> None:
        self.physics = physics
        self.control_timestep: float = template.control_timestep()
        self.control_steps = 0
        self._task = copy.deepcopy(template.task)
        self._model, self._data = physics.model.ptr, physics.data.ptr
        self._reward = reward_function(domain, name, self._task, physics)
        self._step_limit: float = template._step_limit
        self._substeps = round(self.control_timestep / physics.timestep())
        self._runge_kutta = int(self._model.opt.integrator) == int(mujoco.mjtIntegrator.mjINT_RK4)
        self._warnings = self._data.warning.number
        low, high = np.where(self._model.actuator_ctrllimited[:, None], self._model.actuator_ctrlrange, [-1, 1]).T
        self._control_center, self._control_reach = (high + low) / 2, (high - low) / 2

    @property
    def out_of_time(self) -> bool:
        return self.control_steps >= self._step_limit

    def controls(self, actions: np.ndarray) -> np.ndarray:
        """Stretches actions in [-1, 1] over the actuators' ranges."""
        return self._control_center + self._control_reach * actions

    def reset(self, seed: int) -> None:
        """Starts the episode that dm_control starts first when its task's `random` is `seed`."""
        self._task.random.seed(seed)
        with self.physics.reset_context():
            self._task.initialize_episode(self.physics)
        self._warnings[:] = 0  # some tasks try and reject impossible poses
        self.control_steps = 0

    def advance(self, control: np.ndarray, repeats: int) -> tuple[float, int, bool]:
        """Holds a control. Returns the summed reward, the control steps taken, and whether the task terminated."""
        self._data.ctrl[:] = control
        reward, start, terminated = 0.0, self.control_steps, False
        for _ in range(repeats):
            self._integrate()
            reward += self._reward()
            self.control_steps += 1
            if self.control_steps >= self._step_limit:
                break
            if terminated := self._task.get_termination(self.physics) is not None:
                break
        if np.count_nonzero(self._warnings):
            names = ", ".join(mujoco.mjtWarning(int(kind)).name for kind in np.flatnonzero(self._warnings))
            raise RunError(f"the physics became invalid ({names})")
        return float(reward), self.control_steps - start, terminated

    def observe(self) -> np.ndarray:
        """The task's state observation, its parts joined in dm_control's order."""
        return np.concatenate(list(self._task.get_observation(self.physics).values()), axis=None, dtype=np.float32)

    def pose(self) -> np.ndarray:
        return np.concatenate([self._data.qpos, self._data.qvel])

    def set_pose(self, pose: np.ndarray) -> None:
        self._data.qpos[:], self._data.qvel[:] = np.split(pose, [self._model.nq])
        mujoco.mj_step1(self._model, self._data)

    def state(self) -> State:
        return {"physics": self.physics.get_state(_WHOLE_STATE), "control_steps": self.control_steps}

    def load_state(self, state: State) -> None:
        """Follows a `reset` with the saved episode's seed, which repeats that episode's changes to the model."""
        self.physics.set_state(state["physics"], _WHOLE_STATE)
        mujoco.mj_step1(self._model, self._data)
        self.control_steps = int(state["control_steps"])

    def _integrate(self) -> None:
        """One control step. It ends with the first half of the next, so that positions and sensors are current."""
        model, data = self._model, self._data
        if self._runge_kutta:  # which MuJoCo cannot do in halves
            mujoco.mj_step(model, data, self._substeps)
        else:
            mujoco.mj_step2(model, data)
            if self._substeps > 1:
                mujoco.mj_step(model, data, self._substeps - 1)
        mujoco.mj_step1(model, data)
