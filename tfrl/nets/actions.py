"""Scoring a guess at the action that was taken."""

from gymnasium import spaces

from tfrl.core.spaces import category_sizes
from tfrl.nets.inputs import as_vectors
from tfrl.runtime.backend import tf


def action_loss(space: spaces.Space, guesses: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """−log p(action), up to a constant. `guesses`, [B, D], are logits, or for a Box the mean of a unit Gaussian."""
    targets = as_vectors(space, actions)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = category_sizes(space)
        log_probs = tf.concat([tf.nn.log_softmax(logits) for logits in tf.split(guesses, sizes, axis=-1)], axis=-1)
        return -tf.reduce_sum(targets * log_probs, axis=-1)
    if isinstance(space, spaces.MultiBinary):
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(targets, guesses), axis=-1)
    return 0.5 * tf.reduce_sum(tf.square(guesses - targets), axis=-1)
