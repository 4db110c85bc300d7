"""The `search` of a study file: a range or a list of choices for each setting."""

import json
import math
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfrl.config.catalog import canonical
from tfrl.config.fields import Setting
from tfrl.core.errors import InputError, suggest
from tfrl.studies.study import blaming, parsed, read_axes

MOST_CHOICES = 1000
_RANGE_KEYS = ("low", "high", "log", "step")
_EXAMPLE = "a range such as {low: 1e-5, high: 1e-2, log: true}, or a list of choices such as [a, b]"


@dataclass(frozen=True)
class Range:
    name: str
    low: float
    high: float
    log: bool
    step: float | None

    @property
    def landmarks(self) -> list[dict[str, Any]]:
        """The values that are checked before the search starts."""
        return [{self.name: self.low}, {self.name: self.high}]

    def suggest(self, trial: Any) -> dict[str, Any]:
        if isinstance(self.low, int):
            return {self.name: trial.suggest_int(self.name, self.low, self.high, log=self.log, step=self.step or 1)}
        value = trial.suggest_float(self.name, self.low, self.high, log=self.log, step=self.step)
        return {self.name: float(f"{value:.12g}")}  # or three steps of 0.1 would be 0.30000000000000004

    def __str__(self) -> str:
        scale = " on a log scale" if self.log else f" in steps of {self.step}" if self.step else ""
        return f"from {self.low} to {self.high}{scale}"


@dataclass(frozen=True)
class Choices:
    name: str
    by_label: Mapping[str, dict[str, Any]]  # Optuna stores the label

    @property
    def landmarks(self) -> list[dict[str, Any]]:
        return list(self.by_label.values())

    def suggest(self, trial: Any) -> dict[str, Any]:
        return self.by_label[trial.suggest_categorical(self.name, list(self.by_label))]

    def __str__(self) -> str:
        return f"one of {', '.join(self.by_label)}"


Axis = Range | Choices


def as_grid(search: Any, common: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    """Each axis's unchecked choices, where a range has the one choice None."""
    if not isinstance(search, dict) or not search:
        raise InputError(f"search must hold a setting on each line below it, with {_EXAMPLE}")
    lists = {}
    for name, given in search.items():
        if not given or not isinstance(given, dict | list):
            raise InputError(f"search: {name} must be {_EXAMPLE}")
        lists[name] = given if isinstance(given, list) else [None]
    if sum(map(len, lists.values())) > MOST_CHOICES:
        raise InputError(f"search may list {MOST_CHOICES:,} choices in all; give a range instead")
    try:
        grid = read_axes(lists, common)
    except InputError as error:
        raise InputError(str(error).replace("grid:", "search:").replace("the grid", "the search")) from None
    if any("num_timesteps" in choice for choices in grid for choice in choices):
        raise InputError("search cannot vary num_timesteps, since trials are compared at equal steps")
    return grid


def read_space(search: Any, grid: list[list[dict[str, Any]]], known: Mapping[str, Setting]) -> list[Axis]:
    space: list[Axis] = []
    for (name, given), choices in zip(search.items(), grid, strict=True):
        with blaming(f"search: {name}"):
            own = canonical(name)
            space.append(_range(own, given, known) if isinstance(given, dict) else _choices(own, choices, known))
    return sorted(space, key=lambda axis: axis.name)


def _range(name: str, given: Mapping[str, Any], known: Mapping[str, Setting]) -> Range:
    given = {key.strip(): value for key, value in given.items()}
    for key in given:
        if key not in _RANGE_KEYS:
            hint = "; write decimals with a point" if key[:1].isdigit() else suggest(key, _RANGE_KEYS)
            raise InputError(f"a range has low, high, and log or step, but no {key!r}{hint}")
    declared = known.get(name)
    kinds = (declared.type, *typing.get_args(declared.type)) if declared else ()
    kind = next((each for each in kinds if each in (int, float)), None)
    if declared is None or kind is None or "tuple" in str(declared.type):
        raise InputError("only a single number can have a range; list its choices, such as [a, b]")
    if not {"low", "high"} <= given.keys():
        raise InputError("a range needs both low and high")
    low, high = (declared.parse(parsed(given, key, kind, None)) for key in ("low", "high"))
    log, step = parsed(given, "log", bool, False), parsed(given, "step", kind | None, None)
    if low >= high or not math.isfinite(high - low):
        raise InputError(f"low must be below high, but they are {low} and {high}")
    if log and (low <= 0 or step is not None):
        raise InputError("a log scale takes no step" if low > 0 else f"a log scale needs a low above 0, not {low}")
    if step is not None and not _divides(step, high - low):
        raise InputError(f"steps of {step} do not lead from {low} to {high}")
    return Range(name, low, high, log, step)


def _divides(step: float, span: float) -> bool:
    return step > 0 and span / step < 1e15 and math.isclose(span / step, round(span / step))


def _choices(name: str, choices: list[dict[str, Any]], known: Mapping[str, Setting]) -> Choices:
    by_label = {}
    for choice in choices:
        values = {key: known[key].parse(raw) if key in known else raw for key, raw in sorted(choice.items())}
        shown = values[name] if list(values) == [name] else values
        label = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
        if label in by_label:
            raise InputError(f"{label} is listed twice")
        by_label[label] = choice
    return Choices(name, by_label)
