"""CSV files of numbers that grow by rows, and can be cut back to where a checkpoint left them."""

import csv
import io
import itertools
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfrl.core.writing import append, explained, replace_text, replacing


class Table:
    """`rows` counts those in the file, and `reach` is the highest value so far in its `clock` column."""

    def __init__(
        self,
        path: Path,
        columns: Sequence[str],
        *,
        keep_rows: int,
        clock: str | None = None,
        reach: float | None = None,
        comment: str | None = None,
    ) -> None:
        """Opens or creates the file. A `comment` is the first line, before the header, unless the file has one.

        Where rows have been lost, the `reach` of the kept ones stops later ones from being counted in their place.
        """
        self.path = path
        self._comment, self._clock = comment, clock or columns[0]
        self._columns = list(columns)
        self.rows, self.reach = keep_rows, reach
        self._rewrite()

    def append(self, rows: Sequence[Mapping[str, float]]) -> None:
        """Adds rows. A name not seen before becomes a new column, which is empty in earlier rows."""
        new_columns = [name for row in rows for name in row if name not in self._columns]
        if new_columns:
            self._columns += dict.fromkeys(new_columns)
            self._rewrite()
        append(self.path, _as_csv([_cell(row.get(name)) for name in self._columns] for row in rows).encode())
        self.rows += len(rows)
        self.reach = max([self.reach or 0.0, *(_number(_cell(row[self._clock])) for row in rows)])

    def _rewrite(self) -> None:
        with explained(self.path):
            content = self.path.read_bytes() if self.path.exists() else b""
        header, rows = self._read(content.decode("utf-8-sig", errors="replace"))
        if len(rows) < self.rows:
            self._report_loss(len(rows), content)
        self._columns = list(dict.fromkeys([*header, *self._columns]))
        place = self._columns.index(self._clock)
        self.rows, self.reach = len(rows), max((_number(row[place]) for row in rows), default=0.0)
        padded = (row + [""] * (len(self._columns) - len(row)) for row in rows)
        first_line = "" if self._comment is None else f"#{self._comment}\n"
        replace_text(self.path, first_line + _as_csv([self._columns, *padded]))

    def _read(self, text: str) -> tuple[list[str], list[list[str]]]:
        """The header, and the whole rows among those to keep."""
        lines = text.splitlines()
        if self._comment is not None and lines and lines[0].startswith("#") and "\0" not in lines[0]:
            self._comment = lines.pop(0)[1:]
        table = map(_cells, lines)
        header = next((cells for cells in table if self._clock in cells), None)
        if header is None:
            return [], []
        rows = list(table)
        if rows and not text.endswith(("\n", "\r")) and len(rows[-1]) < len(header):
            rows.pop()
        place, reach = header.index(self._clock), math.inf if self.reach is None else self.reach
        whole = [row for row in rows if place < len(row) <= len(header) and _number(row[place]) <= reach]
        return header, whole[: self.rows]

    def _report_loss(self, found: int, content: bytes) -> None:
        message = f"{self.path} has only {found:,} whole rows of the {self.rows:,} written, and goes on after a gap"
        if content:
            names = (f"{self.path.name}.damaged{number or ''}" for number in itertools.count())
            copy = next(path for path in map(self.path.with_name, names) if not path.exists())
            with replacing(copy) as file:
                file.write(content)
            message += f"; it is kept as it was in {copy.name}"
        logging.getLogger("tfrl").warning(message)


def count_rows(path: Path) -> int:
    """The finished rows under a table's header; 0 if there is no such file."""
    return max(0, path.read_bytes().count(b"\n") - 1) if path.exists() else 0


def _cells(line: str) -> list[str]:
    """No cells for a line with the zeros that a power cut leaves, which may join the halves of two rows."""
    return [] if "\0" in line or len(line) > csv.field_size_limit() else next(csv.reader([line]))


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _cell(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    return str(value) if isinstance(value, int) else f"{value:.10g}"


def _as_csv(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
