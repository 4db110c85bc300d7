"""`tfrl export`: write a policy as a SavedModel."""

from collections.abc import Sequence
from pathlib import Path

from tfrl.cli.trained import agent_parser, load
from tfrl.world import connect

DESCRIPTION = "Write a TensorFlow SavedModel from a batch of raw observations to actions. It loads without tfrl."


def main(arguments: Sequence[str]) -> int:
    parser = agent_parser("export", DESCRIPTION)
    parser.add_argument("-o", "--output", type=Path, default=Path("policy"), help="a new folder [policy]")
    flags = parser.read(arguments)
    if connect().rank != 0:
        return 0
    model, _ = load(flags)
    from tfrl.inference.export import export_policy

    export_policy(model, flags.output.expanduser())
    print(f"wrote {flags.output}; tf.saved_model.load(path)(observations) gives actions")
    return 0
