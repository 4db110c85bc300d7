"""Exploration by disagreement (Pathak et al. 2019).

K forward models predict the next features of a fixed random encoder φ, each from its own random part of the data.
Where the future is merely noisy they all learn its mean, and agree.

    loss = meanₖ maskₖ·mean((fₖ(φ(o), a) − φ(o′))²)          bonus = mean(Varₖ fₖ(φ(o), a))
"""

from collections.abc import Sequence

import numpy as np

from tfrl.config.curiosity import DisagreementSettings
from tfrl.core.data import Metrics, Segment, flat
from tfrl.nets.curiosity import make_encoder, make_forward_model
from tfrl.nets.inputs import as_vectors, vector_size
from tfrl.nets.weights import Networks
from tfrl.optim.objective import Terms
from tfrl.rewards import in_chunks
from tfrl.rewards.curiosity import Context, Trained
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled

KEPT_SHARE = 0.8  # of the transitions, for each model


class Disagreement(Trained):
    def __init__(self, context: Context, settings: DisagreementSettings) -> None:
        self._context, size = context, context.sizes.feature_size
        self.encoder = make_encoder(context.reader.inputs, context.sizes)
        actions = vector_size(context.action_space)
        self.models = [make_forward_model(size, actions, size) for _ in range(settings.ensemble_size)]
        ensemble = Networks(**{f"model {number}": model for number, model in enumerate(self.models)})
        self._networks = Networks(encoder=self.encoder, **ensemble.layers)
        self._adam = context.adam("disagreement", self.terms, ensemble.variables)
        self._variance = Compiled(self._mean_variance, any_batch=True)
        self.features = context.of_observations(self._encode)

    def reward(self, observations: np.ndarray, actions: np.ndarray, next_observations: np.ndarray) -> np.ndarray:
        return self._variance(self.features(observations), actions)

    def update(self, segment: Segment) -> Metrics:
        context, shape = self._context, (segment.steps, len(self.models))
        features = in_chunks(lambda rows: self.features(segment.observations[rows]), len(segment.observations))
        masks = flat(segment.key.per_env("bootstrap", lambda random: random.random(shape) < KEPT_SHARE))
        columns = (features, flat(segment.executed), features[flat(segment.next_rows)], masks.astype(np.float32))
        batches = ([column[rows] for column in columns] for rows in context.all_minibatches(segment, "disagreement"))
        return context.descend(self._adam, batches)

    def terms(self, features: tf.Tensor, actions: tf.Tensor, next_features: tf.Tensor, masks: tf.Tensor) -> Terms:
        errors = tf.reduce_mean(tf.square(self._predictions(features, actions) - next_features[:, None]), axis=-1)
        return {"loss": tf.reduce_mean(masks * errors, axis=-1)}

    def _predictions(self, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """[B, K, F]."""
        inputs = [features, as_vectors(self._context.action_space, actions)]
        return tf.stack([model(inputs) for model in self.models], axis=1)

    def _mean_variance(self, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.math.reduce_variance(self._predictions(features, actions), axis=1), axis=-1)

    def _encode(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        return self.encoder(self._context.reader(observations))
