"""A uniform sample of all the rows that all ranks have offered, of a fixed size."""

from dataclasses import dataclass, field

import numpy as np

from tfrl.core.data import State
from tfrl.world import World


@dataclass(frozen=True)
class Reservoir:
    """Every row draws a key in [0, 1), and the lowest keys stay, so no order or sharing of the rows matters."""

    rows: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # in the order of their keys
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @staticmethod
    def from_state(state: State) -> "Reservoir":
        """By position, since format 1 has another name for the keys."""
        return Reservoir(*state.values())

    def __len__(self) -> int:
        return len(self.keys)

    def offered(self, rows: np.ndarray, keys: np.ndarray, capacity: int, world: World) -> "Reservoir":
        """The sample after each rank has offered its [B, D] rows. Only those that may stay are sent."""
        may_stay = keys < (self.keys[-1] if len(self) >= capacity else 1)
        candidates = world.gather((rows[may_stay], keys[may_stay]))
        if len(self):
            candidates.append((self.rows, self.keys))
        rows, keys = map(np.concatenate, zip(*candidates, strict=True))
        kept = np.argsort(keys)[:capacity]
        return Reservoir(rows[kept], keys[kept])
