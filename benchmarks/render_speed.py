"""Measures the CPU time of a frame, over all threads, for the ray caster and for dm_control's `physics.render`.

python benchmarks/render_speed.py [cheetah-run Hopper-v5 ...]

The renderers take turns on the same random-policy states, so that a busy machine slows both alike.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from render_fidelity import MESH_TASKS, USUAL_TASKS, load_task, random_states

from tfrl.render import make_renderer

_ENVIRONMENTS = 8
_SCENERIES = ("all", "floor", "none")


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def roll_camera(physics: Any, degrees: float) -> None:
    """Turns camera 0 until the next step, so that nothing of another environment's picture can be reused."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    axes = physics.data.cam_xmat[0].reshape(3, 3)
    axes[:] = axes @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]


def measure(name: str, rounds: int, size: int) -> dict[str, float]:
    """Returns the mean milliseconds per frame for "gl", for each of the ray caster's sceneries, and for "turning"."""
    envs = [load_task(name, seed) for seed in range(_ENVIRONMENTS)]
    physics, indices = [env.physics for env in envs], range(_ENVIRONMENTS)
    renderers = {
        scenery: make_renderer("fast", physics, height=size, width=size, camera_id=0, scenery=scenery)
        for scenery in _SCENERIES
    }
    turning = make_renderer("fast", physics, height=size, width=size, camera_id=0, scenery="all")
    backgrounds = np.random.default_rng(0).integers(256, size=(_ENVIRONMENTS, size, size, 1), dtype=np.uint8)
    seconds: dict[str, list[float]] = {kind: [] for kind in ("gl", "turning", *_SCENERIES)}
    for _ in zip(*(random_states(env, rounds + 1, seed) for seed, env in enumerate(envs)), strict=True):
        for scenery, renderer in renderers.items():
            seconds[scenery].append(cpu_seconds(renderer.render, indices, backgrounds) / _ENVIRONMENTS)
        # GL draws one environment only, which spares it the cost of switching between contexts.
        seconds["gl"].append(cpu_seconds(physics[0].render, size, size, 0))
        for index, each in enumerate(physics):
            roll_camera(each, degrees=0.1 * (index + 1))
        seconds["turning"].append(cpu_seconds(turning.render, indices) / _ENVIRONMENTS)
    physics[0].free()
    # The first round compiles kernels and shaders.
    return {kind: 1000 * float(np.mean(times[1:])) for kind, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=[*USUAL_TASKS, *MESH_TASKS])
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--size", type=int, default=84)
    arguments = parser.parse_args()
    print("| Task | GL, ms | Ray caster, ms | Ratio | Camera turning, ms | Sky replaced, ms | Floor too, ms |")
    print("|---|---|---|---|---|---|---|")
    for name in arguments.tasks:
        cost = measure(name, arguments.rounds, arguments.size)
        stock = f"{cost['gl']:.1f} | {cost['all']:.3f} | {cost['gl'] / cost['all']:.0f}"
        print(f"| {name} | {stock} | {cost['turning']:.3f} | {cost['floor']:.3f} | {cost['none']:.3f} |", flush=True)


if __name__ == "__main__":
    main()
