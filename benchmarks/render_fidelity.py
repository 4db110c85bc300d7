"""Compares the ray caster's pictures with dm_control's own, on states that a random policy reaches.

python benchmarks/render_fidelity.py                     # a table of every task of the suite
python benchmarks/render_fidelity.py Hopper-v5 Ant-v5    # Gymnasium's tasks
python benchmarks/render_fidelity.py --every_camera
python benchmarks/render_fidelity.py --picture docs/images/render-side-by-side.png
"""

import argparse
import dataclasses
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from tfrl.render import load_suite, make_renderer

USUAL_TASKS = ("cartpole-swingup", "cheetah-run", "walker-walk", "finger-spin", "reacher-easy", "ball_in_cup-catch")
MESH_TASKS = ("dog-run", "dog-fetch", "quadruped-escape")
GYMNASIUM_TASKS = (
    *("Ant-v5", "HalfCheetah-v5", "Hopper-v5", "Humanoid-v5", "HumanoidStandup-v5", "InvertedDoublePendulum-v5"),
    *("InvertedPendulum-v5", "Pusher-v5", "Reacher-v5", "Swimmer-v5", "Walker2d-v5"),
)
_MORE_PICTURES = ("manipulator-insert_peg", "dog-run", "quadruped-escape")
_STATES_PER_EPISODE = 4
_STEPS_BETWEEN_STATES = 25
_HIDDEN_GROUP = 5


@dataclasses.dataclass(frozen=True)
class Fidelity:
    """How far the ray caster is from GL, over a number of frames. Errors are mean absolute errors, out of 255."""

    error: float
    worst_frame_error: float
    foreground_error: float
    iou: float


class GymnasiumTask:
    """One of Gymnasium's MuJoCo tasks, whose states a dm_control Physics follows so that both renderers can draw it."""

    def __init__(self, name: str, seed: int) -> None:
        load_suite()
        import gymnasium
        from dm_control import mujoco

        env: Any = gymnasium.make(name)
        self._env = env.unwrapped
        self._env.reset(seed=seed)
        self.physics = mujoco.Physics.from_xml_path(self._env.fullpath)

    def action_spec(self) -> Any:
        return self._env.action_space

    def reset(self) -> None:
        self._env.reset()
        self._follow()

    def step(self, action: np.ndarray) -> None:
        self._env.step(action * self._env.action_space.high)
        self._follow()

    def _follow(self) -> None:
        self.physics.data.qpos[:] = self._env.data.qpos
        self.physics.forward()


def suite_tasks() -> list[str]:
    return [f"{domain}-{task}" for domain, task in load_suite().ALL_TASKS]


def load_task(name: str, seed: int = 0) -> Any:
    env: Any
    if name in GYMNASIUM_TASKS:
        env = GymnasiumTask(name, seed)
    else:
        env = load_suite().load(*name.split("-"), task_kwargs={"random": seed})
    env.reset()
    return env


def first_camera(physics: Any) -> int:
    """Returns 0, or the free camera's −1 for a model that has no other."""
    return 0 if physics.model.ncam else -1


def random_states(env: Any, count: int, seed: int = 0) -> Iterator[int]:
    """Plays a random policy, through several episodes, and pauses at `count` states."""
    random, shape = np.random.default_rng(seed), env.action_spec().shape
    for state in range(count):
        if state % _STATES_PER_EPISODE == 0:
            env.reset()
        for _ in range(_STEPS_BETWEEN_STATES):
            env.step(random.uniform(-1, 1, shape))
        yield state


def gl_foreground(physics: Any, height: int, width: int, camera_id: int) -> np.ndarray:
    """Returns where dm_control's segmentation finds a shape once the sky and the floor are taken away."""
    from tfrl.render.scene import replaced_geoms  # MuJoCo may only be imported after `load_suite`.

    groups = physics.model.geom_group.copy()
    physics.model.geom_group[replaced_geoms(physics.model.ptr, "none")] = _HIDDEN_GROUP
    segments = physics.render(height, width, camera_id, segmentation=True)
    physics.model.geom_group[:] = groups
    return segments[..., 0] >= 0


def measure(env: Any, *, states: int, camera_id: int = 0, height: int = 84, width: int = 84) -> Fidelity:
    """Draws each state with both renderers. The IoU pools all frames; it is 1 if neither sees any foreground."""
    stock, bare = (
        make_renderer("fast", [env.physics], height=height, width=width, camera_id=camera_id, scenery=scenery)
        for scenery in ("all", "none")
    )
    differences, masks, gl_masks = [], [], []
    for _ in random_states(env, states):
        differences.append(cv2.absdiff(stock.render([0])[0], env.physics.render(height, width, camera_id)))
        masks.append(bare.mask([0])[0])
        gl_masks.append(gl_foreground(env.physics, height, width, camera_id))
    errors, both, either = np.array(differences), np.logical_and(masks, gl_masks), np.logical_or(masks, gl_masks)
    return Fidelity(
        error=errors.mean(),
        worst_frame_error=errors.mean(axis=(1, 2, 3)).max(),
        foreground_error=errors[either].mean() if either.any() else 0.0,
        iou=both.sum() / either.sum() if either.any() else 1.0,
    )


def print_table(names: list[str], states: int, size: int, every_camera: bool) -> None:
    print("| Task | Camera | Error | Worst frame | Foreground error | Foreground IoU |\n|---|---|---|---|---|---|")
    for name in names:
        env = load_task(name)
        for camera_id in range(-1, env.physics.model.ncam) if every_camera else [first_camera(env.physics)]:
            result = measure(env, states=states, camera_id=camera_id, height=size, width=size)
            errors = f"{result.error:.2f} | {result.worst_frame_error:.2f} | {result.foreground_error:.1f}"
            print(f"| {name} | {camera_id} | {errors} | {result.iou:.3f} |", flush=True)
        env.physics.free()


def write_picture(path: str, names: list[str], size: int) -> None:
    """Writes a column per task: GL's picture, the ray caster's, and four times their difference."""
    columns = []
    for name in names:
        env = load_task(name)
        next(random_states(env, 1))
        camera_id = first_camera(env.physics)
        renderer = make_renderer("fast", [env.physics], height=size, width=size, camera_id=camera_id, scenery="all")
        fast, reference = renderer.render([0])[0], env.physics.render(size, size, camera_id)
        columns.append(np.vstack([reference, fast, cv2.convertScaleAbs(cv2.absdiff(reference, fast), alpha=4)]))
        env.physics.free()
    if not cv2.imwrite(path, np.hstack(columns)[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 9]):
        raise SystemExit(f"cannot write {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", help="such as cheetah-run")
    parser.add_argument("--states", type=int, default=12, help="frames per task and camera")
    parser.add_argument("--size", type=int, default=84)
    parser.add_argument("--every_camera", action="store_true")
    parser.add_argument("--picture", help="write this PNG instead of the table")
    arguments = parser.parse_args()
    if arguments.picture:
        write_picture(arguments.picture, arguments.tasks or [*USUAL_TASKS, *_MORE_PICTURES], arguments.size)
    else:
        print_table(arguments.tasks or suite_tasks(), arguments.states, arguments.size, arguments.every_camera)


if __name__ == "__main__":
    main()
