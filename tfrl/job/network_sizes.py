"""The layers that a configuration would build, counted without TensorFlow and without building them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from gymnasium import spaces

from tfrl.config.resolve import Config
from tfrl.config.settings.algorithms import GAILSettings
from tfrl.config.settings.curiosity import BottleneckSettings, DisagreementSettings
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.off_policy import QSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.spaces import MOST_ACTIONS, HasSpaces, is_image, leaves

_SKETCH_CELLS = 12 * 12


@dataclass(frozen=True)
class Size:
    """Of some layers together."""

    layers: int = 0
    weights: int = 0
    units: int = 0  # their outputs for one sample
    factors: int = 0  # the entries of their Kronecker factors

    def __add__(self, other: "Size") -> "Size":
        return Size(*(own + its for own, its in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __rmul__(self, count: int) -> "Size":
        return Size(*(count * own for own in vars(self).values()))


@dataclass(frozen=True)
class Widths:
    """What networks read and write."""

    images: Sequence[tuple[int, ...]]  # each [H, W, C]
    vectors: int  # all other parts of an observation, with categories one-hot
    actions: int
    choices: int  # of Q-learning
    stack: int
    patched_size: int = 0  # if the images are read as patches

    @classmethod
    def of(cls, config: Config, envs: HasSpaces) -> Self:
        parts, torso = [leaf for _, leaf in leaves(envs.observation_space)], config[PolicySettings].torso
        images = [(*part.shape, 1)[:3] for part in parts if is_image(part, torso)]
        vectors = sum(int(spaces.flatdim(part)) for part in parts if not is_image(part, torso))
        choices = _choices(envs.action_space, config[QSettings].action_bins) if "q" in config.tags else 0
        return cls(
            images, vectors, int(spaces.flatdim(envs.action_space)), choices, _stack(config), _patched_size(config)
        )

    @classmethod
    def guessed(cls, config: Config, observation_bytes: int) -> Self:
        """Before any environment exists."""
        side = config[EnvSettings].image_size
        if "pixels" in config.tags and side and config[PolicySettings].torso != "mlp":
            return cls(
                [(side, side, max(1, observation_bytes // side**2))], 0, 1, 2, _stack(config), _patched_size(config)
            )
        return cls([], observation_bytes // 4, 1, 2, _stack(config))

    @property
    def observation(self) -> int:
        return self.vectors + sum(map(math.prod, self.images))

    @property
    def shrunk(self) -> int:
        """The bytes that a rollout keeps of each observation for a patch encoder."""
        size = self.patched_size
        return sum(min(height, size) * min(width, size) * depth for height, width, depth in self.images)

    def newest_frame(self) -> "Widths":
        images = [(height, width, -(-depth // self.stack)) for height, width, depth in self.images]
        return replace(self, images=images, stack=1)

    def sketched(self) -> "Widths":
        vectors = self.vectors + len(self.images) * _SKETCH_CELLS * self.stack
        return Widths([], vectors, self.actions, self.choices, 1)


def _stack(config: Config) -> int:
    return config[EnvSettings].frame_stack if "pixels" in config.tags else 1


def _patched_size(config: Config) -> int:
    return config[PolicySettings].encoder_size if "patches" in config.tags else 0


def _choices(space: spaces.Space, bins: int) -> int:
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        each = bins if isinstance(space, spaces.Box) else 2
        return min(MOST_ACTIONS, each ** min(int(spaces.flatdim(space)), MOST_ACTIONS.bit_length()))
    return min(MOST_ACTIONS, math.prod(np.ravel(getattr(space, "nvec", spaces.flatdim(space))).tolist()))


def policy_size(config: Config, widths: Widths) -> Size:
    """The networks that the learner trains."""
    sizes, actions = config[PolicySettings], widths.actions
    encoder, features = _encoder(sizes, widths.sketched() if "cdb_share" in config.tags else widths)
    if "control" in config.tags:
        return sum(_control_heads(config, features, actions), encoder)
    if "q" in config.tags:
        torso, last = encoder + _dense(features, *sizes.hidden_sizes), (features, *sizes.hidden_sizes)[-1]
        if sizes.lstm_size:
            torso += _lstm(last + widths.choices, sizes.lstm_size) + _dense(sizes.lstm_size, 4 * sizes.lstm_size)
        return torso + _dense(4 * sizes.lstm_size or last, widths.choices + 1)

    def body(hidden_sizes: Sequence[int]) -> tuple[Size, int]:
        torso, last = encoder + _dense(features, *hidden_sizes), (features, *hidden_sizes)[-1]
        return (torso + _lstm(last, sizes.lstm_size), sizes.lstm_size) if sizes.lstm_size else (torso, last)

    actor, last = body(sizes.hidden_sizes)
    critic, value_last = (Size(), last) if sizes.shares_torso else body(_value_sizes(sizes))
    has_spread = sizes.action_std == "state" or (sizes.use_sde and sizes.full_std)
    return actor + _dense(last, (1 + has_spread) * actions) + critic + _dense(value_last, 1)


def target_size(config: Config, widths: Widths) -> Size:
    """The lagging copies that an off-policy learner keeps."""
    if "control" not in config.tags:
        return policy_size(config, widths) if "q" in config.tags else Size()
    actor, critics = _control_heads(config, _encoder(config[PolicySettings], widths)[1], widths.actions)
    return critics if "sac" in config.tags else actor + critics


def _control_heads(config: Config, features: int, actions: int) -> tuple[Size, Size]:
    """The actor and the critics."""
    sizes, count = config[PolicySettings], 2 if "sac" in config.tags else 1
    critic = _dense(features + actions, *_value_sizes(sizes), 1)
    return _dense(features, *sizes.hidden_sizes, count * actions), count * critic


def _value_sizes(sizes: PolicySettings) -> Sequence[int]:
    return sizes.hidden_sizes if sizes.value_hidden_sizes is None else sizes.value_hidden_sizes


def actor_features(config: Config, widths: Widths) -> int:
    """The width of what an actor-critic's head reads."""
    sizes = config[PolicySettings]
    return sizes.lstm_size or (_encoder(sizes, widths)[1], *sizes.hidden_sizes)[-1]


def reward_sizes(config: Config, widths: Widths) -> tuple[Size, Size]:
    """The trained and the untrained networks of the bonus and of GAIL."""
    trained, untrained = _bonus_sizes(config, widths) if "curious" in config.tags else (Size(), Size())
    if "gail" in config.tags:
        encoder, features = _encoder(config[PolicySettings], replace(widths, patched_size=0))
        hidden = config[GAILSettings].hidden_size_adversary
        trained += encoder + _dense(features + widths.actions, hidden, hidden, 1)
    return trained, untrained


def _bonus_sizes(config: Config, widths: Widths) -> tuple[Size, Size]:
    tags, actions, size = config.tags, widths.actions, config[PolicySettings].feature_size
    control = Size()
    if "rdb" in tags and config[BottleneckSettings].rdb_features == "policy":
        widths = Widths([], 32, actions, widths.choices, 1)
    elif "rdb" in tags:  # its features are what the bottleneck sees
        control = _whole_encoder(config, widths) + _dense(size, size, 16) + _dense(33, size, size, 4 * actions + 1)
        widths = Widths([], 16 + 15 * len(widths.images) * bool(widths.patched_size), actions, widths.choices, 1)
    seen = widths.sketched() if "cdb" in tags else widths.newest_frame() if "rnd" in tags else widths
    encoder = _whole_encoder(config, seen)
    forward = _residual(size, size, actions) + _dense(size, size)
    if "icm" in tags:
        return encoder + _dense(2 * size, size, actions) + forward, Size()
    if "rnd" in tags:
        return encoder + _dense(size, size, size), encoder
    if "disagreement" in tags:
        return config[DisagreementSettings].ensemble_size * forward, encoder
    if BottleneckSettings not in config.sections:  # of any other bonus, only the encoder can be foreseen
        return encoder, Size()
    width, latent = config[BottleneckSettings].db_hidden_size, config[BottleneckSettings].db_latent_size
    followed = encoder + _dense(size, width, latent)
    posterior = _residual(size, width, actions) + _dense(width + actions, 2 * latent)
    predictor = _residual(latent, width, 0) + _dense(width, size + 1)
    return control + followed + posterior + predictor + _dense(latent, latent), followed


def _whole_encoder(config: Config, widths: Widths) -> Size:
    """A bonus's, which joins all parts of an observation into `feature_size` features."""
    (encoder, features), size = _encoder(config[PolicySettings], widths), config[PolicySettings].feature_size
    return encoder + _dense(features, size, size) if widths.vectors or len(widths.images) != 1 else encoder


def _layer(inputs: int, outputs: int, places: int = 1) -> Size:
    return Size(1, (inputs + 1) * outputs, outputs * places, (inputs + 1) ** 2 + outputs**2)


def _dense(*widths: int) -> Size:
    return sum(itertools.starmap(_layer, itertools.pairwise(widths)), Size())


def _lstm(inputs: int, size: int) -> Size:
    return _layer(inputs + size, 4 * size, places=3)  # the gates before and after their activations, and the states


def _residual(inputs: int, width: int, context: int) -> Size:
    return _layer(inputs + context, width) + 4 * _layer(width + context, width)


def _encoder(sizes: PolicySettings, widths: Widths) -> tuple[Size, int]:
    """The convolutions of every image, and the width of their features together with the vectors."""
    total = Size()
    for height, width, depth in widths.images:
        is_small = min(height, width) < 36
        kernels = ((3, 2), (3, 2), (3, 1)) if is_small else ((8, 4), (4, 2), (3, 1))
        sides, inputs = [height, width], depth
        if widths.patched_size:
            is_small, kernels = False, ((4, 4), (2, 2), (2, 2))
            sides = [16 * -(-min(side, widths.patched_size) // 16) for side in sides]
        for channels, (kernel, stride) in zip(sizes.conv_channels, kernels, strict=True):
            sides = [(side - (1 if is_small else kernel)) // stride + 1 for side in sides]
            total, inputs = total + _layer(kernel**2 * inputs, channels, math.prod(sides)), channels
        total += _layer(math.prod(sides) * inputs, sizes.feature_size)
        if widths.patched_size and sizes.encoder == "keypoints":
            count = sizes.conv_channels[0]
            total += Size(2, count * (count + 2 * sizes.feature_size), 2 * count * 16 * math.prod(sides))
    return total, widths.vectors + len(widths.images) * sizes.feature_size
