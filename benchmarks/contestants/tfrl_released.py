"""Trains the no-flags job of whichever tfrl is on the import path, through its public names. A lap is an iteration."""

import argparse
import os
import tempfile

from laps import lap

import tfrl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--laps", type=int, required=True)
    options, laps = parser.parse_args(), []

    def count(row: dict[str, float]) -> bool:
        laps.append(row)
        if os.environ.get("PMI_RANK", "0") == "0":
            lap(int(row["timesteps"]))
        return len(laps) <= options.laps

    with tempfile.TemporaryDirectory() as scratch:  # only rank 0's is written to
        tfrl.PPO(logdir=f"{scratch}/run").learn(callback=count)


if __name__ == "__main__":
    main()
