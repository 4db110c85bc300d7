"""Columns of numbers from a CSV log, as its program wrote it or as a spreadsheet saved it again."""

import csv
import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tfrl.core.errors import InputError

_SEPARATORS = "\t;|,"  # the comma comes last, since it may be part of a number
_MOST_LINES_ABOVE_TITLES = 100
# In a row, # also starts a spreadsheet's error, such as #N/A. A header may follow a row that a kill cut short.
_COMMENT = re.compile(r"^#(\s*\{|\s|$)|#\s*\{.*t_start")
_PLAIN = str.maketrans({"−": "-", **dict.fromkeys(" \u00a0\u202f'’")})  # spaces and apostrophes group digits
_NUMBERS = {
    point: re.compile(rf"[+-]?(?=[{point}]?\d)(\d*|[1-9]\d?\d?([{group}]\d{{3}})+)([{point}]\d*)?([eE][+-]?\d+)?")
    for point, group in (".,", ",.")
}


@dataclass
class Block:
    """The rows under one header. A file has several if more than one run wrote to it."""

    comment: str = ""
    has_titles: bool = False
    lines: list[int] = field(default_factory=list)
    cells: list[list[str]] = field(default_factory=list)
    columns: dict[str, np.ndarray] = field(default_factory=dict)


def read_columns(path: Path, names: Sequence[str], *, sparse: str | None = None) -> dict[str, np.ndarray]:
    """All of a file's rows, except those in which the column `sparse` is empty or not finite."""
    blocks = read_blocks(path, names, sparse=sparse)
    return {name: np.concatenate([block.columns[name] for block in blocks]) for name in names}


def read_blocks(
    path: Path, names: Sequence[str], *, needs_titles: bool = True, sparse: str | None = None, texts: int = 0
) -> list[Block]:
    """Rows with no titles above them start with `names`. A last row that is cut short is left out.

    The last `texts` of the names are no numbers. Such a file is typed by hand, so its last row is never left out.
    """
    try:
        text = path.read_text("utf-8", errors="replace").replace("\ufeff", "")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    lines = text.rstrip("\0").split("\n")  # a power cut leaves zeros
    try:
        separator = _separator(lines[:_MOST_LINES_ABOVE_TITLES], names)
        blocks = _blocks(lines, separator, names, needs_titles)
        last = blocks[-1]
        if not texts and last.lines and last.lines[-1] == len(lines) and not all(map(_is_number, last.cells[-1])):
            del last.lines[-1], last.cells[-1]
        for block in blocks if sparse else ():
            _drop_gaps(block, names.index(sparse))
        count = len(names) - texts
        numeric = [dataclasses.replace(block, cells=[cells[:count] for cells in block.cells]) for block in blocks]
        point = _decimal_mark(numeric, separator)
        for block, its in zip(blocks, numeric, strict=True):
            block.columns = dict(zip(names[:count], _numbers(its, names[:count], point).T, strict=True))
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    return blocks


def _drop_gaps(block: Block, column: int) -> None:
    kept = [cells[column].lower() not in ("", "nan", "inf", "-inf") for cells in block.cells]
    block.lines, block.cells = list(itertools.compress(block.lines, kept)), list(itertools.compress(block.cells, kept))


def _rows(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, with their line numbers."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if len(cells) == 1:  # a spreadsheet that expected another separator quotes whole lines
                cells = cells[0].split(separator)
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error:
        raise InputError(f"line {reader.line_num}: this is not a row of a CSV file") from None


def _are_titles(cells: Sequence[str], names: Sequence[str]) -> bool:
    return {cell.lower() for cell in cells}.issuperset(names)


def _separator(lines: Sequence[str], names: Sequence[str]) -> str:
    """That of the titles, or else of the first row."""
    titles = (line for line in lines if set(re.split(r"[^\w/]+", line.lower())).issuperset(names) and "#" not in line)
    rows = (line for line in lines if re.search(r"\d", line) and "#" not in line)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(next(itertools.chain(titles, rows), "").replace('"', ""), _SEPARATORS).delimiter
    except csv.Error:  # there is only one column
        return ","


def _blocks(lines: Sequence[str], separator: str, names: Sequence[str], needs_titles: bool) -> list[Block]:
    blocks, places, width = [Block()], list(range(len(names))), 0
    stray: tuple[int, list[str]] | None = None  # text above the rows, which is harmless if titles follow
    for line, cells in _rows(lines, separator):
        block, joined = blocks[-1], ",".join(cells)
        if _COMMENT.search(joined):
            if "{" in joined:
                blocks.append(Block(joined, block.has_titles))
        elif _are_titles(cells, names):
            titles = [cell.lower() for cell in cells]
            if repeated := [name for name in names if titles.count(name) > 1]:
                raise InputError(f"line {line}: two columns have the title {repeated[0]}")
            places, width, stray = [titles.index(name) for name in names], len(titles), None
            blocks[-1:] = [block, Block(has_titles=True)] if block.lines else [Block(block.comment, True)]
        elif width or not (needs_titles or stray or len(cells) < len(names) or not _is_number(cells[0])):
            width = width or len(cells)
            is_whole = max(places) < len(cells) and not any(cells[width:])
            block.lines.append(line)
            block.cells.append([cells[place] if is_whole else "" for place in places])
        elif not stray or any(cell.lower() in names for cell in cells):
            stray = line, cells
    if stray and stray[0] < len(lines):
        missing = next(name for name in names if name not in map(str.lower, stray[1]))
        expected = f"expected a UTF-8 file with the titles {','.join(names)}"
        raise InputError(f"line {stray[0]}: the row of titles lacks the column {missing}; {expected}")
    return blocks


def _value(cell: str, point: str) -> float:
    """NaN if it is no number with that decimal mark."""
    if point == "." and "," not in cell:
        try:
            return float(cell)  # as programs write them, which is several times quicker
        except ValueError:
            pass
    plain = cell.translate(_PLAIN)
    if not _NUMBERS[point].fullmatch(plain):
        return math.nan
    return float(plain.replace("," if point == "." else ".", "").replace(",", "."))


def _is_number(cell: str) -> bool:
    return any(math.isfinite(_value(cell, point)) for point in _NUMBERS)


def _decimal_mark(blocks: Sequence[Block], separator: str) -> str:
    """One mark holds for a whole file, so any cell that can be read in only one way settles it."""
    rows = [row for block in blocks for row in zip(block.lines, block.cells, strict=True)]
    with_comma = next(((line, cell) for line, cells in rows for cell in cells if "," in cell), None)
    if with_comma is None:
        return "."
    for _, cells in rows:
        for cell in cells:
            if len(marks := [point for point in _NUMBERS if math.isfinite(_value(cell, point))]) == 1:
                return marks[0]
    line, cell = with_comma
    if separator != ";" and _is_number(cell):  # semicolons are what spreadsheets use where the comma is taken
        raise InputError(
            f"line {line}: the comma in {cell} may mark decimals or thousands; save the numbers without it"
        )
    return ","


def _numbers(block: Block, names: Sequence[str], point: str) -> np.ndarray:
    """[rows, names]"""
    numbers = np.array([[_value(cell, point) for cell in cells] for cells in block.cells]).reshape(-1, len(names))
    for row, column in np.argwhere(~np.isfinite(numbers))[:1]:
        cell = block.cells[row][column]
        found = f", but {names[column]} is {cell[:40]!r}" if any(block.cells[row]) else ", each under its title"
        raise InputError(f"line {block.lines[row]}: expected finite numbers for {', '.join(names)}{found}")
    return numbers
