"""A user's own Keras torso, and how it travels with a saved agent."""

import json
import logging
from collections.abc import Callable
from typing import Self

from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.runtime.backend import keras, tf


class CustomTorso:
    """Applies a new copy of the user's layer each time, so that actor and critic never share weights by accident."""

    def __init__(self, source: keras.Layer | Callable[[], keras.Layer]) -> None:
        if not callable(source):
            raise InputError(f"torso must be a Keras layer or a function that returns one, not {source!r}")
        self._source = source
        self._recipe: str | None = None
        self._is_checked = False

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        source = self._source
        layer = type(source).from_config(source.get_config()) if isinstance(source, keras.Layer) else source()
        if not isinstance(layer, keras.Layer):
            raise InputError(f"torso must return a Keras layer, not {layer!r}")
        if self._recipe is None:
            self._recipe = _recipe_of(layer)
        features = keras.layers.Flatten()(layer(inputs))
        if isinstance(source, keras.Layer) and source.weights:  # it may have been trained
            layer.set_weights(source.get_weights())
        if not self._is_checked:
            _warn_of_output_losses(layer, inputs.shape[1:])
            self._is_checked = True
        return features

    def state(self) -> State:
        return {"recipe": self._recipe}

    @classmethod
    def from_state(cls, state: State) -> Self:
        def rebuild() -> keras.Layer:
            try:
                return keras.saving.deserialize_keras_object(json.loads(state["recipe"]), safe_mode=True)
            except (TypeError, ValueError, ImportError):
                raise InputError(
                    "this agent's torso holds your own code, which is never saved; "
                    "pass it again: tfrl.load(path, policy_kwargs={'torso': ...})"
                ) from None

        return cls(rebuild)


def refuse_training_noise(torso: keras.Layer) -> None:
    """A policy must be the same function when it acts and when it learns, so no layer ever runs in training mode."""
    for layer in torso._flatten_layers():
        amounts = (getattr(layer, name, 0) for name in ("rate", "stddev", "dropout", "factor"))
        is_random = any(word in type(layer).__name__ for word in ("Dropout", "Noise", "Random", "Attention"))
        if is_random and layer.trainable and any(amounts):
            raise InputError(
                f"the torso's {type(layer).__name__} would do nothing, since a policy acts and learns without such "
                "noise; leave it out, or set its trainable to False"
            )


def _warn_of_output_losses(layer: keras.Layer, shape: tuple[int, ...]) -> None:
    """Keras sums these over a batch, so they would depend on how the ranks share it."""
    layer(tf.zeros((1, *shape)))
    if len(layer.losses) > sum(weight.regularizer is not None for weight in layer.trainable_weights):
        logging.getLogger("tfrl").warning(
            "the torso's activity_regularizer and add_loss are ignored; penalise its features with one of aux_losses"
        )


def _recipe_of(layer: keras.Layer) -> str | None:
    """Keras' description of the layer as JSON, or None if it has none."""
    try:
        return json.dumps(keras.saving.serialize_keras_object(layer))
    except (TypeError, ValueError, NotImplementedError):
        return None
