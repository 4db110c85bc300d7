"""`tfrl export`: write a policy as a SavedModel, or for ONNX Runtime or LiteRT."""

from collections.abc import Sequence
from pathlib import Path

from tfrl.cli.trained import agent_parser, load
from tfrl.config.exports import FORMS, SUFFIXES, export_format
from tfrl.rundir.checkpoints import read_agent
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
    parser.add_argument(
        "--form",
        choices=FORMS,
        help="robot takes raw camera frames and gives the actuators' units [robot with sensors, or else observations]",
    )
    parser.add_argument("-o", "--output", type=Path, help="a new folder or file [policy, with the format's suffix]")
    flags = parser.read(arguments)
    if connect().rank != 0:
        return 0
    output = (flags.output or Path("policy" + SUFFIXES.get(flags.format, ""))).expanduser()
    format = export_format(output, flags.format)
    settings = read_agent(flags.run, best=flags.best)["settings"]
    has_sensors = any(settings.get(name) for name in ("cameras", "proprio", "depth"))
    model, _ = load(flags, makes_env=flags.form == "robot" or (has_sensors and not flags.form))
    from tfrl.inference.export import export_policy

    notes = export_policy(model, output, format, flags.form)
    use = f"{notes} states its control rate and inputs" if notes else f"{_USES[format]} gives actions"
    print(f"wrote {output}; {use}")
    return 0
