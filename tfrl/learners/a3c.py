"""Asynchronous advantage actor-critic (Mnih et al. 2016)."""

import numpy as np

from tfrl.config.settings.algorithms import A3CSettings
from tfrl.core.data import Batch, Metrics, State
from tfrl.learners.advantage_loss import AdvantageLoss
from tfrl.ops.schedules import scheduled
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective
from tfrl.policies.actor_critic import ActorCritic
from tfrl.world import World


class A3C:
    def __init__(self, policy: ActorCritic, settings: A3CSettings, world: World) -> None:
        self._settings, self._loss = settings, AdvantageLoss(policy, settings.vf_coeff)
        terms = policy.per_sample(self._loss.terms)
        objective = Objective("A3C", terms, policy.variables, world, xla=policy.prefers_xla)
        self._adam = Adam(objective, epsilon=1e-5, max_norm=settings.max_grad_norm)
        self.position, self.adopt = self._adam.position, self._adam.adopt

    @property
    def steps(self) -> int:
        return self._adam.steps

    @property
    def entropy_weight(self) -> float:
        settings = self._settings
        return max(settings.ent_coeff * settings.ent_decay**self.steps, min(settings.ent_floor, settings.ent_coeff))

    def gradient(self, batch: Batch) -> np.ndarray:
        return self._adam.objective.sums(*self._loss.inputs(batch, self.entropy_weight))

    def apply(self, gradient: np.ndarray, fraction_done: float) -> Metrics:
        step_size = scheduled(self._settings.lr, self._settings.lr_schedule, fraction_done)
        return self._adam.apply(gradient, step_size) | {"lr": step_size, "entropy_weight": self.entropy_weight}

    def state(self) -> State:
        return {"adam": self._adam.state()}

    def load_state(self, state: State) -> None:
        self._adam.load_state(state["adam"])
