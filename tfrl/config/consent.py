"""What the user lets other people's files run. It comes from a command line or a call, and never from a file.

A *reference* is a setting's value that names code, as `module:Id` does. One that came with a run is checked before
anything imports it.
"""

import importlib.machinery
import importlib.util
import logging
import os
import sys
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tfrl.config.catalog import SETTINGS, SettingsSource, canonical
from tfrl.config.values import convert
from tfrl.core.errors import InputError

_RUN_FILES = ("checkpoints/step-*.npz", "checkpoints/best.npz", "progress.csv", "monitor.csv", "cell.yaml")


@dataclass(frozen=True)
class Consent:
    names: tuple[str, ...] = ()  # modules, files or whole references
    allow_pickle: bool | None = None  # None if the user did not say

    @classmethod
    def take_from(cls, given: MutableMapping[str, Any]) -> Self:
        """Removes `allow` and `allow_pickle` from flags or keyword arguments."""
        names, pickle = given.pop("allow", None), given.pop("allow_pickle", None)
        try:
            names = convert(names, tuple[str, ...])
        except ValueError:
            raise InputError(f"allow must list modules or files, such as ['mine.py'], not {names!r}") from None
        return cls(names, None if pickle is None else SETTINGS["allow_pickle"].parse(pickle))

    @property
    def settings(self) -> dict[str, Any]:
        return {} if self.allow_pickle is None else {"allow_pickle": self.allow_pickle}

    def disregard_in(self, written: Mapping[str, Any]) -> dict[str, Any]:
        """A file's settings without the consent that they claim. A run's config.yaml records its `allow_pickle`."""
        for name, value in written.items():
            if canonical(name) == "allow":
                raise InputError("allow is never read from a file; give --allow on the command line")
            if canonical(name) == "allow_pickle" and SETTINGS["allow_pickle"].parse(value) and not self.settings:
                logging.getLogger("tfrl").warning(
                    "allow_pickle is never read from a file; if you trust the demonstrations, give --allow_pickle"
                )
        return {name: value for name, value in written.items() if canonical(name) != "allow_pickle"}

    def covers(self, reference: str, file: Path) -> bool:
        """Whether the user has named this reference, its module, or the file that it imports."""
        spellings = (reference, reference.rpartition(":")[0], file.name)
        real = os.path.realpath(file)
        return any(name in spellings or os.path.realpath(name) == real for name in self.names)

    def check_imports(self, layers: Sequence[SettingsSource]) -> None:
        """Says which file a saved `env` is about to import, and refuses one that came with the run unless allowed."""
        layer = next((each for each in reversed(layers) if "env" in each.values), None)
        if layer is None or not (layer.kind == "saved" or layer.runs):
            return
        reference = layer.values["env"]
        module = reference.rpartition(":")[0]
        files = list(_files_to_import(module))
        if not files:
            return
        came_along = [file for file in files if any(_lies_in(file, run) for run in layer.runs)]
        if came_along and not self.covers(reference, files[-1]):
            raise InputError(
                f"the run's env {reference} would import {came_along[-1]}, which came with the run; "
                f"if you trust it, give --allow {module} (in Python, allow=[{module!r}])"
            )
        logging.getLogger("tfrl").warning(f"the saved env {reference} imports {files[-1]}")


def runs_holding(path: Path) -> tuple[Path, ...]:
    """The run directory that `path` is, or that holds this checkpoint, agent or settings file; none if it is loose."""
    runs = set()
    for place in (path.absolute(), path.resolve()):
        folder = place if place.is_dir() else place.parent
        folder = folder.parent if folder.name == "checkpoints" else folder
        if place.is_dir() or any(next(folder.glob(pattern), None) for pattern in _RUN_FILES):
            runs.add(folder.resolve())
    return tuple(sorted(runs))


def _lies_in(file: Path, run: Path) -> bool:
    """A link in the run counts, wherever it leads."""
    return any(Path(os.path.realpath(place)).is_relative_to(run) for place in (file, *file.parents))


def _files_to_import(module: str) -> Iterator[Path]:
    """The files that importing `module` would run first: its packages', then its own. Finding them runs nothing."""
    if module in sys.modules or not all(parts := module.split(".")):
        return
    folders: list[str] = []
    for count, part in enumerate(parts, 1):
        name = ".".join(parts[:count])
        if name in sys.modules:
            folders = list(getattr(sys.modules[name], "__path__", []))
            continue
        # Given a dotted name, either function would want the packages above it imported.
        spec = importlib.util.find_spec(part) if count == 1 else importlib.machinery.PathFinder.find_spec(part, folders)
        if spec is None:
            return
        if spec.has_location and spec.origin:
            yield Path(os.path.normpath(Path.cwd() / spec.origin))
        folders = list(spec.submodule_search_locations or [])
