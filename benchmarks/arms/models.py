"""The SO-101's own model with cameras and something to handle, and a script that lifts the cube."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

import tfrl
from tfrl.core.data import Trajectory
from tfrl.envs import pack_observation
from tfrl.render import load_suite
from tfrl.rewards.demonstrations import write_demonstrations

load_suite()

import mujoco  # noqa: E402

CUBE = 0.0125  # half its side
_TIP = [0.006, 0, -0.092]  # between the jaws, in the gripper's frame
_PADS = {"gripper": [-0.012, 0, -0.092], "moving_jaw_so101_v1": [-0.0083, -0.07, 0.0188]}


def write_tasks(arm: Path, folder: Path) -> Path:
    """Returns the file of the tasks. The jaws touch things with pads, since their convex hulls fill the gap."""
    folder.mkdir(parents=True, exist_ok=True)
    for task in ("reach", "lift"):
        spec = mujoco.MjSpec.from_file(str(arm / "scene.xml"))
        spec.meshdir = str((arm / "assets").resolve())
        spec.option.timestep, spec.option.integrator = 0.005, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        for geom in [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_MESH and geom.contype]:
            spec.delete(geom)
        for body, place in _PADS.items():
            size = [0.004, 0.008, 0.012] if body == "gripper" else [0.004, 0.012, 0.008]
            spec.body(body).add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=place, size=size, group=3, mass=0, condim=4)
        spec.worldbody.add_camera(name="front", pos=[0.52, -0.18, 0.36], xyaxes=[0.48, 0.88, 0, -0.53, 0.29, 0.8])
        spec.body("gripper").add_camera(
            name="wrist", pos=[0.005, 0.06, -0.02], xyaxes=[1, 0, 0, 0, 0.87, -0.5], fovy=80
        )
        spec.body("gripper").add_site(name="tip", pos=_TIP, group=3)
        if task == "reach":
            target = spec.worldbody.add_body(name="target", mocap=True, pos=[0.2, 0, 0.1])
            target.add_geom(size=[0.02, 0, 0], rgba=[0.1, 0.9, 0.3, 1], contype=0, conaffinity=0)
        else:
            cube = spec.worldbody.add_body(name="cube", pos=[0.2, 0, CUBE])
            cube.add_freejoint(name="cube")
            cube.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[CUBE] * 3, rgba=[0.9, 0.1, 0.1, 1], mass=0.03)
        (folder / f"{task}.xml").write_text(spec.to_xml())
    return Path(shutil.copy(Path(__file__).with_name("so101.py"), folder))


def write_lifts(path: Path, task: str, episodes: int, **settings: Any) -> float:
    """Demonstrations by a script that sees the state, with a little noise. Returns their rate of success."""
    env, random = tfrl.make_env(task, seed=1000, **settings), np.random.default_rng(0)
    trajectories, successes = [], []
    for _ in range(episodes):
        observation, steps, is_over, closing = env.reset()[0], [], False, 0
        while not is_over:
            action, closing = _scripted(env.unwrapped.physics, closing)
            action = np.clip(action + random.normal(0, 0.04, 6), -1, 1).astype(np.float32)
            seen = pack_observation(env.observation_space, observation)
            observation, reward, _, is_over, info = env.step(action)
            steps.append((seen, action, reward))
        last = pack_observation(env.observation_space, observation)
        observations, actions, rewards = map(np.array, zip(*steps, strict=True))
        trajectories.append(Trajectory(observations, actions, rewards, last))
        successes.append(info["success"])
    write_demonstrations(path, trajectories)
    return float(np.mean(successes))


def _scripted(physics: Any, closing: int) -> tuple[np.ndarray, int]:
    """Above the cube, down, close, and up, by damped least squares. `closing` counts the steps since it got there."""
    model, data = physics.model.ptr, physics.data.ptr
    tip, cube, axes = data.site("tip").xpos, data.body("cube").xpos, data.body("gripper").xmat.reshape(3, 3)
    aim = cube + 0.004 * axes[:, 0] + [0, 0, 0.003]
    closing += bool(closing or np.linalg.norm(aim - tip) < 0.006)
    if closing:
        aim = np.array([0.2, 0, 0.09]) if closing > 5 else aim
    else:
        aim[2] += min(0.04, 2 * np.linalg.norm((aim - tip)[:2]))
    moves, turns = np.zeros((2, 3, model.nv))
    mujoco.mj_jacSite(model, data, moves, turns, model.site("tip").id)
    heading = np.arctan2(axes[1, 0], axes[0, 0])
    tilt = np.cross(axes[:, 2], [0, 0, 1]) - [0, 0, (heading + np.pi / 4) % (np.pi / 2) - np.pi / 4]
    jacobian, error = np.vstack([moves, 0.05 * turns])[:, :5], np.concatenate([aim - tip, 0.05 * tilt])
    change = 8 * np.linalg.solve(jacobian.T @ jacobian + 1e-4 * np.eye(5), jacobian.T @ error)
    return np.append(
        change / max(1, np.abs(change).max()), -1 if closing else np.clip(3 * (0.7 - data.qpos[5]), -1, 1)
    ), closing
