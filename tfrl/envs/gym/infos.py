"""The values of an environment's own `info` that `log_info` asks for."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfrl.core.data import Metrics, State
from tfrl.core.errors import suggest

_MISSING = object()


class InfoLog:
    """Each key's last value and mean over one episode. A key that gives no number is a warning, and stops no run."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = tuple(dict.fromkeys(keys))
        self._seen: set[str] = set()  # the keys that have given a number, or have been warned of
        self._latest: Mapping[str, Any] = {}
        self.clear()

    def clear(self) -> None:
        self._tallies: dict[str, list[float]] = {}  # the last value, the sum and the count

    def add(self, info: Mapping[str, Any]) -> None:
        self._latest = info
        for key in self._keys:
            value = _look_up(info, key)
            if value is _MISSING or value is None:
                continue
            number = _number(value)
            if number is None:
                self._warn(key, f"is {type(value).__name__} {value!r:.40}, and only single numbers are logged")
            elif math.isfinite(number):
                _, total, count = self._tallies.get(key, (0.0, 0.0, 0))
                self._tallies[key] = [number, total + number, count + 1]
            self._seen.add(key)

    def report(self) -> Metrics:
        """For the episode that has just ended."""
        for key in [key for key in self._keys if key not in self._seen]:
            names = list(_names(self._latest))
            hint = suggest(key, names) or f"; its last step gave {', '.join(names[:20]) or 'nothing'}"
            self._warn(key, f"was not in the env's info during a whole episode{hint}")
        metrics: Metrics = {}
        for key, (last, total, count) in self._tallies.items():
            name = " ".join(key.replace("/", "_").split())  # a slash would start a group, and a line break a row
            metrics |= {f"last_{name}": last, f"mean_{name}": total / count}
        return metrics

    def state(self) -> State:
        return dict(self._tallies)

    def load_state(self, state: State) -> None:
        self._tallies = {key: list(state[key]) for key in self._keys if key in state}

    def _warn(self, key: str, problem: str) -> None:
        if key not in self._seen:
            self._seen.add(key)
            logging.getLogger("tfrl").warning(f"log_info {key} {problem}")


def _look_up(info: Any, key: str) -> Any:
    """A dot leads into a nested dict, unless the key itself has one."""
    if not isinstance(info, Mapping):
        return _MISSING
    if key in info:
        return info[key]
    outer, dot, inner = key.partition(".")
    return _look_up(info.get(outer), inner) if dot else _MISSING


def _number(value: Any) -> float | None:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):  # such as a ragged list, or a tensor on a GPU
        return None
    return float(array.item()) if array.size == 1 and array.dtype.kind in "biuf" else None


def _names(info: Mapping[str, Any]) -> Iterator[str]:
    for key, value in info.items():
        yield from (f"{key}.{inner}" for inner in value) if isinstance(value, Mapping) else [str(key)]
