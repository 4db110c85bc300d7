"""What any kind of policy makes of observations, apart from acting, and which of its layers take part."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from tfrl.core.errors import InputError
from tfrl.ops import histograms
from tfrl.policies.actor_critic import ActorCritic
from tfrl.policies.control import ControlPolicy
from tfrl.policies.dbac import ContinuousBottleneckPolicy, DiscreteBottleneckPolicy
from tfrl.policies.options import OptionPolicy
from tfrl.policies.policy import Policy
from tfrl.policies.q_values import QPolicy
from tfrl.runtime.backend import keras, tf

_ONLY_TRAINED = ("auxiliary", "bottleneck")


class Assessment(NamedTuple):
    outputs: tf.Tensor  # [B, P]: what the action is chosen from. Unlike the action, it changes smoothly.
    values: tf.Tensor  # [B]


@functools.singledispatch
def assess(policy: Policy, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> Assessment:
    """`observations` are the reader's arrays."""
    raise InputError(f"a {type(policy).__name__} has no critic that tfrl knows how to ask")


@assess.register
def _(policy: ActorCritic, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> Assessment:
    features, values, _ = policy.look(observations, carry)
    return Assessment(tf.concat(policy.head.summary(policy.head(features)), axis=1), values[:, 0])


@assess.register
def _(policy: OptionPolicy, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> Assessment:
    features = policy.encode(observations)
    outputs = [tf.nn.softmax(policy.actor.layers["chooser"](features)), policy.head(features)]
    return Assessment(tf.concat(outputs, axis=1), policy.explore(observations, carry, None)[-1][:, 0])


@assess.register
def _(policy: QPolicy, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> Assessment:
    return _of_values(policy.q.step(observations, carry)[0])


@assess.register
def _(policy: ControlPolicy, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> Assessment:
    features = policy.encode(observations)
    actions = tf.tanh(policy.actor(features)[:, : policy.action_size])
    return Assessment(actions, tf.reduce_min(policy.critics([features, actions]), axis=1))


@assess.register
def _(policy: ContinuousBottleneckPolicy, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> Assessment:
    features = policy.encode(observations)
    actions = tf.tanh(policy.actor(features))
    states = policy.critic_state(features, tf.zeros_like(features[:, 0]), shown=0.0)  # an observation has no reward
    return Assessment(actions, histograms.mean(policy.critic([states, actions])))


@assess.register
def _(policy: DiscreteBottleneckPolicy, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> Assessment:
    return _of_values(policy.values(policy.encode(observations)))


def _of_values(values: tf.Tensor) -> Assessment:
    return Assessment(values - tf.reduce_mean(values, axis=1, keepdims=True), tf.reduce_max(values, axis=1))


def acting_layers(policy: Policy) -> list[keras.Layer]:
    idle = _ONLY_TRAINED if isinstance(policy, DiscreteBottleneckPolicy) else ("critic", *_ONLY_TRAINED)
    return _layers(policy, [role for role in policy.networks if role not in idle])


def valuing_layers(policy: Policy) -> list[keras.Layer]:
    if not isinstance(policy, ActorCritic):
        return _layers(policy, [role for role in policy.networks if role not in _ONLY_TRAINED])
    body = {name: layer for name, layer in policy.actor.layers.items() if name in ("torso", "lstm")}
    return list({**body, **policy.critic.layers}.values())


def _layers(policy: Policy, roles: Sequence[str]) -> list[keras.Layer]:
    return [layer for role in roles for layer in policy.networks[role].layers.values()]
