"""A policy as a SavedModel, an ONNX file or a LiteRT file, which run without tfrl."""

import contextlib
import io
import json
import re
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.config.exports import FORMS, export_format
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.errors import InputError, RunError
from tfrl.core.writing import PARTIAL_SUFFIX, explained, replacing
from tfrl.envs.media import quiet_codecs
from tfrl.inference.networks import OpenNetworks
from tfrl.inference.robot import RobotNetworks
from tfrl.model.model import Model
from tfrl.policies.actions import single_precision
from tfrl.runtime.backend import tf

ONNX_OPSET = 17

Networks = OpenNetworks | RobotNetworks


def export_policy(model: Model, path: Path, format: str | None = None, form: str | None = None) -> Path | None:
    """Writes the function from a batch of inputs to the most likely "action".

    In the form "observations", its input is "observation", and a policy with a memory also takes and gives a "carry".
    In the form "robot", it takes each sensor's latest reading and a "carry". The file that says so is returned.
    """
    format, form = export_format(path, format), form or default_form(model.config[EnvSettings])
    if form not in FORMS:
        raise InputError(f"form must be {' or '.join(FORMS)}, not {form!r}")
    notes = path.with_name(f"{path.name}.json")
    if form == "robot" and notes.exists():
        raise InputError(f"{notes} already exists; export needs a new file")
    model = model if format == "savedmodel" else _in_float32(model)
    networks = RobotNetworks(model) if form == "robot" else OpenNetworks(model)
    if format == "savedmodel":
        _write_saved_model(networks, path)
    else:
        content = (_as_onnx if format == "onnx" else _as_tflite)(networks)
        with replacing(path) as file:
            file.write(content)
    if not isinstance(networks, RobotNetworks):
        return None
    with replacing(notes) as file:
        file.write(json.dumps(networks.describe(), indent=2).encode())
    return notes


def default_form(settings: EnvSettings) -> str:
    return "robot" if settings.has_sensors else "observations"


def _named_inputs(networks: Networks) -> list[Any]:
    """Any character of a key that a graph's name cannot hold becomes an underscore."""
    specs = tf.nest.flatten(signature := networks.signature())
    names = [re.sub(r"[^A-Za-z0-9_./-]", "_", spec.name) for spec in specs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two parts of the observation would both be the input {repeated[0]}; rename one of the keys")
    named = [tf.TensorSpec(spec.shape, spec.dtype, name) for spec, name in zip(specs, names, strict=True)]
    return list(tf.nest.pack_sequence_as(signature, named))


def _serving_function(networks: Networks, carry_name: str = "carry") -> Any:
    carry_name = "next_carry" if isinstance(networks, RobotNetworks) else carry_name

    def act(observation: Any, *carry: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = networks.act(observation, *carry)
        return {"action": outputs[0], carry_name: outputs[1]} if carry else {"action": outputs}

    return tf.function(act, input_signature=_named_inputs(networks), autograph=False)


def _write_saved_model(networks: Networks, path: Path, carry_name: str = "carry") -> None:
    module = tf.Module()
    module.__call__ = tf.function(
        lambda *inputs: networks.act(*inputs), input_signature=_named_inputs(networks), autograph=False
    )
    module.weights = list(module.__call__.get_concrete_function().variables)
    module.first_carry = tf.Variable(tf.zeros((1, networks.carry_size)), trainable=False)

    partial = path.resolve().with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with explained(path):
            partial.mkdir(parents=True)
            tf.saved_model.save(module, str(partial), signatures=_serving_function(networks, carry_name))
            partial.replace(path)
    except tf.errors.OpError as error:  # which is how TensorFlow reports a full disk
        raise RunError(f"cannot write {path}: {error.message.rpartition(';')[2].strip()}") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _as_onnx(networks: Networks) -> bytes:
    import onnx
    import tf2onnx

    function = _serving_function(networks, "next_carry")  # ONNX has one namespace for inputs and outputs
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


def _as_tflite(networks: Networks) -> bytes:
    with tempfile.TemporaryDirectory() as folder, quiet_codecs(), contextlib.redirect_stdout(io.StringIO()):
        with single_precision():  # LiteRT has no arithmetic in float64
            _write_saved_model(networks, Path(folder, "policy"), "next_carry")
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
