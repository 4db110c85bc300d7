"""Steps EnvPool's cartpole from pixels under random actions, on all cores."""

import argparse

import envpool
import numpy as np
from laps import lap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--num_envs", type=int, default=16)
    parser.add_argument("--batch_size", type=int, default=16, help="fewer than num_envs is its asynchronous mode")
    options, random, steps = parser.parse_args(), np.random.default_rng(0), 0
    pictures = {"from_pixels": True, "render_width": 84, "render_height": 84, "render_camera_id": 0}
    pool = envpool.make_gymnasium("CartpoleSwingup-v1", **vars(options), frame_skip=4, frame_stack=3, **pictures)
    pool.async_reset()
    for length in (2 * options.num_envs, 192):
        for _ in range(length // options.batch_size):
            pool.send(random.uniform(-1, 1, (options.batch_size, 1)), pool.recv()[-1]["env_id"])
            steps += options.batch_size
        lap(steps)


if __name__ == "__main__":
    main()
