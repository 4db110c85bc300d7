"""Questions to a model about raw observations, one at a time or in a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.config.settings.run import RunSettings
from tfrl.core.errors import InputError
from tfrl.core.randomness import stream
from tfrl.envs import pack_observation
from tfrl.foreground.network import frame_channels, whole_masks
from tfrl.foreground.panorama import Panorama
from tfrl.inference.networks import OpenNetworks
from tfrl.model.model import Model
from tfrl.policies.actor_critic import ActorCritic
from tfrl.policies.assessment import assess
from tfrl.policies.gaussians import ContinuousHead
from tfrl.policies.options import OptionPolicy
from tfrl.rewards import score
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled


class Predictor:
    def __init__(self, model: Model) -> None:
        self._model, self._policy = model, model.policy
        self._random = stream(model.config[RunSettings].seed, "predictions", model.world.rank)
        self._summary = Compiled(self._summary_graph, any_batch=True)
        self._log_prob = Compiled(lambda *inputs: self._actor.score(*inputs), any_batch=True)
        self._values = Compiled(lambda *inputs: assess(self._policy, *inputs).values, any_batch=True)
        self._features = Compiled(self._policy.encode, any_batch=True)
        self.networks = OpenNetworks(model)

    def action(self, observation: Any, carry: Any, starts: Any, deterministic: bool) -> tuple[Any, np.ndarray | None]:
        observations, is_single = self._observations(observation)
        noise = None if deterministic else self._policy.noise(self._random, len(observations))
        actions, carry = self._policy.act(observations, self._carry(carry, starts, len(observations)), noise)
        return actions[0] if is_single else actions, carry if carry.size else None

    def value(self, observation: Any, carry: Any, starts: Any) -> np.ndarray:
        observations, is_single = self._observations(observation)
        carry = self._carry(carry, starts, len(observations))
        values = self._values.joined(self._policy.reader.arrays(observations), carry)
        return values[0] if is_single else values

    def features(self, observation: Any) -> np.ndarray:
        observations, is_single = self._observations(observation)
        features = self._features.joined(self._policy.reader.arrays(observations))
        return features[0] if is_single else features

    def distribution(self, observation: Any, carry: Any, starts: Any) -> np.ndarray | list[np.ndarray]:
        observations, is_single = self._observations(observation)
        summary = self._summary(self._actor.reader.arrays(observations), self._carry(carry, starts, len(observations)))
        if isinstance(self._actor.head, ContinuousHead):
            summary = self._actor.head.in_env_units(*summary)
        parts = [part[0] if is_single else part for part in summary]
        return parts[0] if len(parts) == 1 else parts

    def log_probability(self, observation: Any, carry: Any, starts: Any, action: Any) -> np.ndarray:
        observations, is_single = self._observations(observation)
        actions = self._actor.head.from_env(self._actions(action, len(observations)))
        carry = self._carry(carry, starts, len(observations))
        log_probs = self._log_prob(self._actor.reader.arrays(observations), carry, actions)[0]
        return log_probs[0] if is_single else log_probs

    @property
    def _actor(self) -> ActorCritic:
        if not isinstance(self._policy, ActorCritic) or isinstance(self._policy, OptionPolicy):
            raise InputError(f"{self._model.learner_name} has no single distribution over actions; use predict")
        return self._policy

    def _carry(self, carry: Any, starts: Any, count: int) -> np.ndarray:
        """The caller's carry, which is first where none is given or an episode starts."""
        first = self._policy.first_carry(count)
        if carry is None or not first.size:
            return first
        if np.shape(carry) != first.shape:
            raise InputError(f"state must be what predict returned, of shape {first.shape}, not {np.shape(carry)}")
        if starts is not None and np.size(starts) not in (1, count):
            raise InputError(
                f"episode_start must have an entry for each of {count} observations, not {np.size(starts)}"
            )
        return np.where(np.reshape(False if starts is None else starts, (-1, 1)), first, np.asarray(carry, np.float32))

    def bonus(self, observation: Any, action: Any, next_observation: Any) -> np.ndarray:
        bonus = self._model.bonus
        observations, next_observations = self._observations(observation)[0], self._observations(next_observation)[0]
        if len(next_observations) != len(observations):
            raise InputError(f"got {len(observations)} observations but {len(next_observations)} next observations")
        actions = self._actions(action, len(observations))
        return score(bonus, self._model.maker, observations, actions, next_observations)

    def foreground(self, observation: Any) -> Any:
        model, (observations, is_single) = self._model, self._batch(observation)
        panorama = Panorama(model.observation_space)
        if model.foreground:
            masks = model.foreground.masks(panorama.of(observations))
        else:
            masks = whole_masks(panorama.of(observations), frame_channels(panorama, model.is_grey))
        return panorama.split(masks[0] if is_single else masks)

    def _observations(self, observation: Any) -> tuple[np.ndarray, bool]:
        """A batch as the networks read it, and whether it was a single observation."""
        observations, is_single = self._batch(observation)
        return self._model.shown(observations), is_single

    def _batch(self, observation: Any) -> tuple[np.ndarray, bool]:
        space = self._model.observation_space
        packed = pack_observation(space, observation)
        is_single = packed.ndim == len(space.shape or ())
        return packed[None] if is_single else packed, is_single

    def _actions(self, action: Any, count: int) -> np.ndarray:
        space = self._model.action_space
        try:
            actions = np.asarray(action, space.dtype).reshape(count, *(space.shape or ()))
        except ValueError:
            raise InputError(f"expected {count} actions of {space}, not the shape {np.shape(action)}") from None
        if actions.dtype.kind != "f" and (actions.min(0) not in space or actions.max(0) not in space):
            raise InputError(f"actions from {actions.min()} to {actions.max()} are not all in {space}")
        return actions

    def _summary_graph(self, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return self._actor.head.summary(self._actor.head(self._actor.look(observations, carry)[0]))
