"""Generative adversarial imitation (Ho and Ermon 2016): a reward for steps that pass for the expert's."""

import functools
import logging
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.algorithms import GAILSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.data import Demonstrations, Metrics, Segment, State, average, flat
from tfrl.core.ranges import scaled
from tfrl.nets.inputs import as_vectors, vector_size
from tfrl.nets.observations import ObservationReader
from tfrl.nets.steps import Steps
from tfrl.nets.torsos import dense, encode_image, mlp, observation_network
from tfrl.nets.weights import Networks
from tfrl.ops import losses
from tfrl.ops.minibatches import minibatches
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective, Terms
from tfrl.rewards import CHUNK_SIZE
from tfrl.runtime.backend import keras, tf
from tfrl.runtime.graphs import Compiled
from tfrl.world import World


class Discriminator:
    """D(s, a) is the probability that a step is the expert's. Its statistics cover both its and the policy's steps."""

    chunk_size = CHUNK_SIZE

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        sizes: PolicySettings,
        settings: GAILSettings,
        expert: Demonstrations | None,
        world: World,
    ) -> None:
        self._action_space = scaled(action_space) if sizes.scale_actions else action_space
        self._settings, self._expert, self._world = settings, expert, world
        self._reader = ObservationReader(observation_space, sizes.torso, standardized=True)
        encode = functools.partial(encode_image, settings=sizes)
        self._encoder = observation_network(self._reader.inputs, encode, finish=lambda features: features)
        joined = keras.Input((self._encoder.output_shape[-1] + vector_size(action_space),))
        hidden = mlp(joined, [settings.hidden_size_adversary] * 2, "tanh")
        self._classifier = keras.Model(joined, dense(1, gain=0.1)(hidden))
        self._networks = Networks(encoder=self._encoder, judge=self._classifier)

        variables = self._networks.variables
        self._adam = Adam(Objective("discriminator", self.terms, variables, world, xla=not self._reader.has_images))
        self._logits = Compiled(self.logits, any_batch=True)
        self._segments_seen = 0
        self._may_warn = settings.gail_reward == "positive" and world.rank == 0

    def logits(self, observations: Sequence[tf.Tensor], actions: tf.Tensor) -> tf.Tensor:
        features = self._encoder(self._reader(observations))
        return self._classifier(tf.concat([features, as_vectors(self._action_space, actions)], axis=-1))[:, 0]

    def reward(self, steps: Steps) -> np.ndarray:
        logits = self._logits(self._reader.arrays(steps.observations), steps.actions)
        return logits if self._settings.gail_reward == "logit" else np.logaddexp(0, logits)  # = −log(1 − D)

    def terms(self, observations: Sequence[tf.Tensor], actions: tf.Tensor, is_expert: tf.Tensor) -> Terms:
        logits = self.logits(observations, actions)
        loss = losses.discriminator_loss(logits, is_expert, self._settings.adversary_entcoeff)
        return {"loss": loss, "accuracy": tf.equal(logits > 0, is_expert > 0)}

    def update(self, segment: Segment) -> Metrics:
        """Trains on the first of every `g_step` segments, against as many of the expert's steps."""
        if self._may_warn and segment.terminated.any():
            self._may_warn = False
            logging.getLogger("tfrl").warning(
                "episodes end at different times, and gail_reward positive rewards every step, so it favours long "
                "episodes whatever the expert does; if the task is to finish, set gail_reward to logit"
            )
        self._segments_seen += 1
        if (self._segments_seen - 1) % self._settings.g_step:
            return {}
        expert = self._expert
        assert expert is not None
        drawn = flat(
            segment.key.per_env("expert", lambda random: random.integers(len(expert.actions), size=segment.steps))
        )
        both = [segment.observations[: segment.size], expert.observations[drawn]]
        self._reader.measure(both, self._world, images=self._segments_seen == 1)

        steps = []
        for rows in minibatches(segment.key, segment.steps, self._settings.d_step, "discriminator", epoch=0):
            pairs = zip(*(self._reader.arrays(observations[rows]) for observations in both), strict=True)
            observations = tuple(np.concatenate(pair) for pair in pairs)
            actions = np.concatenate([flat(segment.executed)[rows], expert.actions[drawn[rows]]])
            is_expert = np.repeat(np.array([0, 1], np.float32), len(rows))
            steps.append(self._adam.step(observations, actions, is_expert, step_size=self._settings.d_stepsize))
        return average(steps)

    def state(self) -> State:
        return {
            "networks": self._networks.state(),
            "reader": self._reader.state(),
            "adam": self._adam.state(),
            "segments_seen": self._segments_seen,
        }

    def load_state(self, state: State) -> None:
        self._networks.load_state(state["networks"])
        self._reader.load_state(state["reader"])
        self._adam.load_state(state["adam"])
        self._segments_seen = state["segments_seen"]
