"""Exploration by disagreement (Pathak et al. 2019).

K forward models predict the next features of a fixed random encoder φ, each from its own random part of the data.
Where the future is merely noisy they all learn its mean, and agree.

    loss = meanₖ maskₖ·mean((fₖ(φ(o), a) − φ(o′))²)          bonus = mean(Varₖ fₖ(φ(o), a))
"""

import numpy as np

from tfrl.config.settings.curiosity import DisagreementSettings
from tfrl.core.data import Metrics, Segment, flat
from tfrl.nets.inputs import as_vectors
from tfrl.nets.steps import Steps
from tfrl.optim.objective import Terms
from tfrl.rewards import in_chunks
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.networks import make_forward_model
from tfrl.runtime.backend import keras, tf
from tfrl.runtime.graphs import Compiled

KEPT_SHARE = 0.8  # of the transitions, for each model


class Disagreement(Bonus):
    Settings = DisagreementSettings

    def build(self) -> None:
        size = self.feature_size
        self.encoder = self.make_encoder()
        self.models = [make_forward_model(size, self.action_size, size) for _ in range(self.settings.ensemble_size)]
        self._adam = self.make_adam(self.terms, [each for model in self.models for each in model.trainable_variables])
        self._variance = Compiled(self._mean_variance, any_batch=True)

    def layers(self) -> dict[str, keras.Layer]:
        return {"encoder": self.encoder} | {f"model {number}": model for number, model in enumerate(self.models)}

    def reward(self, steps: Steps) -> np.ndarray:
        return self._variance(self._features(steps.inputs), steps.actions)

    def update(self, segment: Segment) -> Metrics:
        table, shape = segment.observations, (segment.steps, len(self.models))
        every = np.arange(len(table))
        features = in_chunks(lambda rows: self._features(self.reader.take(table, every[rows])), len(table))
        masks = flat(segment.key.per_env("bootstrap", lambda random: random.random(shape) < KEPT_SHARE))
        columns = (features, flat(segment.executed), features[flat(segment.next_rows)], masks.astype(np.float32))
        return self.descend([column[rows] for column in columns] for rows in self.all_minibatches(segment))

    def terms(self, features: tf.Tensor, actions: tf.Tensor, next_features: tf.Tensor, masks: tf.Tensor) -> Terms:
        errors = tf.reduce_mean(tf.square(self._predictions(features, actions) - next_features[:, None]), axis=-1)
        return {"loss": tf.reduce_mean(masks * errors, axis=-1)}

    def _predictions(self, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """[B, K, F]."""
        inputs = [features, as_vectors(self.action_space, actions)]
        return tf.stack([model(inputs) for model in self.models], axis=1)

    def _mean_variance(self, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.math.reduce_variance(self._predictions(features, actions), axis=1), axis=-1)
