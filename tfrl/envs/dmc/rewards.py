"""The rewards of the most used tasks in plain floats.

dm_control spends up to five times a physics step on one reward, nearly all in looking up names and in NumPy calls on
scalars. These give the same bits, which is why the order of operations matters here. Other tasks use their own code.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

Reward = Callable[[], float]

_GAUSSIAN_SCALE = float(np.sqrt(-2 * np.log(0.1)))  # the bell has fallen to 0.1 at a distance of one margin


def reward_function(domain: str, name: str, task: Any, physics: Any) -> Reward:
    """A function that gives the reward of the simulation's current state."""
    model, data = physics.model.ptr, physics.data.ptr
    match domain, name:
        case "cartpole", "balance" | "swingup" | "two_poles" | "three_poles":
            return _cartpole(data)
        case "cartpole", "balance_sparse" | "swingup_sparse":
            return _sparse_cartpole(data)
        case "cheetah", "run":
            return _cheetah(data)
        case "walker", "stand" | "walk" | "run":
            return _walker(data, {"stand": 0, "walk": 1, "run": 8}[name])
        case "reacher", "easy" | "hard":
            return _reacher(model, data)
        case "finger", "spin":
            hinge = data.sensor("hinge_velocity").data
            return lambda: float(hinge.item(0) <= -15)
        case "ball_in_cup", "catch":
            return _ball_in_cup(model, data)
    return functools.partial(task.get_reward, physics)


def _bell(squared: float) -> float:
    return float(np.exp(-0.5 * squared))  # on some processors `math.exp` differs in the last bit


def _cartpole(data: Any) -> Reward:
    position, control, spins, cosines = data.qpos, data.ctrl, data.qvel[1:], data.xmat[2:, 8]

    def reward() -> float:
        upright = 0.0
        for cosine in cosines.tolist():
            upright += (cosine + 1) / 2
        centered = (1 + _bell((abs(position.item(0)) / 2 * _GAUSSIAN_SCALE) ** 2)) / 2
        force = control.item(0)
        gentle = (4 + max(0.0, 1 - force * force)) / 5
        spin = max(map(abs, spins.tolist())) / 5 * _GAUSSIAN_SCALE
        slow = (1 + _bell(spin * spin)) / 2
        return upright / len(cosines) * gentle * slow * centered

    return reward


def _sparse_cartpole(data: Any) -> Reward:
    position, rotation = data.qpos, data.xmat[2]
    return lambda: float(abs(position.item(0)) <= 0.25 and 0.995 <= rotation.item(8) <= 1)


def _ramp(speed: float, goal: float, margin: float, slope: float) -> float:
    """1 from the goal upwards, and below it `slope` less for each margin, down to 0."""
    return 1.0 if speed >= goal else max(0.0, 1 - (goal - speed) / margin * slope)


def _cheetah(data: Any) -> Reward:
    velocity = data.sensor("torso_subtreelinvel").data
    return lambda: _ramp(velocity.item(0), goal=10, margin=10, slope=1)


def _walker(data: Any, goal: int) -> Reward:
    torso = data.body("torso")
    position, rotation, velocity = torso.xpos, torso.xmat, data.sensor("torso_subtreelinvel").data

    def reward() -> float:
        shortfall = max(0.0, 1.2 - position.item(2))
        tall = _bell((shortfall / 0.6 * _GAUSSIAN_SCALE) ** 2)
        standing = (3 * tall + (1 + rotation.item(8)) / 2) / 4
        if goal == 0:
            return standing
        return standing * (5 * _ramp(velocity.item(0), goal, margin=goal / 2, slope=0.5) + 1) / 6

    return reward


def _reacher(model: Any, data: Any) -> Reward:
    target, finger = data.geom("target").xpos[:2], data.geom("finger").xpos[:2]
    target_size, finger_size = model.geom("target").size, model.geom("finger").size

    def reward() -> float:
        gap = target - finger
        return float(math.sqrt(gap.dot(gap)) <= target_size.item(0) + finger_size.item(0))

    return reward


def _ball_in_cup(model: Any, data: Any) -> Reward:
    cup, ball = data.site("target").xpos, data.body("ball").xpos
    cup_size, ball_size = model.site("target").size, model.geom("ball").size

    def inside(axis: int) -> bool:
        return abs(cup.item(axis) - ball.item(axis)) < cup_size.item(axis) - ball_size.item(0)

    return lambda: float(inside(0) and inside(2))
