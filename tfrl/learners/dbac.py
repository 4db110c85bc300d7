"""The Dynamic Bottleneck actor-critic: one encoder, trained by a critic and by the bottleneck's predictions."""

from typing import NamedTuple

import numpy as np

from tfrl.config.settings.off_policy import DBACSettings
from tfrl.core.data import Metrics, Transitions, Window
from tfrl.core.errors import RunError
from tfrl.learners.replay_learner import ReplayLearner
from tfrl.ops import histograms, losses
from tfrl.optim.objective import Terms
from tfrl.policies.actions import values_and_slopes
from tfrl.policies.dbac import LATENT_SIZE, ContinuousBottleneckPolicy
from tfrl.policies.minibatch import Replayed
from tfrl.runtime.backend import tf

TEMPERATURE = 0.1  # of InfoNCE
SATURATION_PENALTY = 0.003  # on the actor's squared outputs, so that tanh keeps a slope
BONUS_FRACTION = 0.5  # of the run, over which the bonus fades out, so that the final policy serves the task alone


class Noise(NamedTuple):
    latents: np.ndarray  # [B, n_step, LATENT_SIZE], standard normal
    actions: np.ndarray  # [B, action_size], standard normal
    bonus_weight: np.ndarray  # one number


class DBAC(ReplayLearner):
    Settings, extends = DBACSettings, "dbac"

    def build(self) -> None:
        self._fraction_done = 0.0
        self.momentum_encoder = self.add_target("encoder", self.policy.make_encoder())
        self.target_critic = self.add_target("critic", self.policy.make_critic())

    def loss(self, batch: Replayed) -> Terms:
        """The momentum encoder's one pass gives both the bottleneck's target and the state to bootstrap from."""
        features = self.policy.encode(batch.inputs)
        later = tf.stop_gradient(self.momentum_encoder(self.policy.reader(batch.next_inputs)))
        bottleneck, kls = self.bottleneck_terms(batch, features, later)
        returns = batch.returns
        if self.settings.curiosity == "db":
            returns = self.settings.ext_coeff * returns + batch.noise.bonus_weight * self.bonus(kls, batch.window.valid)
        states, later_states = self.critic_states(batch.window, features, later)
        later_actions = self.policy.target_actions(later, batch.noise.actions)
        terms = bottleneck | self.critic_terms(batch._replace(returns=returns), states, later_states, later_actions)
        loss = terms.pop("bottleneck_loss") + terms["critic_loss"]
        if isinstance(self.policy, ContinuousBottleneckPolicy):
            loss += self.actor_loss(tf.stop_gradient(features), batch.window.previous_rewards)
        return {"loss": batch.weights * loss, **terms}

    def bottleneck_terms(self, batch: Replayed, features: tf.Tensor, later: tf.Tensor) -> tuple[Terms, tf.Tensor]:
        """Passes the features through the bottleneck once for each action on the way to `later`.

        Also returns each step's KL, [B, n_step], which is 0 after an episode's end.
        """
        settings, window, kls, reward_errors = self.settings, batch.window, [], []
        for step in range(settings.n_step):
            mean, std = self.policy.compress(features, window.actions[:, step])
            rewards, predicted = self.policy.predict(mean + std * batch.noise.latents[:, step])
            valid = window.valid[:, step]
            features = tf.where(valid[:, None] > 0, predicted, features)
            kls.append(valid * losses.kl_from_standard_normal(mean, std))
            reward_errors.append(valid * tf.square(rewards - tf.asinh(window.rewards[:, step])))
        terms = {
            "kl": tf.add_n(kls) / settings.n_step,
            "l2": tf.reduce_mean(tf.square(features - later), axis=1),
            "nce": losses.cosine_info_nce(features, later, TEMPERATURE),
            "reward_loss": tf.add_n(reward_errors) / settings.n_step,
        }
        weights = (
            settings.dbac_kl_weight,
            settings.dbac_l2_weight,
            settings.dbac_nce_weight,
            settings.dbac_reward_weight,
        )
        loss = tf.add_n([weight * term for weight, term in zip(weights, terms.values(), strict=True)])
        return terms | {"bottleneck_loss": loss}, tf.stack(kls, axis=1)

    def bonus(self, kls: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
        """The sum of a sample's KLs, each standardised over the batch. Its mean is 0, so survival earns nothing."""
        valid = valid[:, : self.settings.n_step]
        mean, variance = tf.nn.weighted_moments(kls, [0, 1], valid)
        return tf.reduce_sum(valid * (kls - mean), axis=1) * tf.math.rsqrt(variance + 1e-6)

    def critic_states(self, window: Window, features: tf.Tensor, later: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """What the critic reads now and `n_step` later.

        Every other sample has its reward hidden. Otherwise the critic leans on it, and teaches the encoder less.
        """
        steps = tf.cast(tf.reduce_sum(window.valid[:, : self.settings.n_step], axis=1), tf.int32)
        last_rewards = tf.gather(window.rewards, steps - 1, batch_dims=1)
        shown = tf.cast(tf.range(tf.shape(features)[0]) % 2 == 0, tf.float32)
        states = self.policy.critic_state(features, window.previous_rewards, shown)
        return states, self.policy.critic_state(later, last_rewards)

    def critic_terms(self, batch: Replayed, states: tf.Tensor, later: tf.Tensor, later_actions: tf.Tensor) -> Terms:
        policy = self.policy
        next_logits = policy.logits(self.target_critic, later, later_actions)
        targets = tf.stop_gradient(batch.returns + batch.discounts * histograms.mean(next_logits))
        logits = policy.logits(policy.critic, states, batch.actions)
        values = histograms.mean(logits)
        return {
            "critic_loss": histograms.cross_entropy(logits, targets),
            "td_error": tf.abs(targets - values),
            "value": values,
            "out_of_range": tf.cast(tf.abs(targets) > histograms.LARGEST_VALUE, tf.float32),
        }

    def actor_loss(self, features: tf.Tensor, previous_rewards: tf.Tensor) -> tf.Tensor:
        """Its gradient climbs the critic. The slopes are scaled to a mean square of 1, whatever the rewards' size."""
        outputs, states = self.policy.actor(features), self.policy.critic_state(features, previous_rewards)
        actions = tf.tanh(outputs)
        _, slopes = values_and_slopes(lambda each: histograms.mean(self.policy.critic([states, each])), actions)
        slopes /= tf.sqrt(tf.reduce_mean(tf.square(slopes))) + 1e-8
        gains = slopes * (actions - tf.stop_gradient(actions))
        return tf.reduce_sum(SATURATION_PENALTY * tf.square(outputs) - gains, axis=1)

    def minibatch(self, steps: Transitions, weights: np.ndarray, random: np.random.Generator) -> Replayed:
        shapes = (len(weights), self.settings.n_step, LATENT_SIZE), (len(weights), self.policy.action_size)
        latents, actions = (random.standard_normal(shape, np.float32) for shape in shapes)
        bonus_weight = np.array(self.settings.int_coeff * max(0, 1 - self._fraction_done / BONUS_FRACTION), np.float32)
        batch: Replayed = super().minibatch(steps, weights, random)
        if steps.window is None:  # a single step, whose goal hindsight may have changed
            window = Window((), steps.actions[:, None], steps.returns[:, None], (), np.ones_like(weights)[:, None])
            batch = batch._replace(window=window)
        return batch._replace(noise=Noise(latents, actions, bonus_weight))

    def update(
        self, steps: Transitions, weights: np.ndarray, random: np.random.Generator, fraction_done: float
    ) -> tuple[Metrics, np.ndarray]:
        self._fraction_done = fraction_done
        metrics, errors = super().update(steps, weights, random, fraction_done)
        if metrics.pop("out_of_range", 0):
            raise RunError(
                f"a discounted return is beyond ±{histograms.LARGEST_VALUE:,.0f}, which dbac's critic cannot hold; "
                "scale the environment's rewards down, or lower gamma"
            )
        return metrics, errors
