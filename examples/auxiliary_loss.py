"""An auxiliary loss: the policy's features and the action must predict the next features.

python -m tfrl.run --aux_losses examples/auxiliary_loss.py:Forward --aux_coeff 0.1

The loss compares directions, so features cannot lower it by shrinking. Its keys are logged as forward/loss and
forward/standing_still, which is what a model that expects no change would score.
"""

import tfrl
from tfrl.backend import keras, tf


def cosine_distance(first, second):
    return 1 - tf.reduce_sum(tf.math.l2_normalize(first, -1) * tf.math.l2_normalize(second, -1), axis=-1)


class Forward(tfrl.AuxiliaryLoss):
    class Settings(tfrl.Settings):
        forward_width: int = tfrl.setting(128, "hidden units of the forward model", minimum=1)

    def build(self, feature_size):
        hidden = keras.layers.Dense(self.settings.forward_width, "relu")
        self.change = keras.Sequential([hidden, keras.layers.Dense(feature_size)])

    def loss(self, steps, encode):
        features = encode(steps.inputs)
        target = tf.stop_gradient(encode(steps.next_inputs))
        guess = features + self.change(tf.concat([features, steps.action_vectors], axis=-1))
        return {"loss": cosine_distance(guess, target), "standing_still": cosine_distance(features, target)}
