"""CSV files of numbers that grow by rows, and can be cut back to where a checkpoint left them."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfrl.rundir.writing import append, replace_text


class Table:
    def __init__(self, path: Path, columns: Sequence[str], *, keep_rows: int, comment: str | None = None) -> None:
        """Opens or creates the file. A `comment` is the first line, before the header, unless the file has one."""
        self.path = path
        self._comment = comment
        self._columns = list(columns)
        self.rows = keep_rows
        self._rewrite()

    def append(self, rows: Sequence[Mapping[str, float]]) -> None:
        """Adds rows. A name not seen before becomes a new column, which is empty in earlier rows."""
        new_columns = [name for row in rows for name in row if name not in self._columns]
        if new_columns:
            self._columns += dict.fromkeys(new_columns)
            self._rewrite()
        append(self.path, _as_csv([_cell(row.get(name)) for name in self._columns] for row in rows).encode())
        self.rows += len(rows)

    def _rewrite(self) -> None:
        lines = self.path.read_text("utf-8-sig", errors="replace").splitlines() if self.path.exists() else []
        if self._comment is not None and lines and lines[0].startswith("#"):
            self._comment = lines.pop(0)[1:]
        header, *rows = list(csv.reader(lines[: self.rows + 1])) or [[]]
        self._columns = list(dict.fromkeys([*header, *self._columns]))
        self.rows = len(rows)
        padded = (row + [""] * (len(self._columns) - len(row)) for row in rows)
        first_line = "" if self._comment is None else f"#{self._comment}\n"
        replace_text(self.path, first_line + _as_csv([self._columns, *padded]))


def count_rows(path: Path) -> int:
    """The finished rows under a table's header; 0 if there is no such file."""
    return max(0, path.read_bytes().count(b"\n") - 1) if path.exists() else 0


def _cell(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    return str(value) if isinstance(value, int) else f"{value:.10g}"


def _as_csv(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
