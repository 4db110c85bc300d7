"""Where in the simulator's state space a run has been. It is only measured: no learner or bonus sees it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tfrl.data import State, Whereabouts, flat
from tfrl.randomness import Key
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
    poses: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    tickets: np.ndarray = field(default_factory=lambda: np.zeros(0))  # each pose drew one, and the lowest stay

    def cells_within(self, steps: int) -> int:
        """How many cells the first so many steps entered."""
        return int(np.count_nonzero(self.found_at < steps))

    def extended(self, trail: Sequence[Whereabouts], key: Key, world: World) -> "Visits":
        """These visits and an iteration's, of which `trail` has this rank's T steps."""
        cells = np.concatenate(world.gather(np.stack([each.cells for each in trail])), axis=1).ravel()
        poses = flat(np.stack([each.poses for each in trail])).astype(np.float32)
        if self.steps and poses.shape[1] != self.poses.shape[1]:  # the agent has moved on to another task
            return Visits().extended(trail, key, world)

        known, first = np.unique(np.concatenate([self.cells, cells]), return_index=True)
        found_at = np.concatenate([self.found_at, self.steps + np.arange(len(cells))])[first]

        tickets = flat(key.per_env("kept poses", lambda random: random.random(len(trail))))
        may_stay = tickets < (self.tickets[-1] if len(self.tickets) == KEPT_POSES else 1)
        candidates = [
            (self.poses.reshape(-1, poses.shape[1]), self.tickets),
            *world.gather((poses[may_stay], tickets[may_stay])),
        ]
        poses, tickets = map(np.concatenate, zip(*candidates, strict=True))
        kept = np.argsort(tickets)[:KEPT_POSES]
        return Visits(self.steps + len(cells), known, found_at, poses[kept], tickets[kept])

    def state(self) -> State:
        return dataclasses.asdict(self)
