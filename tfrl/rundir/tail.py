"""Reading a run's logs while another process writes them."""

import csv
import os
from pathlib import Path
from typing import BinaryIO


class RowTail:
    """The rows of progress.csv. They come again from the first once the file is replaced, as for a new column."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None  # kept open, so that no later file can get its inode
        self.columns: list[str] = []

    def read(self) -> list[dict[str, float]]:
        """The whole rows that are new, without their empty cells."""
        try:
            if self._file is None or not os.path.samestat(self._path.stat(), os.fstat(self._file.fileno())):
                self.close()
                self._file, self.columns = self._path.open("rb"), []
        except FileNotFoundError:
            return []
        *lines, unfinished = self._file.read().split(b"\n")
        self._file.seek(-len(unfinished), os.SEEK_CUR)
        table = csv.reader(line.decode(errors="replace") for line in lines)
        self.columns = self.columns or next(table, [])
        return [row for cells in table if "timesteps" in (row := self._numbers(cells))]

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _numbers(self, cells: list[str]) -> dict[str, float]:
        try:
            return {name: float(cell) for name, cell in zip(self.columns, cells, strict=True) if cell}
        except ValueError:  # damage, which the run mends and reports when it resumes
            return {}
