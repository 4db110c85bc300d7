"""A run's score, as its progress.csv grows."""

import contextlib
import math

from tfrl.core.errors import InputError, suggest
from tfrl.rundir.tail import RowTail
from tfrl.studies.search.journal import STAGES
from tfrl.studies.study import Cell


class Scores:
    def __init__(self, cell: Cell, metric: str) -> None:
        self._cell, self._metric, self._table = cell, metric, RowTail(cell.logdir / "progress.csv")
        self._stage = 0
        self.latest = math.nan

    def new_stages(self) -> list[tuple[int, float]]:
        """Each stage that the run has reached since the last call, with the metric's latest value at that point."""
        stages = []
        for row in self._table.read():
            self.latest = row.get(self._metric, self.latest)
            reached = min(STAGES, int(row["timesteps"]) * STAGES // self._cell.steps)
            stages += [(stage, self.latest) for stage in range(self._stage + 1, reached + 1)]
            self._stage = max(self._stage, reached)
        return [(stage, score) for stage, score in stages if math.isfinite(score)]

    def require_column(self) -> None:
        columns = self._table.columns
        if self._metric not in columns:
            hint = suggest(self._metric, columns)
            raise InputError(f"metric {self._metric} is not a column of {self._cell.logdir / 'progress.csv'}{hint}")

    def close(self) -> None:
        self._table.close()


def final_score(cell: Cell, metric: str) -> float:
    """NaN if the run never logged one."""
    with contextlib.closing(Scores(cell, metric)) as scores:
        scores.new_stages()
        return scores.latest
