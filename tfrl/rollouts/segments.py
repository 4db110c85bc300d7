"""Consecutive segments as one long one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.core.data import Segment, Table

_BY_STEP = ("actions", "executed", "log_probs", "rewards", "terminated", "truncated")


class _Borrowed:
    """A table whose rows are picked from the rows of several others, counted as if those were laid end to end."""

    def __init__(self, tables: Sequence[Table], picks: np.ndarray) -> None:
        self._tables, self._picks = tables, picks
        self._starts = np.cumsum([0, *map(len, tables)])

    def __len__(self) -> int:
        return len(self._picks)

    def __getitem__(self, rows: Any) -> np.ndarray:
        picks, empty = self._picks[rows], self._tables[0][:0]
        owners = np.searchsorted(self._starts, picks, side="right") - 1
        found = np.empty((len(picks), *empty.shape[1:]), empty.dtype)
        for owner in np.unique(owners):
            found[owners == owner] = self._tables[owner][picks[owners == owner] - self._starts[owner]]
        return found


def concat_segments(segments: Sequence[Segment]) -> Segment:
    """The segments have equal lengths. No observation is copied."""
    if len(segments) == 1:
        return segments[0]
    size, envs = segments[0].size, len(segments[0].key.envs)
    steps, endings, next_rows = [], [], []
    start, first_ending = 0, len(segments) * size + envs
    for place, segment in enumerate(segments):
        rows = start + np.arange(len(segment.observations))
        steps.append(rows[: size + envs if place == len(segments) - 1 else size])
        endings.append(rows[size + envs :])
        next_rows.append(segment.next_rows + np.where(segment.ended, first_ending - size - envs, place * size))
        start, first_ending = start + len(rows), first_ending + len(endings[-1])
    picks = np.concatenate([*steps, *endings])
    return Segment(
        observations=_Borrowed([segment.observations for segment in segments], picks),
        values=np.concatenate([segment.values for segment in segments])[picks],
        carries=np.concatenate([segment.carries for segment in segments])[picks],
        next_rows=np.concatenate(next_rows),
        key=segments[0].key,
        privileged={
            name: np.concatenate([each.privileged[name] for each in segments]) for name in segments[0].privileged
        },
        **{name: np.concatenate([getattr(segment, name) for segment in segments]) for name in _BY_STEP},
    )
