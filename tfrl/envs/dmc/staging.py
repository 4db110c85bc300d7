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

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: np.ndarray | slice) -> "Transitions":
        return Transitions(*(getattr(self, each.name)[rows] for each in fields(self)))


def stage(envs: DmcBatch, poses: np.ndarray, actions: np.ndarray, scenes: np.ndarray, looks: np.ndarray) -> Transitions:
    """Plays K ≥ 2 actions, [K, N, A], from N poses. The last step is the transition; the others fill the frame stack.

    The seeds in `scenes` decide what the task draws at a reset, and those in `looks` the backgrounds and distractions.
    """
    everyone = range(envs.num_envs)
    envs.place(poses, scenes.tolist(), looks.tolist())
    for action in actions[:-1]:
        before = envs.advance(action, everyone)
    states = np.array([simulation.observe() for simulation in envs.simulations])
    after = envs.advance(actions[-1], everyone)
    assert before.physics_state
    assert after.physics_state
    cells = np.stack([before.physics_state.cells, after.physics_state.cells], axis=1)
    return Transitions(before.observation, actions[-1], after.observation, states, cells)
