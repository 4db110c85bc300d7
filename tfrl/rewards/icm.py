"""The intrinsic curiosity module (Pathak et al. 2017).

Features φ learn to tell which action led from o to o′. A forward model f learns to predict them, without changing them.

    loss = (1 − β)·(−log p(a | φ(o), φ(o′))) + β·bonus          bonus = ½·mean((f(φ(o), a) − φ(o′))²)
"""

from collections.abc import Sequence

import numpy as np

from tfrl.config.curiosity import ICMSettings
from tfrl.core.data import Metrics, Segment
from tfrl.nets.actions import action_loss
from tfrl.nets.curiosity import make_encoder, make_forward_model, make_mlp
from tfrl.nets.inputs import as_vectors, vector_size
from tfrl.nets.weights import Networks
from tfrl.optim.objective import Terms
from tfrl.rewards.curiosity import Context, Trained
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled


class ICM(Trained):
    def __init__(self, context: Context, settings: ICMSettings) -> None:
        self._context, self._settings = context, settings
        size, actions = context.sizes.feature_size, vector_size(context.action_space)
        self.encoder = make_encoder(context.reader.inputs, context.sizes)
        self.inverse_model = make_mlp(2 * size, [size], actions)
        self.forward_model = make_forward_model(size, actions, size)
        self._networks = Networks(encoder=self.encoder, inverse=self.inverse_model, forward=self.forward_model)
        self._adam = context.adam("ICM", self.terms, self._networks.variables)
        self._bonus = Compiled(lambda *transitions: self.terms(*transitions)["forward_loss"], any_batch=True)
        self.features = context.of_observations(self._encode)

    def reward(self, observations: np.ndarray, actions: np.ndarray, next_observations: np.ndarray) -> np.ndarray:
        arrays = self._context.reader.arrays
        return self._bonus(arrays(observations), actions, arrays(next_observations))

    def update(self, segment: Segment) -> Metrics:
        context = self._context
        batches = (context.transitions(segment, rows) for rows in context.all_minibatches(segment, "icm"))
        return context.descend(self._adam, batches)

    def terms(
        self, observations: Sequence[tf.Tensor], actions: tf.Tensor, next_observations: Sequence[tf.Tensor]
    ) -> Terms:
        space, beta = self._context.action_space, self._settings.icm_forward_weight
        features, next_features = self._encode(observations), self._encode(next_observations)
        inverse_loss = action_loss(space, self.inverse_model(tf.concat([features, next_features], axis=-1)), actions)
        predicted = self.forward_model([tf.stop_gradient(features), as_vectors(space, actions)])
        forward_loss = 0.5 * tf.reduce_mean(tf.square(predicted - tf.stop_gradient(next_features)), axis=-1)
        loss = (1 - beta) * inverse_loss + beta * forward_loss
        return {"loss": loss, "inverse_loss": inverse_loss, "forward_loss": forward_loss}

    def _encode(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        return self.encoder(self._context.reader(observations))
