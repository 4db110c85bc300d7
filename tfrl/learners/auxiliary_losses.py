"""The built-in auxiliary losses."""

from typing import cast

from tfrl.core.errors import InputError
from tfrl.nets.steps import Steps
from tfrl.nets.torsos import dense
from tfrl.ops import losses
from tfrl.optim.objective import Terms
from tfrl.policies.actor_critic import ActorCritic
from tfrl.policies.auxiliary import AuxiliaryLoss, Encode
from tfrl.policies.gaussians import GaussianHead
from tfrl.policies.teacher import TeacherNetwork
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


class Foresight(AuxiliaryLoss):
    """From an observation and the next actions, predict the bonus's features after each of them.

    That takes the body's pose and speeds, which a rare reward hardly teaches. The targets are as free of the background
    as the bonus is, and get no gradient.
    """

    horizon = 8

    def build(self, feature_size: int) -> None:
        self.hidden = dense(feature_size, "relu")
        self.output: keras.Layer | None = None  # its width is the bonus's, which the first steps show

    def loss(self, steps: Steps, encode: Encode) -> Terms:
        targets = steps.later_features
        self.output = self.output or dense(self.horizon * targets.shape[-1], gain=0.1)
        actions = tf.reshape(steps.later_actions, [-1, self.horizon * self.action_size])
        guesses = self.output(self.hidden(tf.concat([encode(steps.inputs), actions], axis=-1)))
        errors = tf.reduce_mean(tf.square(tf.reshape(guesses, tf.shape(targets)) - targets), axis=-1)
        return {"loss": tf.reduce_mean(tf.sequence_mask(steps.reach, self.horizon, tf.float32) * errors, axis=-1)}


class Consistency(AuxiliaryLoss):
    """An augmented observation should have the features of the plain one (Raileanu et al. 2021; Hansen and Wang 2021).

    The learner's own loss never sees an augmentation, so its probability ratios and targets stay right.
    """

    weight = 0.6  # more slows the learner down, since features that tell nothing agree best

    def loss(self, steps: Steps, encode: Encode) -> Terms:
        errors = encode(steps.augmented_inputs) - tf.stop_gradient(encode(steps.inputs))
        return {"loss": self.weight * tf.reduce_mean(tf.square(errors), axis=-1)}


class Sparsity(AuxiliaryLoss):
    """Each map of the encoder's first layer should respond in few places.

    A background fills the picture, and a body does not. So a response to the background costs much and is given up,
    while the task's gradient easily outweighs the cost of one to the body.
    """

    weight = 0.07  # beside a learner's loss, at an `aux_coeff` of 1

    def loss(self, steps: Steps, encode: Encode) -> Terms:
        if not (maps := self.policy.encoded(steps.inputs).maps):
            raise InputError("the loss sparsity needs images, read by one of tfrl's own encoders")
        spread = losses.spread(*maps)
        return {"loss": self.weight * spread, "spread": spread}


class Teacher(AuxiliaryLoss):
    """In the states that the policy reaches, it should act as a teacher who sees them would (Ross et al. 2011).

    A picture leaves the state in doubt, and the mean of the teacher's possible actions may suit none of the cases. So
    the policy also climbs the teacher's critics, which know what a mistake costs (Pinto et al. 2018). And its features
    should tell the state, which is a richer signal than a few actions are.
    """

    action_std = 0.25  # enough to show the policy how to recover from its mistakes
    action_weight, q_weight = 0.5, 0.07

    def build(self, feature_size: int) -> None:
        if not isinstance(getattr(self.policy, "head", None), GaussianHead) or self.policy.settings.squash_output:
            raise InputError("the teacher needs an on-policy learner with plain Gaussian actions")
        if not self.state_size:
            raise InputError("the teacher sees the simulator's state; give privileged states")
        self.network = TeacherNetwork(self.state_size, self.action_size)
        self.head = dense(self.state_size, gain=0.1)

    def loss(self, steps: Steps, encode: Encode) -> Terms:
        policy = cast(ActorCritic, self.policy)
        features = encode(steps.inputs)
        mean, std = policy.head.summary(policy.head(features))
        action_error = tf.reduce_mean(tf.square(mean - self.network(steps.states)), axis=-1)
        state_error = tf.reduce_mean(tf.square(self.head(features) - self.network.standardized(steps.states)), axis=-1)
        std_error = tf.reduce_mean(tf.square(tf.math.log(std / self.action_std)), axis=-1)
        q_value = self.network.q_value(steps.states, mean) / self.action_size
        loss = self.action_weight * action_error - self.q_weight * q_value + std_error + state_error
        return {"loss": loss, "action_error": action_error, "state_error": state_error, "worth": q_value}


AUXILIARY_LOSSES: dict[str, type[AuxiliaryLoss]] = {
    kind.name: kind for kind in (Inverse, Foresight, Consistency, Sparsity, Teacher)
}
