"""Initialising networks from a seed, and saving their weights."""

import contextlib
import random
from collections.abc import Iterator, Mapping

from tfrl.core.data import State
from tfrl.core.randomness import stream
from tfrl.runtime.backend import keras, standard_layers


@contextlib.contextmanager
def seeded_weights(seed: int, purpose: str) -> Iterator[None]:
    """Seeds every Keras initialiser made within the block, a user's own too, and makes its layers float32.

    Keras takes their seeds from Python's `random`, whose state is put back afterwards.
    """
    before = random.getstate()
    random.seed(int(stream(seed, f"{purpose} weights").integers(2**63)))
    try:
        with standard_layers():
            yield
    finally:
        random.setstate(before)


class Networks:
    """Named Keras layers that are saved together."""

    def __init__(self, **layers: keras.Layer) -> None:
        self.layers: Mapping[str, keras.Layer] = layers

    @property
    def variables(self) -> list[keras.Variable]:
        return [variable for layer in self.layers.values() for variable in layer.trainable_variables]

    @property
    def sublayers(self) -> list[keras.Layer]:
        return [part for layer in self.layers.values() for part in layer._flatten_layers()]

    def state(self) -> State:
        return {name: layer.get_weights() for name, layer in self.layers.items()}

    def load_state(self, state: State) -> None:
        for name, layer in self.layers.items():
            layer.set_weights(state[name])
