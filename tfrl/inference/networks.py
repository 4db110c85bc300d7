"""An agent's networks as functions of raw observations in TensorFlow alone, and as Keras models."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from gymnasium import spaces

from tfrl.core.images import ArrangedBox
from tfrl.core.spaces import leaves
from tfrl.model.model import Model
from tfrl.policies.assessment import acting_layers, assess, valuing_layers
from tfrl.runtime.backend import keras, standard_layers, tf


class OpenNetworks:
    """The models hold the agent's own layers. Those of a policy with a memory take `[observations, carry]`."""

    def __init__(self, model: Model) -> None:
        self._space, self._policy = model.observation_space, model.policy
        self._foreground, self.carry_size = model.foreground, model.policy.carry_size

    def signature(self) -> list[Any]:
        """A batch of observations as the environment returns them, and then the carry of a policy with a memory."""
        carry = [tf.TensorSpec((None, self._policy.carry_size), name="carry")] if self._policy.remembers else []
        return [_specs(self._space, "observation"), *carry]

    def act(self, observations: Any, *carry: tf.Tensor) -> Any:
        """The most likely actions; for a policy with a memory, those and the next carry."""
        _, actions, next_carry = self._policy.choose(*self._read(observations, *carry))
        return (actions, next_carry) if carry else actions

    @functools.cached_property
    def encoder(self) -> keras.Model:
        def encode(observations: Any) -> tf.Tensor:
            return self._policy.encode(self._read(observations)[0])

        return _as_model("encoder", encode, self.signature()[:1], [self._policy.encoder])

    @functools.cached_property
    def policy(self) -> keras.Model:
        return _as_model("policy", self.act, self.signature(), acting_layers(self._policy))

    @functools.cached_property
    def critic(self) -> keras.Model:
        def value(*inputs: Any) -> tf.Tensor:
            return assess(self._policy, *self._read(*inputs)).values

        return _as_model("critic", value, self.signature(), valuing_layers(self._policy))

    def _read(self, observations: Any, carry: tf.Tensor | None = None) -> tuple[Sequence[tf.Tensor], tf.Tensor]:
        pairs = zip(leaves(self._space), tf.nest.flatten(observations), strict=True)
        parts = [_arranged(leaf, part) for (_, leaf), part in pairs]
        if self._foreground:
            cameras = [(name,) for name in self._foreground.panorama.cameras] or [()]
            places = [place for place, (path, _) in enumerate(leaves(self._space)) if path in cameras]
            shown = self._foreground.shown_in_graph(tf.concat([parts[place] for place in places], axis=2))
            for place, part in zip(places, tf.split(shown, len(places), axis=2), strict=True):
                parts[place] = part
        if carry is None:
            carry = tf.zeros([tf.shape(parts[0])[0], self._policy.carry_size])
        return self._policy.reader.arrays_in_graph(parts), carry


class _Function(keras.Layer):
    """A function of flat tensors as a layer, whose weights are those of the layers that it uses."""

    def __init__(self, function: Any, layers: Sequence[keras.Layer]) -> None:
        super().__init__(autocast=False)
        self._function, self._used = function, list(layers)
        self.built = True

    def call(self, inputs: list[tf.Tensor]) -> Any:
        return self._function(*inputs)


def _as_model(
    name: str, function: Callable[..., Any], signature: list[Any], layers: Sequence[keras.Layer]
) -> keras.Model:
    def of_leaves(*tensors: tf.Tensor) -> Any:
        return function(*tf.nest.pack_sequence_as(signature, tensors))

    with standard_layers():
        inputs = tf.nest.map_structure(_keras_input, signature)
        outputs = _Function(of_leaves, layers)(tf.nest.flatten(inputs))
        return keras.Model(inputs if len(inputs) > 1 else inputs[0], outputs, name=name)


def _keras_input(spec: tf.TensorSpec) -> keras.KerasTensor:
    """Keras wants the inputs in a dict named by their keys."""
    name = spec.name.removeprefix("observation_").replace("/", "_")
    return keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name)


def _specs(space: spaces.Space, name: str) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _specs(part, f"{name}_{key}") for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_specs(part, f"{name}_{place}") for place, part in enumerate(space.spaces))
    shape = space.layout.shape if isinstance(space, ArrangedBox) else space.shape or ()
    return tf.TensorSpec((None, *shape), space.dtype, name=name)


def _arranged(space: spaces.Space, values: tf.Tensor) -> tf.Tensor:
    if not isinstance(space, ArrangedBox):
        return values
    return tf.reshape(tf.transpose(values, space.layout.batch_order), [-1, *space.shape])
