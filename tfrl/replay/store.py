"""Each environment's past, in a ring of slots.

A slot holds an observation, and the action and reward that followed it. An episode's last slot holds only its true last
observation. So every observation is stored once, and a step's next observation is always in the next slot. A *place*
is a slot's index in the rings laid end to end.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tfrl.core.data import State
from tfrl.core.observations import image_fields, joined
from tfrl.ops.stacks import gather_stacks

Columns = dict[str, np.ndarray]

_UNDER_WAY = -1


@dataclass(frozen=True)
class Slots:
    """The next slot of each of some environments."""

    envs: np.ndarray  # [K], different global indices
    begins: np.ndarray  # [K] bool: it starts an episode, so the slot before was the last of another
    columns: (
        Columns  # each [K, ...]: "observation" (a stack's newest frame), "action", "reward", "terminal", and others
    )


class Store:
    def __init__(self, envs: range, size: int, frame_stack: int) -> None:
        """`size` is the slots in each ring. Columns are made when first written, and take memory only as they fill."""
        self.envs, self.size, self.frame_stack = envs, size, frame_stack
        self.columns: Columns = {}
        self.written = np.zeros(len(envs), np.int64)
        self.ages = np.zeros(len(envs) * size, np.int32)  # the slots of its episode before each
        self._left = np.zeros(len(envs) * size, np.int32)  # and after it, once that is known

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    def add(self, slots: Slots) -> tuple[np.ndarray, list[int]]:
        """Returns the new slots' places, and those of the last slots of the episodes that have now closed."""
        rings = slots.envs - self.envs.start
        written = self.written[rings]
        places = rings * self.size + written % self.size
        before = self.shifted(places, -1)
        closed = before[slots.begins & (written > 0)].tolist()
        for last in closed:
            steps = np.arange(min(self.ages[last] + 1, self.size))
            self._left[self.shifted(np.asarray(last), -steps)] = steps
        self.ages[places] = np.where(slots.begins | (written == 0), 0, self.ages[before] + 1)
        self._left[places] = _UNDER_WAY
        self._write(places, slots.columns)
        self.written[rings] += 1
        return places, closed

    def shifted(self, places: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        """The places so many slots later in the same rings."""
        return places - places % self.size + (places + steps) % self.size

    def ahead(self, places: np.ndarray) -> np.ndarray:
        """How many slots of its episode follow each."""
        left = self._left[places]
        return np.where(left == _UNDER_WAY, (self.written[places // self.size] - 1 - places) % self.size, left)

    def observations(self, places: np.ndarray) -> np.ndarray:
        """A stack that reaches back past its episode's start repeats the first frame, as the environments do."""
        if self.frame_stack == 1:
            return self["observation"][places]
        flat = places.reshape(-1, 1)
        frames = self.shifted(flat, -np.minimum(np.arange(self.frame_stack)[::-1], self.ages[flat]))
        kept = self["observation"]
        stacks = _stacked_fields(kept[frames]) if kept.dtype.names else gather_stacks(kept, frames)
        return stacks.reshape(*places.shape, *stacks.shape[1:])

    def _write(self, places: np.ndarray, columns: Columns) -> None:
        for name, values in columns.items():
            if name not in self.columns:
                self.columns[name] = np.zeros((len(self.ages), *values.shape[1:]), values.dtype)
            self.columns[name][places] = values

    def ring_slice(self, ring: int) -> slice:
        """The places of a ring that have been written."""
        return slice(ring * self.size, ring * self.size + min(self.written[ring], self.size))

    def ring_state(self, ring: int, with_columns: bool = True) -> State:
        """Views, not copies."""
        used = self.ring_slice(ring)
        columns = {name: values[used] for name, values in self.columns.items() if with_columns}
        return {"written": int(self.written[ring]), "ages": self.ages[used], "left": self._left[used], **columns}

    def pieces(self, ring: int, start: int, most_bytes: int) -> Iterator[tuple[int, int, Columns]]:
        """A ring's slots from this count on, as views, each with the counts at which it starts and stops."""
        most = max(1, most_bytes // max(1, sum(values[:1].nbytes for values in self.columns.values())))
        while start < self.written[ring]:
            length = min(most, int(self.written[ring]) - start, self.size - start % self.size)
            first = ring * self.size + start % self.size
            yield start, start + length, {name: values[first : first + length] for name, values in self.columns.items()}
            start += length

    def fill(self, ring: int, start: int, columns: Columns) -> None:
        """Puts a piece back, after the rest of its ring's state."""
        counts = start + np.arange(len(columns["observation"]))
        kept = counts >= self.written[ring] - self.size
        self._write(ring * self.size + counts[kept] % self.size, {name: each[kept] for name, each in columns.items()})

    def load_ring_state(self, ring: int, state: State) -> tuple[np.ndarray, np.ndarray]:
        """Keeps the newest slots that fit. Returns their indices in the saved arrays, and their places now."""
        columns = dict(state)
        written, ages, left = (columns.pop(name) for name in ("written", "ages", "left"))
        kept = np.arange(written - min(len(ages), self.size), written)
        saved, places = kept % max(len(ages), 1), ring * self.size + kept % self.size
        self.written[ring], self.ages[places], self._left[places] = written, ages[saved], left[saved]
        for start in range(0, len(kept), 1024):  # in pieces, to make no third copy of the frames
            part = slice(start, start + 1024)
            self._write(places[part], {name: values[saved[part]] for name, values in columns.items()})
        return saved, places


def _stacked_fields(moments: np.ndarray) -> np.ndarray:
    """From [B, depth] structured observations: stacks of the images, and the newest of all else."""
    parts = {name: moments[name][:, -1] for name in moments.dtype.names or ()}
    for name in image_fields(moments):
        frames = np.ascontiguousarray(moments[name]).reshape(-1, *moments.dtype[name].shape)
        parts[name] = gather_stacks(frames, np.arange(moments.size).reshape(moments.shape))
    return joined(parts, len(moments))
