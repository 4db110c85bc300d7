"""Random network distillation (Burda et al. 2018).

A predictor learns to copy a fixed random network, and fails where it has seen little. Both see x, the newest frame of
o′, standardised and clipped.

    loss = bonus = mean((predictor(x) − target(x))²)
"""

from collections.abc import Sequence

from tfrl.config.settings.curiosity import RNDSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.nets.steps import Steps
from tfrl.optim.objective import Terms
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.networks import make_encoder, make_mlp
from tfrl.runtime.backend import tf

CLIP = 5.0


class RND(Bonus):
    Settings = RNDSettings

    def build(self) -> None:
        frames, size = [each.frame for each in self.reader.inputs], self.feature_size
        self.target, self.encoder = (make_encoder(frames, self.context.config[PolicySettings]) for _ in range(2))
        self.target.trainable = False
        self.head = make_mlp(size, [size], size)
        self.own_discount = self.settings.int_gamma or 0.0

    def loss(self, steps: Steps) -> Terms:
        newest = self._newest(steps.next_inputs)
        errors = self.head(self.encoder(newest)) - tf.stop_gradient(self.target(newest))
        return {"loss": tf.reduce_mean(tf.square(errors), axis=-1)}

    def encode(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        return self.encoder(self._newest(inputs))

    def _newest(self, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        pairs = zip(self.reader.inputs, inputs, strict=True)
        return [tf.clip_by_value(source.newest(values), -CLIP, CLIP) for source, values in pairs]
