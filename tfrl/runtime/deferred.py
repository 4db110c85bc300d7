"""Putting off imports that a library makes at once but seldom needs."""

import contextlib
import importlib
import importlib.machinery
import sys
import types
from collections.abc import Iterator
from typing import Any


class _StandIn(types.ModuleType):
    """Imports the real module when one of its names is first used."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


@contextlib.contextmanager
def deferring(*names: str) -> Iterator[None]:
    """Within the block, importing one of these submodules gives a stand-in. Later imports get the real one."""
    stand_ins = [_StandIn(name) for name in names if name not in sys.modules]
    for stand_in in stand_ins:
        package, _, child = stand_in.__name__.rpartition(".")
        stand_in.__spec__ = importlib.machinery.ModuleSpec(stand_in.__name__, None)
        vars(importlib.import_module(package))[child] = sys.modules[stand_in.__name__] = stand_in
    try:
        yield
    finally:
        for stand_in in stand_ins:
            package, _, child = stand_in.__name__.rpartition(".")
            if sys.modules.get(stand_in.__name__) is stand_in:
                del sys.modules[stand_in.__name__], vars(sys.modules[package])[child]
