"""The monitor files of OpenAI Baselines and Stable-Baselines3: a row of return, length and time for each episode."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfrl.core.errors import InputError
from tfrl.report.columns import Block, read_blocks

# A spreadsheet takes a header's JSON for cells and changes its quotes, so they are not relied on.
_START = re.compile(r"\bt_start\W+(\d+\.?\d*)")
_ENV = re.compile(r'\benv_id"*:\s*"*([^",}]*)')


@dataclass(frozen=True)
class Episodes:
    """Those of all of a run's environments, in the order in which they ended."""

    env: str | None
    returns: np.ndarray
    lengths: np.ndarray
    times: np.ndarray  # seconds of training, without the pauses between a run's sittings
    by_baselines: bool  # OpenAI Baselines, which alone puts a space after the header's #
    cautions: list[str]


@dataclass(frozen=True)
class _Sitting:
    """What one environment logged between a start of its program and the next."""

    start: float | None
    rows: np.ndarray  # [episodes, 3]: r, l, t


def read_episodes(run: Path, files: Sequence[Path]) -> Episodes:
    """The files are the environments of one run."""
    blocks = {file: read_blocks(file, ("r", "l", "t"), needs_titles=False) for file in files}
    every = list(itertools.chain(*blocks.values()))
    envs = {found[1] for block in every if (found := _ENV.search(block.comment))} - {"", "null", "None"}
    if len(envs) > 1:
        raise InputError(f"{run} has monitor files of {' and '.join(sorted(envs))}; give each run a folder of its own")
    sittings = [list(_sittings(file, its_blocks)) for file, its_blocks in blocks.items()]

    parts, clock = [np.zeros((0, 3))], 0.0
    for together in itertools.zip_longest(*sittings):
        parts.append(_merged([sitting for sitting in together if sitting]) + np.array([0, 0, clock]))
        clock = parts[-1][-1, 2]
    returns, lengths, times = np.concatenate(parts).T

    cautions = []
    if (count := max(map(len, sittings))) > 1:
        cautions.append(f"Appended logs: the clock of {run} starts {count} times; its episodes count as one run's.")
    if any(block.lines and not block.has_titles for block in every):
        cautions.append(f"No titles: the columns of {run} are taken to be r,l,t.")
    by_baselines = any(block.comment.startswith("# {") for block in every)
    return Episodes(envs.pop() if envs else None, returns, lengths, times, by_baselines, cautions)


def _sittings(file: Path, blocks: Sequence[Block]) -> Iterator[_Sitting]:
    """A run that appends may write no header, and then shows only as a clock that starts again."""
    for block in blocks:
        if not block.lines:
            continue
        rows = np.column_stack([block.columns[name] for name in "rlt"])
        lengths, times = rows[:, 1], rows[:, 2]
        for row in np.flatnonzero((lengths < 0) | (lengths % 1 != 0))[:1]:
            raise InputError(f"{file}, line {block.lines[row]}: l must be a count of steps, not {lengths[row]:g}")
        falls = 1 + np.flatnonzero(np.diff(times) < 0)
        if len(falls) > max(2, len(rows) / 4):
            raise InputError(f"{file}, line {block.lines[falls[0]]}: the episodes are out of order; sort them by t")
        restarts = falls[times[falls] <= times[falls - 1] / 2]  # a small fall is a correction of the machine's clock
        start = _START.search(block.comment)
        for place, part in enumerate(np.split(rows, restarts)):
            yield _Sitting(float(start[1]) if start and not place else None, part)


def _merged(sittings: Sequence[_Sitting]) -> np.ndarray:
    first = min((sitting.start for sitting in sittings if sitting.start is not None), default=0.0)
    parts = []
    for sitting in sittings:
        delay = 0.0 if sitting.start is None else sitting.start - first
        parts.append(np.column_stack([sitting.rows[:, :2], delay + np.maximum.accumulate(sitting.rows[:, 2])]))
    rows = np.concatenate(parts)
    return rows[np.argsort(rows[:, 2], kind="stable")]
