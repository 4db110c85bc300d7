"""Where in the simulator's state space a run has been. It is only measured: no learner or bonus sees it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tfrl.core.data import PhysicsState, State, flat
from tfrl.core.randomness import Key
from tfrl.ops.reservoir import Reservoir
from tfrl.world import World

KEPT_POSES = 2048


def _no_integers() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Visits:
    """The cells that all ranks have entered, and a uniform sample of their poses. Every rank holds the same."""

    steps: int = 0
    cells: np.ndarray = field(default_factory=_no_integers)  # sorted
    found_at: np.ndarray = field(default_factory=_no_integers)  # the number of the step that first entered each
    sample: Reservoir = field(default_factory=Reservoir)

    @property
    def poses(self) -> np.ndarray:
        return self.sample.rows

    def cells_within(self, steps: int) -> int:
        """How many cells the first so many steps entered."""
        return int(np.count_nonzero(self.found_at < steps))

    def extended(self, trail: Sequence[PhysicsState], key: Key, world: World) -> "Visits":
        """These visits and an iteration's, of which `trail` has this rank's T steps."""
        cells = np.concatenate(world.gather(np.stack([each.cells for each in trail])), axis=1).ravel()
        poses = flat(np.stack([each.poses for each in trail])).astype(np.float32)
        if self.steps and poses.shape[1] != self.poses.shape[1]:  # the agent has moved on to another task
            return Visits().extended(trail, key, world)

        known, first = np.unique(np.concatenate([self.cells, cells]), return_index=True)
        found_at = np.concatenate([self.found_at, self.steps + np.arange(len(cells))])[first]

        keys = flat(key.per_env("kept poses", lambda random: random.random(len(trail))))
        sample = self.sample.offered(poses, keys, KEPT_POSES, world)
        return Visits(self.steps + len(cells), known, found_at, sample)

    def state(self) -> State:
        return dataclasses.asdict(self)

    @staticmethod
    def from_state(state: State) -> "Visits":
        return Visits(state["steps"], state["cells"], state["found_at"], Reservoir.from_state(state["sample"]))
