"""An encoder that reports where things are: the spatial softmax of Levine et al. (2016).

python -m tfrl.run --torso examples/encoder.py:Keypoints --keypoints 32

A torso is anything that makes a new Keras layer each time that it is called: this class, or a function. It gets a
batch of images as floats, [B, H, W, C], and tfrl's dense layers follow it.
"""

import tfrl
from tfrl.backend import keras, tf


class Keypoints(keras.Layer):
    class Settings(tfrl.Settings):
        keypoints: int = tfrl.setting(16, "places in the image that the encoder follows", minimum=1)

    def __init__(self, settings):
        super().__init__()
        self.maps = keras.Sequential(
            [
                keras.layers.Conv2D(16, 5, strides=3, activation="relu"),
                keras.layers.Conv2D(settings.keypoints, 3, padding="same"),
            ]
        )

    def build(self, shape):
        self.maps.build(shape)

    def call(self, images):
        """Each map's expected row and column, from −1 to 1: [B, 2, keypoints]."""
        maps = self.maps(images)
        _, height, width, count = maps.shape
        weights = tf.nn.softmax(tf.reshape(maps, [-1, height * width, count]), axis=1)
        places = tf.meshgrid(tf.linspace(-1.0, 1.0, height), tf.linspace(-1.0, 1.0, width), indexing="ij")
        return tf.einsum("ap,bpk->bak", tf.reshape(places, [2, -1]), weights)
