"""Actor-critic using Kronecker-factored trust regions (Wu et al. 2017)."""

from collections.abc import Callable, Sequence

import numpy as np

from tfrl.config.settings.algorithms import ACKTRSettings
from tfrl.core.data import Batch, Metrics, State, flat
from tfrl.nets.weights import Networks
from tfrl.ops import losses
from tfrl.optim.curvature import SIGNS, Curvature
from tfrl.optim.kfac import KFAC
from tfrl.optim.objective import Objective, Terms
from tfrl.policies.actor_critic import ActorCritic
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled
from tfrl.world import World

STEP_FACTOR = 1.5
STEP_RANGE = (1e-8, 1.0)
LARGEST_MOVE_IN_KLS = 5.0  # how far one batch may push the policy, as a multiple of `max_kl`
LARGEST_VALUE_MOVE = 0.3


def adapted(step_size: float, kl: float, target: float) -> float:
    factor = 1 / STEP_FACTOR if kl > 2 * target else STEP_FACTOR if kl < target / 2 else 1.0
    return min(max(step_size * factor, STEP_RANGE[0]), STEP_RANGE[1])


class ACKTR:
    def __init__(self, policy: ActorCritic, settings: ACKTRSettings, world: World) -> None:
        self._policy, self._settings, self._step_size = policy, settings, settings.kfac_stepsize
        xla = policy.prefers_xla

        def kfac(
            networks: Networks, terms: Callable[..., Terms], likelihood: Callable[..., tf.Tensor], **rules: float
        ) -> KFAC:
            objective = Objective("ACKTR", terms, networks.variables, world, xla=xla)
            curvature = Curvature(objective.parameters, networks.sublayers, likelihood, world, xla=xla)
            return KFAC(objective, curvature, momentum=settings.kfac_momentum, period=settings.kfac_period, **rules)

        self.actor = kfac(
            policy.actor,
            self.terms,
            self._action_likelihood,
            damping=settings.kfac_damping,
            decay=settings.kfac_decay,
            largest_move=LARGEST_MOVE_IN_KLS * settings.max_kl,
        )
        self.critic = kfac(
            policy.critic,
            self._value_terms,
            self._value_likelihood,
            damping=settings.vf_damping,
            decay=settings.kfac_decay**settings.vf_iters,  # it is measured once for all its steps
            largest_move=LARGEST_VALUE_MOVE,
        )
        self._parameters = Compiled(policy.parameters, xla=xla)

    def update(self, batch: Batch, fraction_done: float) -> Metrics:
        settings, segment = self._settings, batch.segment
        observations, actions = self._policy.read(segment)(np.arange(segment.size)), flat(segment.actions)
        shape = (segment.steps, SIGNS + batch.returns.shape[1])
        noise = flat(segment.key.per_env("fisher", lambda random: random.standard_normal(shape, np.float32)))
        signs = np.sign(noise[:, :SIGNS])

        self.actor.measure((observations, actions), signs)
        inputs = (observations, actions, self._parameters.joined(observations), batch.advantages)
        metrics = self.actor.step(*inputs, step_size=self._step_size) | {"step_size": self._step_size}
        metrics["kl"] = self.actor.objective.evaluate(*inputs)["kl"]
        self._step_size = adapted(self._step_size, metrics["kl"], settings.max_kl)

        self.critic.measure((observations, noise[:, SIGNS:]), signs)
        for _ in range(settings.vf_iters):
            fit = self.critic.step(observations, batch.returns, step_size=settings.vf_stepsize)
        return metrics | {"value_loss": fit["loss"]}

    def terms(
        self, observations: Sequence[tf.Tensor], actions: tf.Tensor, old_parameters: tf.Tensor, advantages: tf.Tensor
    ) -> Terms:
        head, parameters = self._policy.head, self._policy.parameters(observations)
        entropy = head.entropy(parameters)
        loss = -advantages * head.log_prob(parameters, actions) - self._settings.entcoeff * entropy
        return {"loss": loss, "kl": head.kl(old_parameters, parameters), "entropy": entropy}

    def _value_terms(self, observations: Sequence[tf.Tensor], returns: tf.Tensor) -> Terms:
        return {"loss": losses.value_loss(self._policy.values(observations), returns)}

    def _action_likelihood(self, observations: Sequence[tf.Tensor], actions: tf.Tensor) -> tf.Tensor:
        """The batch's own actions are samples from this very policy."""
        return self._policy.head.log_prob(self._policy.parameters(observations), actions)

    def _value_likelihood(self, observations: Sequence[tf.Tensor], noise: tf.Tensor) -> tf.Tensor:
        """A value is taken as the mean of a unit Gaussian, whose Fisher matrix is the Gauss-Newton matrix."""
        values = self._policy.values(observations)
        return -losses.value_loss(values, tf.stop_gradient(values + noise)) / 2

    def state(self) -> State:
        return {"step_size": self._step_size, "actor": self.actor.state(), "critic": self.critic.state()}

    def load_state(self, state: State) -> None:
        self._step_size = state["step_size"]
        self.actor.load_state(state["actor"])
        self.critic.load_state(state["critic"])
