"""Choosing which of a store's steps to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfrl.core.data import Sequences, State, Transitions
from tfrl.replay.store import Slots, Store
from tfrl.replay.sum_tree import SumTree
from tfrl.replay.transforms import NStepTransform


@dataclass(frozen=True)
class Sample:
    steps: Transitions | Sequences
    weights: np.ndarray  # [B], which correct for priorities; the largest is 1
    places: np.ndarray


@dataclass(frozen=True)
class Priorities:
    """A sample is drawn in proportion to (|error| + ε)^α, and weighted by that to the power −β (Schaul et al. 2016)."""

    alpha: float
    first_beta: float
    epsilon: float


class Replay:
    """A place can be drawn from when the last slot that it reads is written, until the first is overwritten."""

    def __init__(
        self, store: Store, reading: NStepTransform, priorities: Priorities | None = None, largest_size: int = 0
    ) -> None:
        """Rings that are smaller than `largest_size` grow, instead of overwriting anything."""
        self.store, self._reading, self._priorities, self._largest_size = store, reading, priorities, largest_size
        self.steps = np.zeros(len(store.envs), np.int64)  # that each ring has been given
        self._tree, self._largest = SumTree(len(store.ages)), 1.0
        self._before = reading.extent.before + store.frame_stack - 1

    def _make_room(self, written: int) -> None:
        """For rings that have been given so many slots."""
        needed = written + self._before + 1
        if self.store.size < min(needed, self._largest_size):
            states = self.state()
            self.store = Store(self.store.envs, min(2 * needed, self._largest_size), self.store.frame_stack)
            self._tree = SumTree(len(self.store.ages))
            self._load(states)

    def add(self, slots: Slots) -> None:
        if self.store.size < self._largest_size:
            self._make_room(int(self.store.written.max()) + 1)
        store, (_, after, stride) = self.store, self._reading.extent
        places, closed = store.add(slots)
        self._tree.assign(store.shifted(places[:, None], np.array([0, self._before])).ravel(), 0.0)
        ages = store.ages[places]
        self.steps[slots.envs - store.envs.start] += ages > 0
        ready = store.shifted(places[ages >= after], -after)
        for last in closed:
            ready = np.append(ready, store.shifted(np.asarray(last), -np.arange(1, min(after, store.ages[last] + 1))))
        ready = ready[store.ages[ready] % stride == 0]
        if self._priorities and "value" in store.columns:
            self.update_priorities(ready, self._reading.errors(store, ready))
        else:
            self._tree.assign(ready, self._largest)

    def sample(self, count: int, random: np.random.Generator, fraction_done: float = 0.0) -> Sample:
        """One draw from each of `count` equal parts of the distribution; none if no place is ready."""
        count = count if self._tree.total else 0
        places = self._tree.find((np.arange(count) + random.random(count)) / max(count, 1))
        weights = np.ones(count, np.float32)
        if self._priorities and count:
            beta = self._priorities.first_beta + (1 - self._priorities.first_beta) * min(fraction_done, 1.0)
            chances = self._tree.leaves[places]
            weights[:] = (chances.min() / chances) ** beta
        return Sample(self._reading.read(self.store, places, random), weights, places)

    def drain(self, random: np.random.Generator) -> Sample:
        """Every place that is ready, which is never given again. This is learning without a replay."""
        places = np.flatnonzero(self._tree.leaves)
        self._tree.assign(places, 0.0)
        return Sample(self._reading.read(self.store, places, random), np.ones(len(places), np.float32), places)

    def update_priorities(self, places: np.ndarray, errors: np.ndarray) -> None:
        """For the places of the last sample. Without errors from actors, new places get the largest priority yet."""
        if self._priorities and len(places):
            priorities = (np.abs(errors).astype(np.float64) + self._priorities.epsilon) ** self._priorities.alpha
            self._tree.assign(places, priorities)
            self._largest = max(self._largest, float(priorities.max()))

    def state(self, with_columns: bool = True) -> list[State]:
        """An entry for each environment, so that other ranks can take them over."""
        return [
            {
                "slots": self.store.ring_state(ring, with_columns),
                "priorities": self._tree.leaves[self.store.ring_slice(ring)],
                "largest": self._largest,
                "steps": steps,
            }
            for ring, steps in enumerate(self.steps.tolist())
        ]

    def load_state(self, states: Sequence[State | None]) -> None:
        """Into an empty replay. A ring without an entry stays empty."""
        self._make_room(max((state["slots"]["written"] for state in states if state), default=0))
        self._load(states)

    def forget(self, ring: int) -> None:
        self._tree.assign(ring * self.store.size + np.arange(self.store.size), 0.0)
        self.steps[ring] = self.store.written[ring] = 0

    def _load(self, states: Sequence[State | None]) -> None:
        for ring, state in enumerate(states):
            if state:
                saved, places = self.store.load_ring_state(ring, state["slots"])
                self._tree.assign(places, state["priorities"][saved])
                # In a ring of another size, other slots are next to be overwritten.
                self._tree.assign(self.store.shifted(places[-1:, None], 1 + np.arange(self._before)).ravel(), 0.0)
                self.steps[ring], self._largest = state["steps"], max(self._largest, state["largest"])
