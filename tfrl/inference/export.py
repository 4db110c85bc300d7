"""A policy as a SavedModel, an ONNX file or a LiteRT file, which run without tfrl."""

import contextlib
import io
import re
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.config.exports import export_format
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.errors import InputError, RunError
from tfrl.core.writing import PARTIAL_SUFFIX, explained, replacing
from tfrl.envs.media import quiet_codecs
from tfrl.inference.networks import OpenNetworks
from tfrl.model.model import Model
from tfrl.policies.actions import single_precision
from tfrl.runtime.backend import tf

ONNX_OPSET = 17


def export_policy(model: Model, path: Path, format: str | None = None) -> None:
    """Writes the function from a batch of raw observations to the most likely actions.

    Its inputs are "observation" and its outputs "action". A policy with a memory also takes and gives a "carry".
    """
    format = export_format(path, format)
    if format == "savedmodel":
        _write_saved_model(model, path)
        return
    content = (_as_onnx if format == "onnx" else _as_tflite)(_in_float32(model))
    with replacing(path) as file:
        file.write(content)


def _named_inputs(networks: OpenNetworks) -> list[Any]:
    """Any character of a key that a graph's name cannot hold becomes an underscore."""
    specs = tf.nest.flatten(signature := networks.signature())
    names = [re.sub(r"[^A-Za-z0-9_./-]", "_", spec.name) for spec in specs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two parts of the observation would both be the input {repeated[0]}; rename one of the keys")
    named = [tf.TensorSpec(spec.shape, spec.dtype, name) for spec, name in zip(specs, names, strict=True)]
    return list(tf.nest.pack_sequence_as(signature, named))


def _serving_function(model: Model, carry_name: str = "carry") -> Any:
    networks = OpenNetworks(model)

    def act(observation: Any, *carry: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = networks.act(observation, *carry)
        return {"action": outputs[0], carry_name: outputs[1]} if carry else {"action": outputs}

    return tf.function(act, input_signature=_named_inputs(networks), autograph=False)


def _write_saved_model(model: Model, path: Path, carry_name: str = "carry") -> None:
    networks, module = OpenNetworks(model), tf.Module()
    module.__call__ = tf.function(
        lambda *inputs: networks.act(*inputs), input_signature=_named_inputs(networks), autograph=False
    )
    module.weights = list(module.__call__.get_concrete_function().variables)
    module.first_carry = tf.Variable(model.policy.first_carry(1), trainable=False)

    partial = path.resolve().with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with explained(path):
            partial.mkdir(parents=True)
            tf.saved_model.save(module, str(partial), signatures=_serving_function(model, carry_name))
            partial.replace(path)
    except tf.errors.OpError as error:  # which is how TensorFlow reports a full disk
        raise RunError(f"cannot write {path}: {error.message.rpartition(';')[2].strip()}") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _as_onnx(model: Model) -> bytes:
    import onnx
    import tf2onnx

    function = _serving_function(model, "next_carry")  # ONNX has one namespace for inputs and outputs
    with quiet_codecs():
        proto, _ = tf2onnx.convert.from_function(
            function, function.input_signature, opset=ONNX_OPSET, custom_op_handlers={"Erfc": (_erfc_by_erf, [])}
        )
    if unknown := {node.op_type for node in proto.graph.node if not onnx.defs.has(node.op_type, node.domain)}:
        raise InputError(f"ONNX lacks this policy's operations {', '.join(sorted(unknown))}; export a savedmodel")
    return bytes(proto.SerializeToString())


def _erfc_by_erf(graph: Any, node: Any, *_: Any) -> None:
    """erfc x = 1 − erf x. Keras' GELU needs it, and tf2onnx lacks it."""
    one = graph.make_const(f"{node.name}/one", np.ones((), np.float32))
    erf = graph.make_node("Erf", node.input)
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


def _as_tflite(model: Model) -> bytes:
    with tempfile.TemporaryDirectory() as folder, quiet_codecs(), contextlib.redirect_stdout(io.StringIO()):
        with single_precision():  # LiteRT has no arithmetic in float64
            _write_saved_model(model, Path(folder, "policy"), "next_carry")
        converter = tf.lite.TFLiteConverter.from_saved_model(str(Path(folder, "policy")))
        try:
            return bytes(converter.convert())
        except Exception as error:  # the converter's own class is not public
            lines = str(error).splitlines() or [type(error).__name__]
            cause = next((line for line in lines if line.startswith("TF Select ops")), lines[0][:200])
            raise InputError(f"LiteRT cannot run this policy ({cause}); export a savedmodel") from error


def _in_float32(model: Model) -> Model:
    """Neither runtime multiplies in bfloat16. The weights are float32 anyway."""
    if model.config[PolicySettings].precision == "float32":
        return model
    config = model.config.replace(precision="float32")
    copy = Model(config, model.observation_space, model.action_space, model.world, torso=model.torso)
    copy.load_state(model.state())
    return copy
