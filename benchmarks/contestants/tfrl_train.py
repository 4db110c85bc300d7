"""Trains with tfrl, with all its logs on. A lap is an iteration."""

import argparse
import tempfile
from collections.abc import Sequence
from typing import Any

from laps import lap

from tfrl.api.agents import Agent
from tfrl.config.catalog import SECTIONS
from tfrl.config.reading.flags import Parser, layers_from
from tfrl.config.resolve import merge
from tfrl.world import connect


def make_agent(flags: Sequence[str], **more: Any) -> Any:
    parser = Parser("benchmark", "The flags are those of tfrl.run.")
    parser.add_settings(SECTIONS)
    settings = merge(layers_from(parser.read(flags)))
    return Agent.kinds[settings.get("algo", "ppo")](**settings | more)


def main() -> None:
    own = argparse.ArgumentParser(description=__doc__)
    own.add_argument("--laps", type=int, required=True)
    options, flags = own.parse_known_args()
    world, laps = connect(), []

    def count(row: dict[str, float]) -> bool:
        laps.append(row)
        if world.rank == 0:
            lap(int(row["timesteps"]))
        return len(laps) <= options.laps

    with tempfile.TemporaryDirectory() as scratch:
        make_agent(flags, logdir=world.broadcast(f"{scratch}/run")).learn(callback=count)


if __name__ == "__main__":
    main()
