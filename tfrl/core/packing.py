"""Users' own values as a state, which has only dicts with text for keys, lists, arrays and plain values."""

import collections
from typing import Any

import numpy as np

from tfrl.core.errors import RunError

_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_DEFAULTS = {kind.__name__: kind for kind in (int, float, list, set, dict)}  # of a defaultdict


class UnpackableError(RunError):
    """The value is neither an array, a plain value, a random generator nor a collection of those."""


def packed(value: Any) -> Any:
    """A copy that a checkpoint can hold."""
    match value:
        case np.generic():
            return {"scalar": np.array(value)}
        case None | str() | int() | float():
            return value
        case np.ndarray() if not value.dtype.hasobject:
            return value.copy()
        case bytes():
            return {"bytes": value.hex()}
        case collections.Counter():
            return {"counter": packed(dict(value))}
        case collections.defaultdict() if value.default_factory in _DEFAULTS.values():
            return {"defaultdict": [value.default_factory.__name__, packed(dict(value))]}  # type: ignore[union-attr]
        case dict():
            return {"dict": [[packed(key), packed(item)] for key, item in value.items()]}
        case collections.deque():
            return {"deque": [packed(list(value)), value.maxlen]}
        case np.random.Generator() if isinstance(value.bit_generator, np.random.PCG64):
            return {"generator": value.bit_generator.state}
        case np.random.RandomState():
            return {"random_state": value.get_state(legacy=False)}
    for name, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            return {name: [packed(item) for item in value]}
    raise UnpackableError(f"a checkpoint holds arrays, plain values and their collections, not {type(value).__name__}")


def unpacked(state: Any) -> Any:
    if not isinstance(state, dict):
        return state.copy() if isinstance(state, np.ndarray) else state
    ((name, content),) = state.items()
    match name:
        case "scalar":
            return content[()]
        case "bytes":
            return bytes.fromhex(content)
        case "counter":
            return collections.Counter(unpacked(content))
        case "defaultdict":
            return collections.defaultdict(_DEFAULTS[content[0]], unpacked(content[1]))
        case "dict":
            return {unpacked(key): unpacked(item) for key, item in content}
        case "deque":
            return collections.deque(unpacked(content[0]), content[1])
        case "generator":
            generator = np.random.default_rng()
            generator.bit_generator.state = content
            return generator
        case "random_state":
            random = np.random.RandomState()
            random.set_state(content)
            return random
    return _COLLECTIONS[name](map(unpacked, content))
