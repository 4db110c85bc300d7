"""The intrinsic curiosity module (Pathak et al. 2017).

Features φ learn to tell which action led from o to o′. A forward model f learns to predict them, without changing them.

    loss = (1 − β)·(−log p(a | φ(o), φ(o′))) + β·bonus          bonus = ½·mean((f(φ(o), a) − φ(o′))²)
"""

from tfrl.config.settings.curiosity import ICMSettings
from tfrl.nets.steps import Steps
from tfrl.optim.objective import Terms
from tfrl.policies.actions import action_loss
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.networks import make_forward_model, make_mlp
from tfrl.runtime.backend import tf


class ICM(Bonus):
    Settings = ICMSettings
    reward_term = "forward_loss"

    def build(self) -> None:
        size = self.feature_size
        self.encoder = self.make_encoder()
        self.inverse = make_mlp(2 * size, [size], self.action_size)
        self.forward = make_forward_model(size, self.action_size, size)

    def loss(self, steps: Steps) -> Terms:
        beta = self.settings.icm_forward_weight
        features, next_features = self.encode(steps.inputs), self.encode(steps.next_inputs)
        guesses = self.inverse(tf.concat([features, next_features], axis=-1))
        inverse_loss = action_loss(self.action_space, guesses, steps.actions)
        predicted = self.forward([tf.stop_gradient(features), steps.action_vectors])
        forward_loss = 0.5 * tf.reduce_mean(tf.square(predicted - tf.stop_gradient(next_features)), axis=-1)
        loss = (1 - beta) * inverse_loss + beta * forward_loss
        return {"loss": loss, "inverse_loss": inverse_loss, "forward_loss": forward_loss}
