"""Reading values the way people write them: `1e6` for a count, `yes` for true, `64,64` for a list."""

import decimal
import itertools
import math
import numbers
import os
import re
import types
import typing
from typing import Any

from tfrl.config.keywords import Keywords, keywords_text

_BOOLEANS = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_NOTHING = ("", "none", "null", "~")
_LARGEST_COUNT = 2**63 - 1


def convert(raw: Any, kind: Any) -> Any:
    """Converts text or a Python value to `kind`. The `ValueError` says what was expected, such as "a number"."""
    arguments = typing.get_args(kind)
    if isinstance(kind, types.UnionType):  # X | None
        is_nothing = raw is None or (isinstance(raw, str) and raw.strip().lower() in _NOTHING)
        return None if is_nothing else convert(raw, arguments[0])
    if typing.get_origin(kind) is tuple:
        return tuple(convert(item, arguments[0]) for item in _items(raw, arguments[0]))
    return {bool: _boolean, int: _count, float: _number, str: _text, Keywords: keywords_text}[kind](raw)


def is_convertible(kind: Any) -> bool:
    arguments = typing.get_args(kind)
    if isinstance(kind, types.UnionType):
        return arguments[1:] == (types.NoneType,) and is_convertible(arguments[0])
    if typing.get_origin(kind) is tuple and arguments[1:] == (...,):
        kind = arguments[0]
    return kind in (bool, int, float, str)


def _items(raw: Any, kind: type) -> list[Any]:
    items = list(raw) if isinstance(raw, list | tuple) else [] if raw is None or raw == "" else [raw]
    if kind is str:  # file names may hold commas and spaces
        return items
    parts = [
        part for item in items for part in (re.findall(r"[^\s,()\[\]]+", item) if isinstance(item, str) else [item])
    ]
    if any(re.fullmatch(r"[1-9]\d{0,2},0\d\d", f"{first},{second}") for first, second in itertools.pairwise(parts)):
        raise ValueError("numbers without thousands separators, such as 1024 or 1024,512")
    return parts


def _boolean(raw: Any) -> bool:
    try:
        return _BOOLEANS[str(raw).strip().lower()]
    except KeyError:
        raise ValueError("true or false (1 or 0, yes or no)") from None


def _decimal(raw: Any) -> decimal.Decimal:
    """The exact value, or NaN for anything that is not a number."""
    if isinstance(raw, bool) or not isinstance(raw, str | numbers.Real):
        return decimal.Decimal("NaN")
    try:
        return decimal.Decimal(str(raw))
    except decimal.InvalidOperation:
        return decimal.Decimal("NaN")


def _count(raw: Any) -> int:
    if isinstance(raw, str) and re.fullmatch(r"[1-9]\d{0,2}\.000", raw.strip()):  # much of Europe's 100,000
        raise ValueError("a whole number with no point, since that may separate decimals or thousands")
    value = _decimal(raw)
    if not value.is_finite() or not -_LARGEST_COUNT <= value <= _LARGEST_COUNT or value != value.to_integral_value():
        raise ValueError("a whole number such as 64, 1e6 or 1_000_000")
    return int(value)


def _number(raw: Any) -> float:
    value = _decimal(raw)
    if not value.is_finite() or not math.isfinite(float(value)):
        raise ValueError("a finite number such as 0.5 or 1e-4")
    return float(value)


def _text(raw: Any) -> str:
    if raw is None:
        return ""
    if isinstance(raw, str | os.PathLike):
        return os.fspath(raw)
    raise ValueError("text")
