"""Transitions that start from chosen poses, for measuring a bonus."""

from dataclasses import dataclass, fields

import numpy as np

from tfrl.envs.dmc.batch import DmcBatch


@dataclass(frozen=True)
class Transitions:
    observations: np.ndarray  # [B, ...]
    actions: np.ndarray
    next_observations: np.ndarray
    states: np.ndarray  # [B, D], what the task would observe in place of `observations` if it ran from states
    cells: np.ndarray  # [B, 2], before and after the action
    speeds: np.ndarray  # [B], after it
    memories: np.ndarray  # [B] dicts, each of which lasts for its episode

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: np.ndarray | slice) -> "Transitions":
        return Transitions(*(getattr(self, each.name)[rows] for each in fields(self)))


def stage(
    envs: DmcBatch, poses: np.ndarray, actions: np.ndarray, scenes: np.ndarray, looks: np.ndarray
) -> list[Transitions]:
    """Plays K actions, [K, N, A], from N poses, and returns the K steps.

    The seeds in `scenes` decide what the task draws at a reset, and those in `looks` the backgrounds and distractions.
    """
    observations, cells = envs.place(poses, scenes.tolist(), looks.tolist()), envs.grid.cells(poses)
    memories, steps = np.array([{} for _ in poses]), []
    for action in actions:
        states = np.array([simulation.observe() for simulation in envs.simulations])
        step = envs.advance(action, range(envs.num_envs))
        reached = step.physics_state
        assert reached
        ends, speeds = np.stack([cells, reached.cells], axis=1), envs.grid.speeds(reached.poses)
        steps.append(Transitions(observations, action, step.observation, states, ends, speeds, memories))
        observations, cells = step.observation, reached.cells
    return steps
