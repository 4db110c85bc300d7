"""The networks that several bonuses share."""

import functools
from collections.abc import Sequence

from tfrl.config.settings.policy import PolicySettings
from tfrl.nets.inputs import Source
from tfrl.nets.torsos import dense, encode_image, mlp, observation_network
from tfrl.runtime.backend import keras, tf

RESIDUAL_BLOCKS = 2


def make_encoder(sources: Sequence[Source], settings: PolicySettings) -> keras.Model:
    """Observations to [B, feature_size]: by the policy's shape of encoder, or for vectors by a small MLP."""
    size = settings.feature_size

    def finish(features: tf.Tensor) -> tf.Tensor:
        if len(sources) == 1 and sources[0].is_image:
            return features
        return dense(size, gain=1.0)(mlp(features, [size], "leaky_relu"))

    return observation_network(sources, functools.partial(encode_image, settings=settings), finish)


def make_forward_model(feature_size: int, action_size: int, width: int) -> keras.Model:
    """Features and actions to the next features."""
    features, actions = keras.Input((feature_size,)), keras.Input((action_size,))
    return keras.Model([features, actions], dense(feature_size, gain=1.0)(residual_mlp(features, width, [actions])))


def make_mlp(input_size: int, hidden_sizes: Sequence[int], output_size: int) -> keras.Model:
    inputs = keras.Input((input_size,))
    return keras.Model(inputs, dense(output_size, gain=1.0)(mlp(inputs, hidden_sizes, "leaky_relu")))


def residual_mlp(inputs: tf.Tensor, width: int, context: list[tf.Tensor]) -> tf.Tensor:
    """A layer and then residual blocks, with the context joined to the input of every layer."""

    def layer(features: tf.Tensor, activation: str | None) -> tf.Tensor:
        return dense(width, activation, gain=1.0)(keras.ops.concatenate([features, *context], axis=-1))

    hidden = layer(inputs, "leaky_relu")
    for _ in range(RESIDUAL_BLOCKS):
        hidden = hidden + layer(layer(hidden, "leaky_relu"), None)
    return hidden
