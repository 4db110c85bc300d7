"""`tfrl record`: write demonstrations from a trained agent."""

from collections.abc import Sequence
from pathlib import Path

from tfrl.cli.trained import add_playing_flags, agent_parser, load_evaluator
from tfrl.core.errors import InputError
from tfrl.world import connect


def main(arguments: Sequence[str]) -> int:
    parser = agent_parser(
        "record", "Write an agent's episodes as an .npz file for a replay, GAIL or behaviour cloning."
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("expert.npz"), help="a new file [expert.npz]")
    add_playing_flags(parser)
    flags = parser.read(arguments)
    output = flags.output.expanduser()
    if connect().rank != 0:
        return 0
    if output.exists():
        raise InputError(f"{output} already exists; choose another --output")
    from tfrl.rewards.demonstrations import write_demonstrations

    trajectories = load_evaluator(flags).record(flags.episodes)
    write_demonstrations(output, trajectories)
    mean = sum(each.rewards.sum() for each in trajectories if each.rewards is not None) / len(trajectories)
    print(f"wrote {len(trajectories)} episodes with a mean return of {mean:.1f} to {output}")
    return 0
