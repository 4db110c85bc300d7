"""The networks of the Dynamic Bottleneck (Bai et al. 2021)."""

from tfrl.nets.torsos import dense
from tfrl.rewards.networks import residual_mlp
from tfrl.runtime.backend import keras

POSTERIOR_STD_FLOOR = 1e-3
PREDICTOR_STD_FLOOR = 0.1


def make_posterior(feature_size: int, action_size: int, width: int, latent_size: int) -> keras.Model:
    """q(z | s, a): features and actions to the mean and sd of z."""
    features, actions = keras.Input((feature_size,)), keras.Input((action_size,))
    hidden = keras.ops.concatenate([residual_mlp(features, width, [actions]), actions], axis=-1)
    std = keras.ops.softplus(dense(latent_size, gain=0.1)(hidden)) + POSTERIOR_STD_FLOOR
    return keras.Model([features, actions], [dense(latent_size, gain=1.0)(hidden), std])


def make_predictor(latent_size: int, width: int, feature_size: int) -> keras.Model:
    """z to the mean of the next features, and one sd for all of them."""
    latent = keras.Input((latent_size,))
    hidden = residual_mlp(latent, width, [])
    std = keras.ops.softplus(dense(1, gain=0.1)(hidden)) + PREDICTOR_STD_FLOOR
    return keras.Model(latent, [dense(feature_size, gain=1.0)(hidden), std])


def make_projection(feature_size: int, width: int, output_size: int) -> keras.Model:
    """Features to the space in which InfoNCE compares them."""
    normalize = keras.layers.LayerNormalization
    layers = [dense(width), normalize(), keras.layers.ReLU(), dense(output_size, gain=1.0), normalize()]
    return keras.Sequential([keras.Input((feature_size,)), *layers])


class Bilinear(keras.Layer):
    """The learned matrix of InfoNCE. It starts as I/D, which makes the logits of layer-normalised vectors cosines."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.matrix = self.add_weight(shape=(size, size), initializer=keras.initializers.Identity(1 / size))
