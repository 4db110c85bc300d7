"""Steps tfrl's stock scene under random actions, on every rank. A lap is an episode, with its reset."""

import argparse

import numpy as np
from laps import lap

from tfrl.config.settings.environment import EnvSettings
from tfrl.envs import env_tags, make_batch
from tfrl.world import connect, share

FRAME_SKIP, EPISODE = 4, 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("--num_envs", type=int, default=16)
    parser.add_argument("--laps", type=int, default=2)
    options, world, random = parser.parse_args(), connect(), np.random.default_rng(0)
    values = {"env": f"dmc/{options.task}", "frame_skip": FRAME_SKIP, "img_source": "none"}
    batch = make_batch(EnvSettings.build(values, env_tags(values)), share(options.num_envs, world.rank, world.size), 0)
    batch.reset()
    steps = 0
    for length in [2, *[EPISODE] * options.laps]:
        for _ in range(length):
            batch.step(random.uniform(-1, 1, (batch.num_envs, *(batch.action_space.shape or ()))))
        steps += int(world.sum(length * batch.num_envs))
        if world.rank == 0:
            lap(steps)


if __name__ == "__main__":
    main()
