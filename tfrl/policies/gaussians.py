"""Heads for continuous actions."""

import math

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.policy import PolicySettings
from tfrl.core.errors import InputError
from tfrl.core.ranges import ScaledBox, scaled
from tfrl.nets.torsos import dense
from tfrl.ops.losses import diagonal_gaussian
from tfrl.policies.actions import as_members, flat_bounds, stretched, unscaled
from tfrl.policies.heads import SMALL_GAIN, Head
from tfrl.runtime.backend import keras, tf, tfd

_LOG_STD_RANGE = (-20.0, 5.0)
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(16)  # E[f(z)] ≈ Σ w·f(node) / Σ w for a standard normal z


def log_tanh_slope(samples: tf.Tensor) -> tf.Tensor:
    """log(1 − tanh² u), written as 2·(log 2 − u − softplus(−2u)) so that it stays finite."""
    return 2 * (math.log(2) - samples - tf.nn.softplus(-2 * samples))


class ContinuousHead(Head):
    """A diagonal Gaussian whose sample u is scaled and clipped to the action space, or squashed into it by tanh.

    Learners store and score u itself. It cannot be recovered from a saturated action, and neither scaling nor
    squashing changes probability ratios or KLs. Densities and entropies are in the environment's units.
    """

    def __init__(self, space: spaces.Box, settings: PolicySettings) -> None:
        super().__init__()
        if settings.squash_output and not (space.is_bounded() and (space.high > space.low).all()):
            raise InputError(f"squash_output needs actions with a finite range, not {space}")
        self._space = space
        self._settings = settings
        self._size = math.prod(space.shape)
        units = scaled(space) if settings.scale_actions and not settings.squash_output else space
        self._scale = units if isinstance(units, ScaledBox) else None
        self._log_unit = 0.0 if self._scale is None else float(np.log(self._scale.unit).sum())
        self._mean = dense(self._size, gain=SMALL_GAIN)

    def std(self, features: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def call(self, features: tf.Tensor) -> tf.Tensor:
        mean = self._mean(features)
        return tf.concat([mean, self.std(features) + tf.zeros_like(mean)], axis=-1)

    def distribution(self, parameters: tf.Tensor) -> tfd.Distribution:
        return diagonal_gaussian(*self.summary(parameters))

    def summary(self, parameters: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return tuple(tf.split(parameters, 2, axis=-1))

    def mode(self, parameters: tf.Tensor) -> tf.Tensor:
        return self.summary(parameters)[0]

    def in_env_units(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A `summary` as the Gaussian that is clipped. One that is squashed has no units."""
        if self._scale is None:
            return mean, std
        return self._scale.centre + self._scale.unit * mean, self._scale.unit * std

    def log_prob(self, parameters: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        log_prob = super().log_prob(parameters, actions)
        return log_prob - (self._log_slope(actions) if self._settings.squash_output else self._log_unit)

    def entropy(self, parameters: tf.Tensor) -> tf.Tensor:
        """When squashed, H(u) + E[log |da/du|] by quadrature: H(u) alone would reward saturating the tanh."""
        if not self._settings.squash_output:
            return super().entropy(parameters) + self._log_unit
        mean, std = self.summary(parameters)
        points = mean[:, None] + std[:, None] * _NODES.astype(np.float32)[:, None]
        weights = (_WEIGHTS / _WEIGHTS.sum()).astype(np.float32)
        return super().entropy(parameters) + tf.reduce_sum(self._log_slope(points) * weights, axis=-1)

    def to_env(self, actions: tf.Tensor) -> tf.Tensor:
        if self._settings.squash_output:
            actions = stretched(self._space, tf.tanh(actions))
        elif self._scale is not None:
            actions = unscaled(self._scale, actions)
        return as_members(self._space, actions)

    def from_env(self, actions: np.ndarray) -> np.ndarray:
        actions = actions.reshape(-1, self._size).astype(np.float64)
        if self._settings.squash_output:
            low, high = flat_bounds(self._space)
            actions = np.arctanh(np.clip(2 * (actions - low) / (high - low) - 1, -1 + 1e-6, 1 - 1e-6))
        elif self._scale is not None:
            actions = (actions - self._scale.centre) / self._scale.unit
        return actions.astype(np.float32)

    def _log_slope(self, samples: tf.Tensor) -> tf.Tensor:
        """Σ log |da/du|, when squashed."""
        low, high = flat_bounds(self._space)
        return tf.reduce_sum(log_tanh_slope(samples) + np.log((high - low) / 2).astype(np.float32), axis=-1)


class GaussianHead(ContinuousHead):
    """New noise at every step, with an sd that is free, fixed or a function of the state."""

    def build(self, shape: tuple[int, ...]) -> None:
        self._mean.build(shape)
        self._log_std = self.add_weight(
            shape=(self._size,),
            initializer=keras.initializers.Constant(self._settings.log_std_init),
            trainable=self._settings.action_std != "fixed",
        )
        if self._settings.action_std == "state":
            self._log_std_slope = self.add_weight(shape=(shape[-1], self._size), initializer="zeros")

    def std(self, features: tf.Tensor) -> tf.Tensor:
        if self._settings.action_std == "state":
            return tf.exp(tf.clip_by_value(self._log_std + tf.matmul(features, self._log_std_slope), *_LOG_STD_RANGE))
        return tf.exp(self._log_std)

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return generator.standard_normal((count, self._size), dtype=np.float32)

    def sample(self, features: tf.Tensor, parameters: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        mean, std = self.summary(parameters)
        return mean + std * noise


class StateDependentHead(ContinuousHead):
    """gSDE (Raffin et al. 2021): u = μ(s) + φ(s)ᵀ·Θ, where Θ ~ N(0, σ²) is kept for several steps.

    Exploration is then smooth in the state, and u ~ N(μ, Σᵢ φᵢ²·σᵢ²).
    """

    def build(self, shape: tuple[int, ...]) -> None:
        self._mean.build(shape)
        self._feature_size = shape[-1]
        self.noise_period = self._settings.sde_sample_freq
        self._log_std = self.add_weight(
            shape=(self._feature_size, self._size if self._settings.full_std else 1),
            initializer=keras.initializers.Constant(self._settings.log_std_init),
        )

    def std(self, features: tf.Tensor) -> tf.Tensor:
        if not self._settings.learn_features:
            features = tf.stop_gradient(features)
        return tf.sqrt(tf.matmul(tf.square(features), tf.square(self._matrix_std())) + 1e-6)

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return generator.standard_normal((count, self._feature_size, self._size), dtype=np.float32)

    def sample(self, features: tf.Tensor, parameters: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self.mode(parameters) + tf.reduce_sum(features[:, :, None] * self._matrix_std() * noise, axis=1)

    def _matrix_std(self) -> tf.Tensor:
        log_std = tf.convert_to_tensor(self._log_std)
        if self._settings.use_expln:
            return tf.where(log_std > 0, 1 + tf.math.log1p(tf.nn.relu(log_std)), tf.exp(tf.minimum(log_std, 0)))
        return tf.exp(log_std)
