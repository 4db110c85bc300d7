"""`tfrl export`: write a policy as a SavedModel, or for ONNX Runtime or LiteRT."""

from collections.abc import Sequence
from pathlib import Path

from tfrl.cli.trained import agent_parser, load
from tfrl.config.exports import SUFFIXES, export_format
from tfrl.world import connect

DESCRIPTION = (
    "Write a policy from a batch of raw observations to actions, preprocessing included. It runs without tfrl."
)
_USES = {
    "savedmodel": "tf.saved_model.load(path)(observations)",
    "onnx": "onnxruntime.InferenceSession(path).run(['action'], {'observation': observations})",
    "tflite": "Interpreter(path).get_signature_runner()(observation=observations)",
}


def main(arguments: Sequence[str]) -> int:
    parser = agent_parser("export", DESCRIPTION)
    parser.add_argument("--format", choices=list(SUFFIXES), help="[by the output's suffix, or else savedmodel]")
    parser.add_argument("-o", "--output", type=Path, help="a new folder or file [policy, with the format's suffix]")
    flags = parser.read(arguments)
    if connect().rank != 0:
        return 0
    output = (flags.output or Path("policy" + SUFFIXES.get(flags.format, ""))).expanduser()
    format = export_format(output, flags.format)
    model, _ = load(flags)
    from tfrl.inference.export import export_policy

    export_policy(model, output, format)
    print(f"wrote {output}; {_USES[format]} gives actions")
    return 0
