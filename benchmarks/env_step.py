"""CPU time of one pixel step: tfrl with a video background against dm_control with its GL renderer.

python benchmarks/env_step.py
"""

import argparse
import contextlib
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

from tfrl.config.environment import EnvSettings
from tfrl.envs import env_traits, make_batch
from tfrl.render import gl_unavailable, load_suite

TASKS = ("cartpole-swingup", "cheetah-run", "walker-walk", "finger-spin", "reacher-easy", "ball_in_cup-catch")
GOAL = 25


def cpu_milliseconds(step: Callable[[], object], calls: int) -> float:
    """Counts every thread of the process, as software GL uses several."""
    start = time.process_time()
    for _ in range(calls):
        step()
    return (time.process_time() - start) * 1000 / calls


def compare(task: str, frame_skip: int, num_envs: int, rounds: int) -> tuple[float, float]:
    """Median milliseconds per env step of dm_control and of tfrl, timed in alternation under random actions."""
    values = {"env": f"dmc/{task}", "frame_skip": frame_skip, "renderer": "fast"}
    settings = EnvSettings.build(values, env_traits(values))
    peer = load_suite().load(*task.split("-"), task_kwargs={"random": 0})
    random, shape = np.random.default_rng(0), peer.action_spec().shape

    def peer_step() -> np.ndarray:
        # The peer does not pay for a background or a frame stack.
        action = random.uniform(-1, 1, shape)
        for _ in range(frame_skip):
            peer.step(action)
        return peer.physics.render(settings.image_size, settings.image_size, camera_id=0)

    with contextlib.closing(make_batch(settings, range(num_envs), seed=0)) as batch:

        def own_step() -> object:
            return batch.step(random.uniform(-1, 1, (num_envs, *shape)))

        batch.reset()
        peer.reset()
        for step in (peer_step, own_step):  # compiles shaders and kernels
            cpu_milliseconds(step, 3)
        episode = 1000 // frame_skip  # so that each round includes a reset
        times = [(cpu_milliseconds(peer_step, 10), cpu_milliseconds(own_step, episode)) for _ in range(rounds)]
    peer.physics.free()
    return statistics.median(each for each, _ in times), statistics.median(each for _, each in times) / num_envs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frame_skip", type=int, default=8)
    parser.add_argument("--num_envs", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if reason := gl_unavailable():
        sys.exit(f"the comparison needs GL: {reason}")
    print("| Task | dm_control with GL, ms | tfrl, ms | Ratio |\n|---|---|---|---|")
    ratios = []
    for task in TASKS:
        peer, own = compare(task, arguments.frame_skip, arguments.num_envs, arguments.rounds)
        ratios.append(peer / own)
        print(f"| {task} | {peer:.1f} | {own:.2f} | {ratios[-1]:.0f} |", flush=True)
    print(f"\nSmallest ratio: {min(ratios):.0f}; the goal is {GOAL}.")
    sys.exit(min(ratios) < GOAL)


if __name__ == "__main__":
    main()
