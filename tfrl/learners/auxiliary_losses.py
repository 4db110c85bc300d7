"""The built-in auxiliary losses."""

from tfrl.nets.auxiliary import AuxiliaryLoss, Encode
from tfrl.nets.steps import Steps
from tfrl.nets.torsos import dense
from tfrl.optim.objective import Terms
from tfrl.runtime.backend import keras, tf


class Inverse(AuxiliaryLoss):
    """Multi-step inverse dynamics (Lamb et al. 2022): the running sums of the actions between two observations."""

    horizon = 4

    def build(self, feature_size: int) -> None:
        self.head = keras.Sequential([dense(feature_size, "relu"), dense(self.horizon * self.action_size, gain=0.1)])

    def loss(self, steps: Steps, encode: Encode) -> Terms:
        sums = tf.cumsum(steps.later_actions, axis=1) / tf.sqrt(tf.range(1.0, self.horizon + 1))[:, None]
        targets = tf.reshape(sums, [-1, self.horizon * self.action_size])
        guesses = self.head(tf.concat([encode(steps.inputs), encode(steps.later_inputs)], axis=-1))
        is_whole = tf.cast(steps.reach == self.horizon, tf.float32)
        return {"loss": is_whole * tf.reduce_mean(tf.square(guesses - targets), axis=-1)}


AUXILIARY_LOSSES: dict[str, type[AuxiliaryLoss]] = {kind.name: kind for kind in (Inverse,)}
