"""Saving the attributes that a user's bonus, loss, learner or task changes as it runs."""

import contextlib
import hashlib
import pickle
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.core.packing import UnpackableError, packed, unpacked

UNSAVED = "unsaved attributes"
"""The key of those that have changed and that no checkpoint can hold, with the digest of each."""

_LIBRARIES = ("tfrl", "keras", "dm_control", "mujoco", "gymnasium")  # whose objects are saved in other ways


class Attributes:
    """Only those that differ from when this was made are saved, so a constant is always the code's."""

    def __init__(self, owner: Any, without: Collection[str] = ()) -> None:
        self._owner, self._without = owner, without
        self._first = {name: _digest(value) for name, value in self._values().items()}

    def state(self) -> State:
        saved, unsaved = {}, {}
        for name, value in self._values().items():
            if (digest := _digest(value)) == self._first.get(name):
                continue
            if _is_plain(value):
                saved[name] = packed(value)
            else:
                unsaved[name] = digest
        return {"saved": saved, UNSAVED: {} if _saves_itself(self._owner) else unsaved}

    def load_state(self, state: State) -> None:
        """Refuses if an attribute that could not be saved is not as it was."""
        for name, value in state["saved"].items():
            self._assign(name, unpacked(value))
        values, kind = self._values(), type(self._owner).__name__
        for name, digest in state.get(UNSAVED, {}).items():
            if name not in values or _digest(values[name]) != digest:
                raise InputError(
                    f"{kind}.{name} changed during the run, and a checkpoint cannot hold it; keep it in arrays, plain "
                    "values and their collections, or give --accept_changes to go on without its past"
                )

    @contextlib.contextmanager
    def preserved(self) -> Iterator[None]:
        """Undoes what the block does to the plain ones."""
        before = self._values()
        saved = {name: packed(value) for name, value in before.items() if _is_plain(value)}
        try:
            yield
        finally:
            for name in self._values().keys() - before.keys():
                delattr(self._owner, name)
            self.load_state({"saved": saved})

    def _values(self) -> dict[str, Any]:
        classes = [kind for kind in reversed(type(self._owner).__mro__) if not _is_library(kind)]
        shared = {name: value for kind in classes for name, value in vars(kind).items() if not name.startswith("__")}
        values = {name: value for name, value in shared.items() if isinstance(value, dict | list | set | np.ndarray)}
        values |= vars(self._owner)
        return {name: value for name, value in values.items() if name not in self._without and _is_data(value)}

    def _assign(self, name: str, value: Any) -> None:
        """An array that has the right values stays, since it may be a view of another."""
        present = getattr(self._owner, name, None)
        if not (isinstance(present, np.ndarray) and isinstance(value, np.ndarray) and np.array_equal(present, value)):
            setattr(self._owner, name, value)


def is_users(thing: Any) -> bool:
    return not _is_library(type(thing))


def forget_unsaved(tree: Any) -> list[str]:
    """Takes the unsaved attributes out of the states in a tree, so that they are not refused. Returns their names."""
    if isinstance(tree, list):
        return [name for branch in tree for name in forget_unsaved(branch)]
    return [*tree.pop(UNSAVED, ()), *forget_unsaved(list(tree.values()))] if isinstance(tree, dict) else []


def _is_library(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _LIBRARIES


def _saves_itself(owner: Any) -> bool:
    return any("load_state" in vars(kind) for kind in type(owner).__mro__ if not _is_library(kind))


def _is_data(value: Any) -> bool:
    """Layers and functions are callable. A collection goes by its first item."""
    if isinstance(value, dict | list | tuple) and value:
        return _is_data(next(iter(value.values() if isinstance(value, dict) else value)))
    return not (callable(value) or any(map(_is_library, type(value).__mro__)))


def _is_plain(value: Any) -> bool:
    try:
        return type(unpacked(packed(value))) is type(value)
    except UnpackableError:
        return False


def _digest(value: Any) -> str:
    """Pickling only describes the value here, and nothing is ever unpickled. An open file or a lock has no content."""
    try:
        return hashlib.sha256(pickle.dumps(value)).hexdigest()[:32]
    except (pickle.PicklingError, TypeError, AttributeError):
        return hashlib.sha256(repr(value).encode()).hexdigest()[:32] if isinstance(value, Collection) else ""
