"""What an agent can be asked without an environment."""

from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.inference.predictor import Predictor
from tfrl.model.model import Model
from tfrl.runtime.backend import keras


class Answering:
    _model: Model
    _predictor: Predictor

    def predict(
        self,
        observation: Any,
        state: Any = None,
        mask: Any = None,
        deterministic: bool = False,
        episode_start: Any = None,
    ) -> tuple[Any, np.ndarray | None]:
        """The action for one raw observation, or the actions for a batch, and the carry: None, or [B, C].

        Pass the carry back as `state`. `episode_start`, or `mask`, is true for each observation that starts an episode.
        """
        return self._predictor.action(
            observation, state, mask if episode_start is None else episode_start, deterministic
        )

    def action_probability(
        self, observation: Any, state: Any = None, mask: Any = None, actions: Any = None, logp: bool = False
    ) -> Any:
        """The probability, or density, of the given `actions`. Without them, the whole distribution.

        That is the probabilities for Discrete and MultiBinary actions, a list of those for MultiDiscrete ones, and
        [mean, sd] of the Gaussian before clipping or squashing for Box ones.
        """
        if actions is None:
            return self._predictor.distribution(observation, state, mask)
        log_probability = self._predictor.log_probability(observation, state, mask, actions)
        return log_probability if logp else np.exp(log_probability)

    def value(self, observations: Any, state: Any = None, episode_start: Any = None) -> np.ndarray:
        """The critic's estimate of the discounted return, [B], in the units of the rewards that the learner saw."""
        return self._predictor.value(observations, state, episode_start)

    def features(self, observations: Any) -> np.ndarray:
        """What the encoder makes of raw observations, [B, F]."""
        return self._predictor.features(observations)

    def foreground(self, observations: Any) -> np.ndarray:
        """How much of each pixel the agent keeps, from 0 to 1, [B, H, W, frames]. It is 1 if nothing is hidden."""
        return self._predictor.foreground(observations)

    @property
    def encoder(self) -> keras.Model:
        """From a batch of raw observations to `features`, on the live weights."""
        return self._predictor.networks.encoder

    @property
    def policy(self) -> keras.Model:
        """The same to the most likely actions. With a memory: from `[observations, carry]` to `(actions, carry)`."""
        return self._predictor.networks.policy

    @property
    def critic(self) -> keras.Model:
        """From what `policy` takes to `value`."""
        return self._predictor.networks.critic

    def bonus(self, observations: Any, actions: Any, next_observations: Any) -> np.ndarray:
        """The curiosity bonus of each transition, before scaling, [B]."""
        return self._predictor.bonus(observations, actions, next_observations)

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that applies."""
        return self._model.config.values()

    @property
    def num_timesteps(self) -> int:
        return self._model.progress.timesteps

    @property
    def observation_space(self) -> spaces.Space:
        return self._model.observation_space

    @property
    def action_space(self) -> spaces.Space:
        return self._model.action_space
