"""Keeping the observations of a rollout, in the rows that `Segment` describes."""

import numpy as np
from gymnasium import spaces

from tfrl.core.data import Step, Table
from tfrl.envs.spaces import observation_dtype


class ObservationLog:
    """Has room for every step to end an episode. Rows that are never written take no memory."""

    def __init__(self, space: spaces.Space, first: np.ndarray, steps: int, frame_stack: int) -> None:
        envs = len(first)
        rows, shape = (2 * steps + 1) * envs, space.shape or ()
        self._rows = np.arange((steps + 1) * envs).reshape(steps + 1, envs)
        self._frames = None
        if frame_stack > 1 and envs and shape:
            from tfrl.ops.stacks import FrameTable  # loads numba, which other observations do not need

            self._frames = FrameTable.allocate(rows, shape, frame_stack)
        else:
            self._array = np.empty((rows, *shape), observation_dtype(space))
        self._next_rows, self._used = self._rows[1:].copy(), self._rows.size
        self._write(self._rows[0], first, np.full(envs, -1))

    def add(self, t: int, step: Step) -> None:
        parents = self._rows[t].copy()
        for env, last in sorted(step.last_observations.items()):
            self._write(np.array([self._used]), last[None], parents[env : env + 1])
            self._next_rows[t, env], parents[env] = self._used, -1
            self._used += 1
        self._write(self._rows[t + 1], step.observation, parents)

    def finish(self) -> tuple[Table, np.ndarray]:
        """The table, and the row that each step led to."""
        return self._array[: self._used] if self._frames is None else self._frames.head(self._used), self._next_rows

    def _write(self, rows: np.ndarray, observations: np.ndarray, parents: np.ndarray) -> None:
        if self._frames is None:
            self._array[rows] = observations
        else:
            self._frames.write(rows, observations, parents)
