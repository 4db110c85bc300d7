"""What a bonus remembers of each episode, and how a checkpoint holds it."""

from typing import Any

import numpy as np

from tfrl.core.errors import RunError

_COLLECTIONS = {"list": list, "tuple": tuple, "set": set}


def memories_by_row(current: list[dict[Any, Any]], ended: np.ndarray) -> list[dict[Any, Any]]:
    """The dict of each row's episode, for [T, N] endings. `current` moves on to the episodes under way after them."""
    rows = []
    for endings in ended:
        rows += current
        for env in np.flatnonzero(endings):
            current[env] = {}
    return rows


def packed(value: Any) -> Any:
    """As a state, which has no sets or tuples, and only text for keys."""
    if isinstance(value, dict):
        return {"dict": [[packed(key), packed(item)] for key, item in value.items()]}
    for name, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            return {name: [packed(item) for item in value]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if value is None or isinstance(value, str | int | float | np.generic | np.ndarray):
        return value
    raise RunError(
        f"a bonus's memories may hold arrays, plain values and their collections, not {type(value).__name__}"
    )


def unpacked(state: Any) -> Any:
    if not isinstance(state, dict):
        return state
    ((name, content),) = state.items()
    if name == "bytes":
        return bytes.fromhex(content)
    if name == "dict":
        return {unpacked(key): unpacked(item) for key, item in content}
    return _COLLECTIONS[name](map(unpacked, content))
