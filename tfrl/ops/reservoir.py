"""A uniform sample of all the rows that all ranks have offered, of a fixed size."""

from dataclasses import dataclass, field

import numpy as np

from tfrl.world import World


@dataclass(frozen=True)
class Reservoir:
    """Every row draws a ticket in [0, 1), and the lowest tickets stay, so no order or sharing of the rows matters."""

    rows: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # in the order of their tickets
    tickets: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.tickets)

    def offered(self, rows: np.ndarray, tickets: np.ndarray, capacity: int, world: World) -> "Reservoir":
        """The sample after each rank has offered its [B, D] rows. Only those that may stay are sent."""
        may_stay = tickets < (self.tickets[-1] if len(self) >= capacity else 1)
        candidates = world.gather((rows[may_stay], tickets[may_stay]))
        if len(self):
            candidates.append((self.rows, self.tickets))
        rows, tickets = map(np.concatenate, zip(*candidates, strict=True))
        kept = np.argsort(tickets)[:capacity]
        return Reservoir(rows[kept], tickets[kept])
