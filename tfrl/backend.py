"""TensorFlow and Keras for users' own code, set up as tfrl needs them."""

from tfrl.runtime.backend import keras, tf, tfd

__all__ = ["keras", "tf", "tfd"]
