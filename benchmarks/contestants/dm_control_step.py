"""Steps dm_control under random actions, rendering once in four steps. It pays for no background, stack or reset."""

import sys

import numpy as np
from dm_control import suite
from laps import lap


def main(task: str) -> None:
    env, random, steps = suite.load(*task.split("-"), task_kwargs={"random": 0}), np.random.default_rng(0), 0
    env.reset()
    for length in (3, 40):
        for _ in range(length):
            action = random.uniform(-1, 1, env.action_spec().shape)
            for _ in range(4):
                env.step(action)
            env.physics.render(84, 84, camera_id=0)
        steps += length
        lap(steps)
    env.physics.free()


if __name__ == "__main__":
    main(sys.argv[1])
