"""The Dynamic Bottleneck (Bai et al., NeurIPS 2021).

A transition (o, a, o′) is squeezed through a Gaussian bottleneck z, which has to predict the features of o′:

    s = encoder(o)          z ~ q(z | s, a)          ŝ′ ~ p(s′ | z)          s′ = momentum encoder(o′)

    loss = w_kl·KL(q ‖ N(0, I)) − w_l2·log p(s′ | z) + w_nce·InfoNCE(projection(ŝ′), momentum projection(s′))

The bonus is the KL term: the information that the model must spend on this transition.
"""

import logging
import math
from collections.abc import Sequence

import numpy as np

from tfrl.config.settings.curiosity import BottleneckSettings
from tfrl.core.data import Metrics, Segment, State, average, flat
from tfrl.nets.inputs import as_vectors
from tfrl.nets.observations import Arrays
from tfrl.nets.steps import Steps
from tfrl.nets.weights import Networks
from tfrl.ops import losses
from tfrl.ops.augmentation import MAX_SHIFT
from tfrl.ops.moments import Moments
from tfrl.optim.adam import Adam
from tfrl.optim.flat import FlatVariables
from tfrl.optim.objective import Terms
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.bottleneck_networks import Bilinear, make_posterior, make_predictor, make_projection
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled, Unbatched

COLLAPSED_KL = 0.5  # nats; below it, z says almost nothing about the transition
COLLAPSED_UPDATES = 3


class DynamicBottleneck(Bonus):
    name = "db"
    Settings = BottleneckSettings
    _adam: Adam

    def build(self) -> None:
        reader, features = self.reader, self.feature_size
        width, latent = self.settings.db_hidden_size, self.settings.db_latent_size
        self._noise_sizes = [latent, features]

        self.encoder, self.momentum_encoder = (self.make_encoder() for _ in range(2))
        self.projection, self.momentum_projection = (make_projection(features, width, latent) for _ in range(2))
        self.posterior = make_posterior(features, self.action_size, width, latent)
        self.predictor = make_predictor(latent, width, features)
        self.bilinear = Bilinear(latent)
        self._online = Networks(
            encoder=self.encoder,
            projection=self.projection,
            posterior=self.posterior,
            predictor=self.predictor,
            bilinear=self.bilinear,
        )
        self._momentum = Networks(encoder=self.momentum_encoder, projection=self.momentum_projection)
        self._momentum.load_state(self._online.state())
        self._followed = FlatVariables(Networks(encoder=self.encoder, projection=self.projection).variables)
        self._following = FlatVariables(self._momentum.variables)

        self._adam = self.make_adam(self.terms, self._online.variables)
        self._bonus = Compiled(self._kl, any_batch=True)
        self._encode_targets = Compiled(lambda observations: self.momentum_encoder(reader(observations)))
        self._project_targets = Compiled(self.momentum_projection)
        self._collapsed_updates = 0

    def reward(self, steps: Steps) -> np.ndarray:
        return self._bonus(steps.inputs, steps.actions)

    def update(self, segment: Segment) -> Metrics:
        metrics = self.train(segment)
        self._warn_of_collapse(metrics["kl"])
        return metrics

    def train(self, segment: Segment) -> Metrics:
        steps = []
        with self._adam.sharded():
            for epoch in self.epochs:
                steps += self._train_epoch(segment, epoch)
                following = self._following.read()
                self._following.write(following + self.settings.momentum_tau * (self._followed.read() - following))
        return average(steps)

    def terms(
        self,
        observations: Sequence[tf.Tensor],
        actions: tf.Tensor,
        noise: tf.Tensor,
        targets: tf.Tensor,
        keys: tf.Tensor,
        positives: tf.Tensor,
    ) -> Terms:
        """The loss of B transitions. `keys` are all ranks' projected targets, and `positives` says which are these."""
        latent_noise, prediction_noise = tf.split(noise, self._noise_sizes, axis=-1)
        mean, std = self._posterior(observations, actions)
        predicted_mean, predicted_std = self.predictor(mean + std * latent_noise)
        queries = self.projection(predicted_mean + predicted_std * prediction_noise)

        kl = losses.kl_from_standard_normal(mean, std)
        nll = -losses.diagonal_gaussian(predicted_mean, predicted_std).log_prob(targets)
        nce = losses.info_nce(queries, keys, self.bilinear.matrix, positives)
        weights = self.settings
        loss = weights.loss_kl_weight * kl + weights.loss_l2_weight * nll + weights.loss_nce_weight * nce
        return {"loss": loss, "kl": kl, "nll": nll, "nce": nce}

    def _posterior(self, observations: Sequence[tf.Tensor], actions: tf.Tensor) -> list[tf.Tensor]:
        return self.posterior([self.encode(observations), as_vectors(self.action_space, actions)])

    def _kl(self, observations: Sequence[tf.Tensor], actions: tf.Tensor) -> tf.Tensor:
        return losses.kl_from_standard_normal(*self._posterior(observations, actions))

    def _train_epoch(self, segment: Segment, epoch: int) -> list[Metrics]:
        key, step_size = segment.key, self.step_size
        noise_shape, shift_shape = (segment.steps, sum(self._noise_sizes)), (segment.steps, 2, 2)
        noise = flat(key.per_env("db noise", lambda random: random.standard_normal(noise_shape, np.float32), epoch))
        shifts = flat(
            key.per_env("db shifts", lambda random: random.integers(-MAX_SHIFT, MAX_SHIFT + 1, shift_shape), epoch)
        )

        minibatches = self.minibatches(segment, epoch)

        def read(table_rows: np.ndarray, rows: np.ndarray, side: int) -> Arrays:
            return self.reader.take(segment.observations, table_rows, shifts[rows, side] if self.settings.aug else None)

        # The momentum networks stand still within an epoch, so all its targets cross the ranks together.
        features = [self._encode_targets.joined(read(flat(segment.next_rows)[rows], rows, 1)) for rows in minibatches]
        targets, variances = self._targets(features)
        keys_by_rank = self.world.gather([self._project_targets(each) for each in targets])

        steps = []
        for number, rows in enumerate(minibatches):
            keys, positives = self._join_keys([its[number] for its in keys_by_rank])
            inputs = read(rows, rows, 0), flat(segment.executed)[rows], noise[rows], targets[number]
            metrics = self._adam.step(*inputs, Unbatched(keys), positives, step_size=step_size)
            steps.append(metrics | {"nce_chance": math.log(len(keys)), "feature_variance": variances[number]})
        return steps

    def _targets(self, features: Sequence[np.ndarray]) -> tuple[list[np.ndarray], list[float]]:
        """For each minibatch, the features to predict, and their mean variance over all ranks before standardising."""
        by_rank = self.world.gather([Moments.of(each) for each in features])
        pooled = [sum(others, first) for first, *others in zip(*by_rank, strict=True)]
        if self.settings.standardize_targets:
            pairs = zip(features, pooled, strict=True)
            features = [((each - moments.mean) / moments.std).astype(np.float32) for each, moments in pairs]
        return list(features), [float(moments.variance.mean()) for moments in pooled]

    def _join_keys(self, by_rank: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """No gradient flows into the keys, so gathering them is enough for negatives to span the ranks."""
        rank = self.world.rank
        first = sum(len(keys) for keys in by_rank[:rank])
        return np.concatenate(by_rank), np.arange(first, first + len(by_rank[rank]), dtype=np.int32)

    def _warn_of_collapse(self, kl: float) -> None:
        self._collapsed_updates = self._collapsed_updates + 1 if kl < COLLAPSED_KL else 0
        if self._collapsed_updates == COLLAPSED_UPDATES:
            logging.getLogger("tfrl").warning(
                f"the bottleneck has collapsed (its KL is {kl:.2g}), so its bonus says nothing about the state; "
                f"try {'a lower loss_kl_weight' if self.settings.standardize_targets else '--standardize_targets 1'}"
            )

    def state(self) -> State:
        return {
            "online": self._online.state(),
            "momentum": self._momentum.state(),
            "adam": self._adam.state(),
            "collapsed_updates": self._collapsed_updates,
        }

    def load_state(self, state: State) -> None:
        self._online.load_state(state["online"])
        self._momentum.load_state(state["momentum"])
        self._adam.load_state(state["adam"])
        self._collapsed_updates = state["collapsed_updates"]
