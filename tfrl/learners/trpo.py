"""Trust region policy optimisation (Schulman et al. 2015)."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfrl.config.settings.algorithms import TRPOSettings
from tfrl.core.data import Batch, Metrics, Segment, State, flat
from tfrl.nets.observations import Arrays
from tfrl.ops import losses
from tfrl.ops.minibatches import epochs
from tfrl.ops.trust_region import Product, backtrack, natural_step
from tfrl.optim.adam import Adam
from tfrl.optim.flat import FlatVariables
from tfrl.optim.objective import Objective, Terms
from tfrl.policies.actor_critic import ActorCritic, Read
from tfrl.policies.minibatch import Minibatch
from tfrl.runtime.backend import keras, tf
from tfrl.runtime.graphs import Compiled, Unbatched
from tfrl.world import World

KL_TOLERANCE = 1.5
VALUE_WEIGHT, CLONING_WEIGHT = 4.0, 4.0  # beside the auxiliary losses, on a shared torso
FISHER_STRIDE = 5  # Fisher products use every fifth sample


class TRPO:
    """Whatever else trains the actor's torso keeps the whole update within the trust region.

    The critic either has a torso of its own, or shares the actor's as in the auxiliary phase of phasic policy gradient
    (Cobbe et al. 2021). An encoder learns far sooner from values than from one natural step for each batch, so that
    step then moves only the last hidden layer and the head.
    """

    def __init__(self, policy: ActorCritic, settings: TRPOSettings, world: World) -> None:
        self._policy, self._settings, self._world = policy, settings, world
        xla, self._is_shared = policy.prefers_xla, policy.settings.shares_torso
        stepped = _top_variables(policy) if self._is_shared else policy.actor.variables
        self._surrogate = Objective("TRPO", self.terms, stepped, world, xla=xla)
        self._weights, self._actor_weights = self._surrogate.parameters, FlatVariables(policy.actor.variables)
        if self._is_shared:
            self._critic = Adam(Objective("TRPO value", self._shared_terms, policy.variables, world, xla=xla))
        else:
            self._critic = Adam(Objective("TRPO value", self._value_terms, policy.critic.variables, world, xla=xla))
        self._auxiliary: Adam | None = None
        if policy.auxiliary and not self._is_shared:
            variables = [*policy.actor.variables, *policy.auxiliary.networks.variables]
            self._auxiliary = Adam(Objective("TRPO auxiliary", self._auxiliary_terms, variables, world, xla=xla))
        self._parameters = Compiled(policy.parameters, xla=xla)
        self._fisher_sum = Compiled(self._summed_fisher_product, xla=xla)

    def update(self, batch: Batch, fraction_done: float) -> Metrics:
        segment, read = batch.segment, self._policy.read(batch.segment)
        observations = read(np.arange(segment.size))
        inputs = (observations, flat(segment.actions), self._parameters.joined(observations), batch.advantages)
        metrics = self._improve_policy(segment, inputs)
        if self._is_shared:
            return metrics | self._within_trust_region(lambda: self._fit_shared(batch, observations), inputs)
        if adam := self._auxiliary:
            metrics |= self._within_trust_region(lambda: self._descend(adam, segment, "auxiliary", 1), inputs)
        return metrics | self._fit_values(batch, read)

    def _improve_policy(self, segment: Segment, inputs: tuple[Any, ...]) -> Metrics:
        settings = self._settings
        gradient, before = self._surrogate.gradient(*inputs)
        step = natural_step(self.fisher_product(segment), -gradient, settings.max_kl, settings.cg_iters)

        start, trials = self._weights.read(), {0.0: before}

        def is_acceptable(fraction: float) -> bool:
            self._weights.write(start + fraction * step)
            trial = trials[fraction] = self._surrogate.evaluate(*inputs)
            is_finite = all(math.isfinite(value) for value in trial.values())
            return is_finite and trial["kl"] <= KL_TOLERANCE * settings.max_kl and trial["loss"] <= before["loss"]

        fraction = backtrack(is_acceptable) if step.any() else 0.0
        if fraction == 0:
            self._weights.write(start)
        after = trials[fraction]
        return {
            "improvement": before["loss"] - after["loss"],
            "kl": after["kl"],
            "entropy": after["entropy"],
            "step_fraction": fraction,
            "gradient_norm": float(np.linalg.norm(gradient)),
        }

    def _within_trust_region(self, fit: Callable[[], Metrics], inputs: tuple[Any, ...]) -> Metrics:
        """The actor keeps as much of what `fit` does to it as leaves the whole update within the trust region."""
        start, metrics = self._actor_weights.read(), fit()
        step, kls = self._actor_weights.read() - start, {}

        def is_acceptable(fraction: float) -> bool:
            self._actor_weights.write(start + fraction * step)
            kls[fraction] = self._surrogate.evaluate(*inputs)["kl"]
            return kls[fraction] <= KL_TOLERANCE * self._settings.max_kl

        if not (fraction := backtrack(is_acceptable)):
            is_acceptable(0.0)
        own = {name: value for name, value in metrics.items() if "/" in name or name == "value_loss"}
        return own | {"kl": kls[fraction], "auxiliary_fraction": fraction}

    def _fit_shared(self, batch: Batch, observations: Arrays) -> Metrics:
        columns = {"returns": batch.returns, "old_parameters": self._parameters.joined(observations)}
        return self._descend(self._critic, batch.segment, "values", self._settings.vf_iters, **columns)

    def _shared_terms(self, batch: Minibatch) -> Terms:
        policy, seen = self._policy, self._policy.encoded(batch.inputs)
        parameters, values = policy.parameters_and_values(seen)
        value_loss, drift = losses.value_loss(values, batch.returns), policy.head.kl(batch.old_parameters, parameters)
        terms = {"loss": VALUE_WEIGHT * value_loss + CLONING_WEIGHT * drift, "value_loss": value_loss}
        return policy.with_auxiliary(terms, batch.auxiliary, inputs=seen)

    def _auxiliary_terms(self, batch: Minibatch) -> Terms:
        return self._policy.with_auxiliary({"loss": 0.0}, batch.auxiliary, inputs=self._policy.encoded(batch.inputs))

    def _descend(self, adam: Adam, segment: Segment, purpose: str, count: int, **columns: np.ndarray) -> Metrics:
        samples = self._policy.samples(segment, **columns)
        passes = epochs(segment.key, segment.steps, self._minibatch_count(segment), purpose, count)
        return adam.descend(lambda rows: (samples.minibatch(rows),), passes, self._settings.vf_stepsize)

    def _minibatch_count(self, segment: Segment) -> int:
        return max(1, segment.steps * segment.key.total_envs // (self._settings.vf_batch_size * self._world.size))

    def terms(
        self, observations: Sequence[tf.Tensor], actions: tf.Tensor, old_parameters: tf.Tensor, advantages: tf.Tensor
    ) -> Terms:
        head, parameters = self._policy.head, self._policy.parameters(observations)
        ratio = tf.exp(head.log_prob(parameters, actions) - head.log_prob(old_parameters, actions))
        entropy = head.entropy(parameters)
        loss = -ratio * advantages - self._settings.entcoeff * entropy
        return {"loss": loss, "kl": head.kl(old_parameters, parameters), "entropy": entropy}

    def fisher_product(self, segment: Segment) -> Product:
        """v ↦ (F + damping·I)·v, where F is the Hessian of the mean KL from the present policy, over all ranks."""
        # Counting along each environment's own steps picks the same samples however the ranks share them.
        places = np.asarray(segment.key.envs) * segment.steps + np.arange(segment.steps)[:, None]
        rows = np.flatnonzero(places % FISHER_STRIDE == 0)
        observations = self._policy.reader.take(segment.observations, rows)
        count = int(self._world.sum(len(rows)))
        return lambda vector: (
            self._world.sum(self._fisher_sum.summed(observations, Unbatched(vector.astype(np.float32)))) / count
            + self._settings.cg_damping * vector
        )

    def _summed_fisher_product(self, observations: Sequence[tf.Tensor], vector: tf.Tensor) -> tf.Tensor:
        """F·v = ∇(∇KL·v), which never forms F (Pearlmutter 1994)."""
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                parameters = self._policy.parameters(observations)
                kl = self._policy.head.kl(tf.stop_gradient(parameters), parameters)
            slope = tf.reduce_sum(self._weights.gradient(inner, kl) * vector)
        return self._weights.gradient(outer, slope)

    def _fit_values(self, batch: Batch, read: Read) -> Metrics:
        settings, segment = self._settings, batch.segment
        passes = epochs(segment.key, segment.steps, self._minibatch_count(segment), "values", settings.vf_iters)
        metrics = self._critic.descend(lambda rows: (read(rows), batch.returns[rows]), passes, settings.vf_stepsize)
        return {"value_loss": metrics["loss"]}

    def _value_terms(self, observations: Sequence[tf.Tensor], returns: tf.Tensor) -> Terms:
        return {"loss": losses.value_loss(self._policy.values(observations), returns)}

    def state(self) -> State:
        return {"value_adam": self._critic.state()} | (
            {"auxiliary_adam": self._auxiliary.state()} if self._auxiliary else {}
        )

    def load_state(self, state: State) -> None:
        self._critic.load_state(state["value_adam"])
        if self._auxiliary:
            self._auxiliary.load_state(state["auxiliary_adam"])


def _top_variables(policy: ActorCritic) -> list[keras.Variable]:
    last_hidden = policy.encoder.layers[-1].trainable_variables if policy.encoder.trainable else []
    return [*last_hidden, *policy.head.trainable_variables]
