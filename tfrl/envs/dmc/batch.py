"""Many simulations of one task in one process, rendered together."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.data import PhysicsState, State, Step
from tfrl.core.errors import InputError, RunError
from tfrl.core.randomness import stream
from tfrl.envs.backgrounds import make_background
from tfrl.envs.batch import EpisodeSeeds
from tfrl.envs.delay import ActionDelay
from tfrl.envs.dmc.grid import StateGrid
from tfrl.envs.dmc.ids import own_task, split_id
from tfrl.envs.dmc.randomization import Randomizer
from tfrl.envs.dmc.rewards import find_formula
from tfrl.envs.dmc.sensors import Sensors
from tfrl.envs.dmc.simulation import load_simulations
from tfrl.envs.dmc.stepping import Stepper
from tfrl.envs.dmc.view import View
from tfrl.envs.frames import describe_observation, push_frame, start_stack
from tfrl.envs.spaces import observation_dtype
from tfrl.ops.stacks import push_frames

_GOLDEN_RATIO = (1 + 5**0.5) / 2  # whose multiples spread evenly over [0, 1), however many there are


class DmcBatch:
    """An `EnvBatch`. Its `step` is `advance`, then `restart`; Gymnasium's interfaces call the two apart."""

    def __init__(
        self,
        settings: EnvSettings,
        indices: Sequence[int],
        seed: int,
        evaluation: bool = False,
        staggered: bool = False,
    ) -> None:
        domain, name = split_id(settings.env)
        self._settings, self._indices, self._evaluation = settings, list(indices), evaluation
        self._pixels = settings.obs == "pixels"
        if self._pixels and not settings.image_size:
            raise InputError(f"image_size must be a number for {settings.env}")
        self.num_envs = len(indices)
        model_seed = int(stream(seed, "model").integers(2**31))
        own = None if domain else settings.of_plugin(own_task(name))
        own_models = settings.changes_colors or bool(settings.randomize)
        self.simulations = load_simulations(
            domain, name, self.num_envs, model_seed, own_models=own_models, task_settings=own
        )
        self._stepper = Stepper(self.simulations, find_formula(domain, name))
        background = make_background(settings, evaluation) if self._pixels else None
        first, physics = self.simulations[0], [each.physics for each in self.simulations]
        self.view = View(settings, domain, physics, background)
        self._randomizer = Randomizer(first.physics.model.ptr, settings.randomize)
        self._delays = [ActionDelay(settings.action_delay) for _ in indices]

        self.grid = StateGrid(first.physics.model)
        self.action_space: gymnasium.Space = gymnasium.spaces.Box(-1, 1, (first.physics.model.nu,), np.float32)
        if self._pixels:
            self.sensors = Sensors(settings, self.view, physics)
            space = self.sensors.space()
        else:
            if not domain:  # the task may observe what it draws for an episode
                first.reset(model_seed)
            space = gymnasium.spaces.Box(-np.inf, np.inf, first.observe().shape, np.float32)
        self.observation_space: gymnasium.Space = space
        title = f"dmc/{domain}-{name}" if domain else name
        self.description = f"{title}: {describe_observation(settings, space)}"
        if self._pixels:
            self.description += f", {self.view.describe()}"
        self.files = self.view.background.files if self.view.background else []
        self.exact = True
        self.model_bytes = 2 * int(first.physics.model.nbuffer), 0  # the first model, and what the others share

        # Callers own the arrays that they get, and may write to them; this one is never handed out.
        self._observations = np.zeros((self.num_envs, *(space.shape or ())), observation_dtype(space))
        self._step_limit = min((settings.max_episode_steps or math.inf) * settings.frame_skip, first.step_limit)
        self._is_staggered = staggered and math.isfinite(self._step_limit)
        self._limits = np.full(self.num_envs, self._step_limit, float)  # in control steps, of the episodes under way
        self.seeds = [EpisodeSeeds(seed, index, evaluation) for index in indices]

    def reseed(self, index: int, seed: int) -> None:
        self.seeds[index] = EpisodeSeeds(seed, self._indices[index], self._evaluation)

    def observations(self) -> np.ndarray:
        return self._observations.copy()

    def reset(self) -> np.ndarray:
        """Staggering abandons each first episode at a point of its own, so that all phases are seen at any time."""
        observations = self.restart(range(self.num_envs))
        if self._is_staggered:
            skip, phases = self._settings.frame_skip, np.array(self._indices) * _GOLDEN_RATIO % 1
            self._limits -= skip * np.floor(phases * (self._step_limit // skip))
        return observations

    def restart(self, indices: Sequence[int]) -> np.ndarray:
        """Starts new episodes in some environments and returns the observations of all."""
        for index in indices:
            seed = self.seeds[index].next()
            self._reset(index, seed)
            self._limits[index] = self._step_limit
            self.view.start_episode(index, seed, steps_taken=0)
        return self._first_observations(indices)

    def place(self, poses: np.ndarray, scenes: Sequence[int], looks: Sequence[int]) -> np.ndarray:
        """Starts every episode in a given pose, with one seed for the task and another for what distracts."""
        for index, (seeds, simulation) in enumerate(zip(self.seeds, self.simulations, strict=True)):
            seeds.current = scenes[index]
            self._reset(index, scenes[index])
            simulation.set_pose(poses[index])
            self.view.start_episode(index, looks[index], steps_taken=0)
        return self._first_observations(range(self.num_envs))

    def _reset(self, index: int, seed: int) -> None:
        self._prepare(index, seed)
        self.simulations[index].reset(seed)

    def _prepare(self, index: int, seed: int, pending: Any = ()) -> None:
        """What comes before the task starts an episode."""
        self.view.restore_colors(index)
        self._randomizer.apply(self.simulations[index].physics.model.ptr, seed)
        self._delays[index].restart(pending)

    def _first_observations(self, indices: Sequence[int]) -> np.ndarray:
        if len(indices):
            seen = self._sense(indices)
            self._observations[indices] = start_stack(seen, self._settings.frame_stack) if self._pixels else seen
        return self.observations()

    def advance(self, actions: np.ndarray, indices: Sequence[int]) -> Step:
        """Steps some environments and resets none. Actions and results have a row for every environment."""
        controls = self.simulations[0].controls(self._checked(actions))
        for index in indices if self._settings.action_delay else ():
            controls[index] = self._delays[index].exchange(controls[index])
        reward, frames = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        if len(indices):
            moving = np.asarray(indices)
            left = self._limits[moving] - [self.simulations[index].control_steps for index in indices]
            repeats = np.clip(np.ceil(left), 1, self._settings.frame_skip).astype(np.int64)
            reward[moving], frames[moving], terminated[moving], is_cut = self._stepper.advance(
                moving, controls[moving], repeats
            )
            truncated[moving] = is_cut | (~terminated[moving] & (frames[moving] >= left))
        for index in indices:
            self.view.advance(index)
        if self._pixels and not self.sensors.is_dict and len(indices) == self.num_envs:
            push_frames(self._observations, self._sense(indices))
        elif len(indices):
            seen = self._sense(indices)
            self._observations[indices] = push_frame(self._observations[indices], seen) if self._pixels else seen
        poses = self._stepper.poses()
        physics_state = PhysicsState(poses, self.grid.cells(poses))
        return Step(self.observations(), reward, terminated, truncated, frames, physics_state=physics_state)

    def step(self, actions: np.ndarray) -> Step:
        privileged = {} if self._evaluation else {name: self._privileged(name) for name in self._settings.privileged}
        step = self.advance(actions, range(self.num_envs))
        step.privileged.update(privileged)
        ended = np.flatnonzero(step.ended).tolist()
        if not ended:
            return step
        last_observations = {index: step.observation[index, ...].copy() for index in ended}
        step.episode_metrics.update({index: info for index in ended if (info := self.simulations[index].info())})
        abandoned = np.flatnonzero(step.truncated & (self._limits < self._step_limit)).tolist()
        return dataclasses.replace(
            step, observation=self.restart(ended), last_observations=last_observations, abandoned=abandoned
        )

    def picture(self, index: int, size: int) -> np.ndarray:
        self._require_reset()
        return self.view.picture(index, size)

    def state(self) -> list[State | None]:
        return [None if seeds.current is None else self._state_of(index) for index, seeds in enumerate(self.seeds)]

    def _state_of(self, index: int) -> State:
        limit, pending = float(self._limits[index]), self._delays[index].pending
        return {
            "seeds": self.seeds[index].state(),
            "simulation": self.simulations[index].state(),
            "observation": self._observations[index, ...].copy(),
            **({"pending": np.array(pending)} if pending else {}),
        } | ({"limit": limit} if limit < self._step_limit else {})

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        for index, (simulation, state) in enumerate(zip(self.simulations, states, strict=True)):
            if state is not None:
                seed = self.seeds[index].load_state(state["seeds"])
                self._prepare(index, seed, state.get("pending", ()))
                simulation.load_state(state["simulation"], seed)
                self.view.start_episode(index, seed, simulation.control_steps // self._settings.frame_skip)
                self._observations[index] = state["observation"]
                self._limits[index] = state.get("limit", self._step_limit)
        lost = [index for index, state in enumerate(states) if state is None]
        self.exact = not lost and self.simulations[0].is_restorable
        return self.restart(lost)

    def close(self) -> None:
        self.view.close()

    def true_masks(self, camera: int = 0) -> np.ndarray:
        """Where the newest frames show a shape, bool [N, H, W]."""
        return self.view.mask(range(self.num_envs), camera)

    def describe_robot(self) -> dict[str, Any]:
        """Its sensors, and how its controls follow from an action: `scale` · action + `offset`."""
        first = self.simulations[0]
        low, middle, high = (first.controls(np.float64(end)) for end in (-1, 0, 1))
        names = [first.physics.model.actuator(index).name for index in range(len(low))]
        return self.sensors.describe() | {
            "control_hz": 1 / (first.control_timestep * self._settings.frame_skip),
            "action": {"actuators": names, "low": low.tolist(), "high": high.tolist()},
            "scale": (high - middle).tolist(),
            "offset": middle.tolist(),
        }

    def _privileged(self, name: str) -> np.ndarray:
        if name == "masks":
            return self.true_masks()
        return np.array([simulation.observe() for simulation in self.simulations])

    def _sense(self, indices: Sequence[int]) -> np.ndarray:
        """The newest frames, or the state vectors."""
        if not self._pixels:
            return np.array([self.simulations[index].observe() for index in indices])
        return self.sensors.read(indices)

    def _checked(self, actions: np.ndarray) -> np.ndarray:
        self._require_reset()
        actions, shape = np.asarray(actions, np.float64), (self.num_envs, *(self.action_space.shape or ()))
        if actions.shape != shape:
            raise InputError(f"expected {shape[0]} actions of shape {shape[1:]}, not an array of {actions.shape}")
        if not np.isfinite(actions).all():
            raise RunError("an action is not finite")
        return actions

    def _require_reset(self) -> None:
        if self.seeds[0].current is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
