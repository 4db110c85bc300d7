"""A policy as a TensorFlow SavedModel, which runs without tfrl."""

import shutil
import uuid
from pathlib import Path
from typing import Any

from gymnasium import spaces

from tfrl.backend import tf
from tfrl.errors import InputError
from tfrl.rundir.writing import PARTIAL_SUFFIX, explained
from tfrl.training.model import Model


def export_policy(model: Model, path: Path) -> None:
    """`tf.saved_model.load(path)(observations)` gives the most likely actions for a batch of raw observations."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists; export needs a new or empty folder")
    policy = model.policy

    def act(observation: Any) -> tf.Tensor:
        parts = tf.nest.flatten(observation)  # in the order of sorted keys, like the reader
        return policy.greedy_actions(policy.reader.arrays_in_graph(parts))

    signature = [_specs(model.observation_space, "observation")]
    module = tf.Module()
    module.__call__ = tf.function(act, input_signature=signature, autograph=False)
    module.weights = list(module.__call__.get_concrete_function().variables)
    serve = tf.function(lambda observation: {"action": act(observation)}, input_signature=signature, autograph=False)

    partial = path.resolve().with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with explained(path):
            partial.mkdir(parents=True)
            tf.saved_model.save(module, str(partial), signatures=serve)
            partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _specs(space: spaces.Space, name: str) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _specs(part, f"{name}_{key}") for key, part in space.items()}
    return tf.TensorSpec((None, *(space.shape or ())), space.dtype, name=name)
