"""Random network distillation (Burda et al. 2018).

A predictor learns to copy a fixed random network, and fails where it has seen little. Both see x, the newest frame of
o′, standardised and clipped.

    loss = bonus = mean((predictor(x) − target(x))²)
"""

from collections.abc import Sequence

import numpy as np

from tfrl.core.data import Metrics, Segment, flat
from tfrl.nets.curiosity import make_encoder, make_mlp
from tfrl.nets.weights import Networks
from tfrl.optim.objective import Terms
from tfrl.rewards.curiosity import Context, Trained
from tfrl.runtime.backend import tf

CLIP = 5.0


class RND(Trained):
    def __init__(self, context: Context) -> None:
        self._context, size = context, context.sizes.feature_size
        frames = [each.frame for each in context.reader.inputs]
        self.target, self.encoder = (make_encoder(frames, context.sizes) for _ in range(2))
        self.head = make_mlp(size, [size], size)
        predictor = Networks(encoder=self.encoder, head=self.head)
        self._networks = Networks(target=self.target, **predictor.layers)
        self._adam = context.adam("RND", self.terms, predictor.variables)
        self._bonus = context.of_observations(lambda observations: self.terms(observations)["loss"])
        self.features = context.of_observations(lambda observations: self.encoder(self._newest(observations)))

    def reward(self, observations: np.ndarray, actions: np.ndarray, next_observations: np.ndarray) -> np.ndarray:
        return self._bonus(next_observations)

    def update(self, segment: Segment) -> Metrics:
        context, reached = self._context, flat(segment.next_rows)
        minibatches = context.all_minibatches(segment, "rnd")
        batches = ([context.reader.take(segment.observations, reached[rows])] for rows in minibatches)
        return context.descend(self._adam, batches)

    def terms(self, observations: Sequence[tf.Tensor]) -> Terms:
        inputs = self._newest(observations)
        errors = self.head(self.encoder(inputs)) - tf.stop_gradient(self.target(inputs))
        return {"loss": tf.reduce_mean(tf.square(errors), axis=-1)}

    def _newest(self, observations: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        pairs = zip(self._context.reader.inputs, observations, strict=True)
        return [tf.clip_by_value(source.newest(values), -CLIP, CLIP) for source, values in pairs]
