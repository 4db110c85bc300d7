"""Gradient steps towards targets that come from a lagging copy of the networks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfrl.config.settings.off_policy import QSettings, TargetSettings
from tfrl.core.data import Metrics, State, Transitions
from tfrl.nets.observations import Reader
from tfrl.nets.weights import Networks
from tfrl.ops.schedules import crossed, scheduled
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective, Terms
from tfrl.optim.optimizer import Optimizer
from tfrl.optim.rmsprop import CentredRMSprop
from tfrl.policies.policy import Policy
from tfrl.runtime.backend import keras, tf
from tfrl.runtime.graphs import Compiled
from tfrl.world import World


class Bootstrapper:
    """Holds the optimiser and the target networks, which start as copies of the policy's networks of the same roles.

    Among the terms, "td_error" is each sample's priority. `extras` are further variables to train.
    """

    def __init__(
        self,
        name: str,
        terms: Callable[..., Terms],
        policy: Policy,
        targets: Mapping[str, Networks],
        settings: TargetSettings,
        world: World,
        *,
        extras: tuple[keras.Variable, ...] = (),
        any_batch: bool = False,
    ) -> None:
        self._targets, self._extras, self._settings, self._world = targets, extras, settings, world
        self._pairs: list[tuple[keras.Variable, keras.Variable]] = []
        for role, target in targets.items():
            target.load_state(policy.networks[role].state())
            self._pairs += zip(target.variables, policy.networks[role].variables, strict=True)
        self._auxiliary = policy.auxiliary
        if policy.auxiliary:
            # The learner's images are shifted and augmented ones are not, so a loss that compares them reads its own.
            self._shared = {} if policy.auxiliary.read("augmented_inputs") else {"inputs": 0, "next_inputs": 4}
            terms = policy.auxiliary.added_to(terms, **self._shared)
        xla = policy.prefers_xla and not any_batch
        self.objective = Objective(name, terms, [*policy.variables, *extras], world, xla=xla, any_batch=any_batch)
        self._optimizer = _make_optimizer(self.objective, settings)
        self._sums_and_errors = Compiled(self._sums_and_errors_graph, xla=xla)
        self._fused = Compiled(self._step_in_graph, xla=True)
        self._move_targets = Compiled(self._move_targets_graph, xla=True)
        self.position = self._optimizer.position

    @property
    def steps(self) -> int:
        return self._optimizer.steps

    def step(
        self,
        inputs: tuple[Any, ...],
        fraction_done: float,
        replayed: tuple[Transitions, np.random.Generator] | None = None,
    ) -> tuple[Metrics, np.ndarray]:
        """Takes none if no rank has a sample. With auxiliary losses, `inputs` start as the `transition_inputs`."""
        is_empty = not len(inputs[-1])
        if self._auxiliary and replayed:
            steps = self._auxiliary.maker.of_replay(*replayed)
            inputs = *inputs, self._auxiliary.arguments(lambda _: steps, without=tuple(self._shared))
        if not self.objective.can_fuse or is_empty:
            sums, errors = self._sums_and_errors(*inputs)
            return self.apply(self._world.sum(sums), fraction_done), errors
        optimizer, step_size = self._optimizer, self._step_size(fraction_done)
        optimizer.steps += 1
        tau = self._tau_after(self.steps - 1)
        sums, errors = self._fused(inputs, np.array([optimizer.corrected(step_size, self.steps), tau], np.float32))
        metrics, norm = self.objective.checked(sums)
        return metrics | {"gradient_norm": norm, "lr": step_size}, errors

    def apply(self, sums: np.ndarray, fraction_done: float) -> Metrics:
        if not sums[-1]:
            return {}
        metrics = self._optimizer.apply(sums, self._step_size(fraction_done))
        self._catch_up(self.steps - 1)
        return metrics | {"lr": self._step_size(fraction_done)}

    def adopt(self, position: tuple[int, np.ndarray]) -> None:
        before = self.steps
        self._optimizer.adopt(position)
        self._catch_up(before)

    def _step_size(self, fraction_done: float) -> float:
        return scheduled(self._settings.lr, self._settings.lr_schedule, fraction_done)

    def _tau_after(self, steps_before: int) -> float:
        return self._settings.tau * crossed(steps_before, self.steps, self._settings.target_period)

    def _catch_up(self, steps_before: int) -> None:
        if tau := self._tau_after(steps_before):
            self._move_targets(np.float32(tau))

    def _sums_and_errors_graph(self, *inputs: Any) -> tuple[tf.Tensor, tf.Tensor]:
        sums, terms = self.objective.sums_and_terms(*inputs)
        return sums, terms["td_error"]

    def _move_targets_graph(self, tau: tf.Tensor) -> None:
        for target, trained in self._pairs:
            target.assign((1 - tau) * target + tau * trained)

    def _step_in_graph(self, inputs: tuple[Any, ...], sizes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A small network's whole step in one call into TensorFlow, which costs more than its arithmetic."""
        sums, errors = self._sums_and_errors_graph(*inputs)
        self._optimizer.apply_in_graph(sums, sizes[0])
        self._move_targets_graph(sizes[1])
        return sums, errors

    def state(self) -> State:
        return {
            "optimizer": self._optimizer.state(),
            "targets": {role: target.state() for role, target in self._targets.items()},
            "extras": [np.asarray(variable.numpy()) for variable in self._extras],
        }

    def load_state(self, state: State) -> None:
        self._optimizer.load_state(state["optimizer"])
        for role, target in self._targets.items():
            target.load_state(state["targets"][role])
        for variable, value in zip(self._extras, state["extras"], strict=True):
            variable.assign(value)


class Bootstrapped:
    """What a learner hands on to its `Bootstrapper`."""

    bootstrapper: Bootstrapper

    @property
    def steps(self) -> int:
        return self.bootstrapper.steps

    def position(self) -> Any:
        return self.bootstrapper.position()

    def adopt(self, position: Any) -> None:
        self.bootstrapper.adopt(position)

    def state(self) -> State:
        return self.bootstrapper.state()

    def load_state(self, state: State) -> None:
        self.bootstrapper.load_state(state)


def _make_optimizer(objective: Objective, settings: TargetSettings) -> Optimizer:
    if isinstance(settings, QSettings) and settings.optimizer == "rmsprop":
        return CentredRMSprop(objective, decay=0.95, epsilon=1.5e-7, max_norm=settings.max_grad_norm)
    return Adam(objective, max_norm=settings.max_grad_norm)


def transition_inputs(
    reader: Reader, steps: Transitions, shift: int = 0, random: np.random.Generator | None = None
) -> tuple[Any, ...]:
    """Observations, actions, returns, discounts and next observations. Each image moves by up to `shift` pixels."""

    def read(observations: np.ndarray) -> tuple[np.ndarray, ...]:
        if not (shift and random and reader.has_images):
            return reader.arrays(observations)
        shifts = random.integers(-shift, shift + 1, (len(observations), 2))
        return reader.take(observations, np.arange(len(observations)), shifts)

    return read(steps.observations), steps.actions, steps.returns, steps.discounts, read(steps.next_observations)
