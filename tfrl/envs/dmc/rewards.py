"""The rewards of the most used tasks, for any number of states at once.

dm_control spends up to five times a physics step on one reward, nearly all in looking up names and in NumPy calls on
scalars. These give the same bits, which is why the order of operations matters here. Other tasks use their own code.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_GAUSSIAN_SCALE = float(np.sqrt(-2 * np.log(0.1)))  # the bell has fallen to 0.1 at a distance of one margin


class Formula(NamedTuple):
    """The reward of a task that never terminates."""

    inputs: Callable[[Any, Any], list[np.ndarray]]  # of a model and its data: vectors that are views of their memory
    reward: Callable[..., np.ndarray]  # of those vectors, each with any axes before its own


def find_formula(domain: str, name: str) -> Formula | None:
    match domain, name:
        case "cartpole", "balance" | "swingup" | "two_poles" | "three_poles":
            return Formula(_cartpole_inputs, _cartpole)
        case "cartpole", "balance_sparse" | "swingup_sparse":
            return Formula(_cartpole_inputs, _sparse_cartpole)
        case "cheetah", "run":
            return Formula(_torso_inputs, _cheetah)
        case "walker", "stand" | "walk" | "run":
            return Formula(_torso_inputs, functools.partial(_walker, {"stand": 0, "walk": 1, "run": 8}[name]))
        case "reacher", "easy" | "hard":
            return Formula(_reacher_inputs, _reacher)
        case "finger", "spin":
            return Formula(_finger_inputs, _finger)
        case "ball_in_cup", "catch":
            return Formula(_ball_in_cup_inputs, _ball_in_cup)
        case "pendulum", "swingup":
            return Formula(_pendulum_inputs, _pendulum)
    return None


def _bell(distance: np.ndarray, margin: float) -> np.ndarray:
    return np.exp(-0.5 * np.square(distance / margin * _GAUSSIAN_SCALE))


def _ramp(speed: np.ndarray, goal: float, margin: float, slope: float) -> np.ndarray:
    """1 from the goal upwards, and below it `slope` less for each margin, down to 0."""
    return np.clip(1 - (goal - speed) / margin * slope, 0, 1)


def _cartpole_inputs(model: Any, data: Any) -> list[np.ndarray]:
    return [data.qpos[:1], data.ctrl, data.qvel[1:], data.xmat[2:, 8]]


def _cartpole(position: np.ndarray, force: np.ndarray, spins: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    upright = ((cosines + 1) / 2).sum(axis=-1) / cosines.shape[-1]
    centered = (1 + _bell(position[..., 0], margin=2)) / 2
    gentle = (4 + np.maximum(0, 1 - np.square(force[..., 0]))) / 5
    slow = (1 + _bell(np.abs(spins).max(axis=-1), margin=5)) / 2
    return upright * gentle * slow * centered


def _sparse_cartpole(position: np.ndarray, force: np.ndarray, spins: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    return ((np.abs(position) <= 0.25) & (cosines >= 0.995) & (cosines <= 1))[..., 0].astype(float)


def _torso_inputs(model: Any, data: Any) -> list[np.ndarray]:
    return [data.body("torso").xpos[2:], data.body("torso").xmat[8:], data.sensor("torso_subtreelinvel").data[:1]]


def _cheetah(height: np.ndarray, cosine: np.ndarray, speed: np.ndarray) -> np.ndarray:
    return _ramp(speed[..., 0], goal=10, margin=10, slope=1)


def _walker(goal: int, height: np.ndarray, cosine: np.ndarray, speed: np.ndarray) -> np.ndarray:
    tall = _bell(np.maximum(0, 1.2 - height[..., 0]), margin=0.6)
    standing = (3 * tall + (1 + cosine[..., 0]) / 2) / 4
    if goal == 0:
        return standing
    return standing * (5 * _ramp(speed[..., 0], goal, margin=goal / 2, slope=0.5) + 1) / 6


def _reacher_inputs(model: Any, data: Any) -> list[np.ndarray]:
    names = ("target", "finger")
    return [*(data.geom(name).xpos[:2] for name in names), *(model.geom(name).size[:1] for name in names)]


def _reacher(target: np.ndarray, finger: np.ndarray, target_size: np.ndarray, finger_size: np.ndarray) -> np.ndarray:
    return (np.linalg.norm(target - finger, axis=-1) <= (target_size + finger_size)[..., 0]).astype(float)


def _finger_inputs(model: Any, data: Any) -> list[np.ndarray]:
    return [data.sensor("hinge_velocity").data]


def _finger(spin: np.ndarray) -> np.ndarray:
    return (spin[..., 0] <= -15).astype(float)


def _ball_in_cup_inputs(model: Any, data: Any) -> list[np.ndarray]:
    places = [data.site("target").xpos[::2], data.body("ball").xpos[::2]]
    return [*places, model.site("target").size[::2], model.geom("ball").size[:1]]


def _ball_in_cup(cup: np.ndarray, ball: np.ndarray, cup_size: np.ndarray, ball_size: np.ndarray) -> np.ndarray:
    return (np.abs(cup - ball) < cup_size - ball_size).all(axis=-1).astype(float)


def _pendulum_inputs(model: Any, data: Any) -> list[np.ndarray]:
    return [data.body("pole").xmat[8:]]


def _pendulum(cosine: np.ndarray) -> np.ndarray:
    return ((cosine >= np.cos(np.deg2rad(8))) & (cosine <= 1))[..., 0].astype(float)
