"""Runs seen through a column of their progress.csv, instead of their episodes' returns."""

import dataclasses
import re
from collections.abc import Sequence

from tfrl.core.errors import InputError, suggest
from tfrl.report.columns import read_columns
from tfrl.report.runs import AXES, Run

_CLOCKS = dict(zip(AXES, ("timesteps", "frames", "wall_time"), strict=True))


def with_metric(runs: Sequence[Run], column: str) -> tuple[list[Run], list[str]]:
    """The runs with the column's values in place of their returns, and why any others are left out."""
    kept, faults, seen = [], [], set()
    for run in runs:
        titles = _titles(run)
        seen.update(titles)
        if not len(run.returns):
            kept.append(run)
        elif column not in titles:
            faults.append(f"{run.path} has not logged {column}")
        else:
            try:
                kept.append(_replaced(run, column.lower()))
            except InputError as error:
                faults.append(str(error))
    if column not in seen:
        listed = f"; they have {', '.join(sorted(seen))}" if seen else ""
        raise InputError(f"no run has logged {column}{suggest(column, seen) or listed}")
    if not any(len(run.returns) for run in kept):
        raise InputError(faults[0] if faults else f"no run has both a value of {column} and a finished episode")
    return kept, faults


def _titles(run: Run) -> list[str]:
    """None for another program's run, whose progress.csv has other clocks."""
    try:
        with (run.path / "progress.csv").open(encoding="utf-8-sig", errors="replace") as file:
            titles = [title.strip().strip('"') for title in re.split(r"[,;\t|]", file.readline())]
    except OSError:
        return []
    return titles if set(_CLOCKS.values()) <= set(titles) else []


def _replaced(run: Run, column: str) -> Run:
    path = run.path / "progress.csv"
    table = read_columns(path, list(dict.fromkeys([*_CLOCKS.values(), column])), sparse=column)
    if not len(table[column]):
        raise InputError(f"{path} has no finite value of {column}")
    ended_at = {axis: table[clock] for axis, clock in _CLOCKS.items()}
    return dataclasses.replace(
        run,
        returns=table[column],
        ended_at=ended_at,
        cautions=[each for each in run.cautions if each.startswith("Changed")],
    )
