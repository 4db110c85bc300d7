"""A policy as a TensorFlow SavedModel, which runs without tfrl."""

import shutil
import uuid
from pathlib import Path
from typing import Any

from gymnasium import spaces

from tfrl.core.errors import InputError
from tfrl.core.images import ArrangedBox
from tfrl.core.spaces import leaves
from tfrl.model.model import Model
from tfrl.rundir.writing import PARTIAL_SUFFIX, explained
from tfrl.runtime.backend import tf


def export_policy(model: Model, path: Path) -> None:
    """`tf.saved_model.load(path)(observations)` gives the most likely actions for a batch of raw observations.

    A policy with a memory is called with `(observations, carry)`, and returns `(actions, carry)`.
    """
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists; export needs a new or empty folder")
    policy = model.policy

    def act(observation: Any, *carry: tf.Tensor) -> dict[str, tf.Tensor]:
        pairs = zip(leaves(model.observation_space), tf.nest.flatten(observation), strict=True)
        parts = [_arranged(leaf, part) for (_, leaf), part in pairs]
        memory = carry[0] if carry else tf.zeros([tf.shape(parts[0])[0], policy.carry_size])
        _, action, memory = policy.choose(policy.reader.arrays_in_graph(parts), memory)
        return {"action": action, "carry": memory} if carry else {"action": action}

    def call(*inputs: Any) -> Any:
        outputs = act(*inputs)
        return (outputs["action"], outputs["carry"]) if policy.remembers else outputs["action"]

    signature = [_specs(model.observation_space, "observation")]
    signature += [tf.TensorSpec((None, policy.carry_size), name="carry")] if policy.remembers else []
    module = tf.Module()
    module.__call__ = tf.function(call, input_signature=signature, autograph=False)
    module.weights = list(module.__call__.get_concrete_function().variables)
    module.first_carry = tf.Variable(policy.first_carry(1), trainable=False)
    serve = tf.function(act, input_signature=signature, autograph=False)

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
    if isinstance(space, spaces.Tuple):
        return tuple(_specs(part, f"{name}_{place}") for place, part in enumerate(space.spaces))
    shape = space.layout.shape if isinstance(space, ArrangedBox) else space.shape or ()
    return tf.TensorSpec((None, *shape), space.dtype, name=name)


def _arranged(space: spaces.Space, values: tf.Tensor) -> tf.Tensor:
    if not isinstance(space, ArrangedBox):
        return values
    return tf.reshape(tf.transpose(values, space.layout.batch_order), [-1, *space.shape])
