"""Values as histograms, which a network learns by cross-entropy (HL-Gauss; Imani and White 2018).

The bins are evenly spaced in asinh(value): 0.2 apart near 0, and 20% apart far from it. So one set of bins serves
every task, and nothing has to be measured or tuned. The mean is taken of the values, and not of their asinh, which
would make a learner shy of risks.
"""

import math

import numpy as np

from tfrl.runtime.backend import tf

BINS = 101
LARGEST_VALUE = 6000.0  # in magnitude. Beyond it, the outermost bin would cut off a part of the Gaussian
_WIDTH = 0.2
_STD = 0.75 * _WIDTH  # after Farebrother et al. 2024
_CENTRES = (_WIDTH * (np.arange(BINS) - BINS // 2)).astype(np.float32)
_ATOMS = np.sinh(_CENTRES) / np.float32(math.exp(_STD**2 / 2))  # as E[sinh(x + σ·ε)] = sinh(x)·exp(σ²/2)

PRIOR_LOGITS = -2 * np.abs(_CENTRES)
"""A first guess with a mean of 0, which the far bins' large values cannot sway."""


def histogram(values: tf.Tensor) -> tf.Tensor:
    """[..., BINS]: a Gaussian around each value, whose `mean` is that value."""
    return tf.nn.softmax(-tf.square((tf.asinh(values)[..., None] - _CENTRES) / _STD) / 2)


def mean(logits: tf.Tensor) -> tf.Tensor:
    """Of the histograms with these logits, [..., BINS]."""
    return tf.reduce_sum(tf.nn.softmax(logits) * _ATOMS, axis=-1)


def cross_entropy(logits: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(tf.stop_gradient(histogram(values)) * tf.nn.log_softmax(logits), axis=-1)
