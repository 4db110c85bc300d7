"""A fixed grid over a simulation's states, whose cells are what coverage counts.

It follows from the model alone, so all runs on a task share it. A *pose* is MuJoCo's qpos followed by its qvel.
"""

from typing import Any

import numpy as np

MOST_JOINTS = 4  # with more, every step would find a new cell, whatever the policy
CROSSING_TIME = 0.25  # a cell of velocity is as wide as the speed that crosses a cell of position in so many seconds
_CELLS_PER_JOINT = {0: 1, 1: 24, 2: 12, 3: 8, 4: 6}
_FASTEST = 32  # cells of velocity on either side of rest
_SLIDE, _HINGE = 2, 3  # of mjtJoint


class StateGrid:
    """The positions and velocities of the first hinges and slides. A joint without limits wraps around."""

    def __init__(self, model: Any) -> None:
        joints = np.flatnonzero(np.isin(model.jnt_type, [_SLIDE, _HINGE]))[:MOST_JOINTS]
        self._positions, self._velocities = model.jnt_qposadr[joints], model.nq + model.jnt_dofadr[joints]
        self._is_limited = model.jnt_limited[joints].astype(bool)
        reach = np.where(model.jnt_type[joints] == _HINGE, np.pi, model.stat.extent / 2)
        self._low, self._high = np.where(self._is_limited, model.jnt_range[joints].T, [-reach, reach])
        self._count = _CELLS_PER_JOINT[len(joints)]
        self._width = (self._high - self._low) / self._count

    def cells(self, poses: np.ndarray) -> np.ndarray:
        """The number of each pose's cell, [B]."""
        places = np.floor((poses[:, self._positions] - self._low) / self._width)
        places = np.where(self._is_limited, np.clip(places, 0, self._count - 1), places % self._count)
        speeds = np.round(poses[:, self._velocities] * CROSSING_TIME / self._width)
        digits = places + self._count * (np.clip(speeds, -_FASTEST, _FASTEST - 1) + _FASTEST)
        return digits.astype(np.int64) @ (2 * _FASTEST * self._count) ** np.arange(digits.shape[1])

    def speeds(self, poses: np.ndarray) -> np.ndarray:
        """How fast the grid's joints move together, in cells a second, [B]."""
        return np.linalg.norm(poses[:, self._velocities] / self._width, axis=1)

    def scatter(self, poses: np.ndarray, random: np.random.Generator, overshoot: float) -> np.ndarray:
        """The poses with the grid's joints redrawn: anywhere, at up to `overshoot` times the poses' top speeds."""
        top_speeds = overshoot * np.abs(poses[:, self._velocities]).max(axis=0)
        scattered, shape = poses.copy(), (len(poses), len(self._positions))
        scattered[:, self._positions] = random.uniform(self._low, self._high, shape)
        scattered[:, self._velocities] = random.uniform(-top_speeds, top_speeds, shape)
        return scattered
