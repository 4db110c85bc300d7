"""What the user lets other people's files run. It comes from a command line or a call, and never from a file.

A *reference* is a setting's value that names code, as `mine.py:Counts` and `module:Id` do. One that came with a run is
checked before anything imports it.
"""

import contextlib
import importlib.machinery
import importlib.util
import itertools
import logging
import os
import sys
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tfrl.config.catalog import SETTINGS, SettingsSource, canonical
from tfrl.config.plugins import (
    KINDS,
    anchored,
    changed_items,
    file_of,
    is_gymnasium_id,
    is_reference,
    load_reference,
    object_name,
    references_in,
    refusal,
    short_form,
)
from tfrl.config.values import convert
from tfrl.core.errors import InputError

ENV_KINDS = ("env", "img_source")  # an agent can act without these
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
        return any(name in spellings or os.path.realpath(file_of(f"{name}:") or name) == real for name in self.names)

    def load_plugins(self, layers: Sequence[SettingsSource]) -> dict[str, Any]:
        """Imports the references that the layers end up with, or none if one came with a run and is not allowed.

        A saved agent's env and background may wait for `check_imports`. Returns the settings in which an allowed
        file stands in for one of the same name, since a run may have moved from where its code was.
        """
        deciding = _deciding(layers, KINDS)
        values = {kind: layer.values[kind] for kind, layer in deciding.items()}
        theirs = [kind for kind, layer in deciding.items() if _came_with_a_run(layer)]
        located = {kind: changed_items(values[kind], self._relocated) for kind in theirs}
        unasked = [(kind, reference) for kind, reference in references_in(located) if not self._allows(reference)]
        code = [(kind, reference) for kind, reference in unasked if not _may_be_id(kind, reference)]
        if any(kind not in ENV_KINDS or deciding[kind].kind != "saved" for kind, _ in code):
            raise refusal(*(reference for _, reference in code))
        for kind, reference in references_in(values | located):
            if (kind, reference) not in unasked:
                load_plugin(kind, reference)
            elif deciding[kind].kind != "saved":
                self.check_imports([SettingsSource({kind: reference}, "file", deciding[kind].runs)])
        moved = {kind: value for kind, value in located.items() if value != values[kind]}
        if "env" in theirs and "env" not in moved and any(layer.values.get("privileged") for layer in layers):
            # Building such a model makes its env, to learn the sizes of what it shows.
            self.check_imports([SettingsSource({"env": values["env"]}, "saved", deciding["env"].runs)])
        return moved

    def check_imports(self, layers: Sequence[SettingsSource]) -> None:
        """To be called before an env is made. Refuses an env or a background that came with a run, unless allowed."""
        deciding = _deciding(layers, ENV_KINDS)
        theirs = {kind: layer.values[kind] for kind, layer in deciding.items() if _came_with_a_run(layer)}
        unasked = [(kind, reference) for kind, reference in references_in(theirs) if not self._allows(reference)]
        if refused := [reference for kind, reference in unasked if not _may_be_id(kind, reference)]:
            raise refusal(*refused)
        if "env" in theirs and file_of(theirs["env"]) is None:
            self._check_id(theirs["env"])
        for kind, reference in unasked:  # only its module can tell whether it is an id
            load_plugin(kind, reference)
            if not is_gymnasium_id(reference):
                raise refusal(reference)

    def _allows(self, reference: str) -> bool:
        home = reference.rpartition(":")[0]
        if file := file_of(reference):
            return self.covers(reference, file)
        files = [*_files_to_import(home), *filter(None, [getattr(sys.modules.get(home), "__file__", None)])]
        return self.covers(reference, Path(files[-1])) if files else not {reference, home}.isdisjoint(self.names)

    def _relocated(self, value: Any) -> Any:
        if not is_reference(value) or file_of(value) is None:
            return value
        named = [anchored(f"{name}:{object_name(value)}", Path()) for name in self.names]
        present = [each for each in named if short_form(each) == short_form(value) and _has_file(each)]
        if not present or value in named:
            return value
        scores = {each: _common_ending(each, value) for each in present}
        best = [each for each, score in scores.items() if score == max(scores.values())]
        if len(best) > 1:
            raise InputError(f"the run's {value} could be any of {', '.join(best)}; name the right one again")
        return best[0]

    def _check_id(self, reference: str) -> None:
        """Refuses a saved Gymnasium id whose module would have to be imported."""
        module = reference.rpartition(":")[0]
        files = list(_files_to_import(module))
        if files and not self.covers(reference, files[-1]):
            raise InputError(
                f"the run's env {reference} would import {files[-1]}; "
                f"if you trust it, give --allow {module} (in Python, allow=[{module!r}])"
            )


def load_plugin(kind: str, reference: str) -> None:
    """What is wrong with a possible Gymnasium id is for the environments to say."""
    with contextlib.suppress(*[InputError] * _may_be_id(kind, reference)):
        load_reference(reference, afresh=True)


def _common_ending(first: str, second: str) -> int:
    """How many of their last folders two references share."""
    pairs = zip(reversed(Path(first).parts), reversed(Path(second).parts), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _has_file(reference: str) -> bool:
    return os.access(file_of(reference) or "", os.R_OK)


def _may_be_id(kind: str, reference: str) -> bool:
    return kind == "env" and file_of(reference) is None


def _deciding(layers: Sequence[SettingsSource], names: Sequence[str]) -> dict[str, SettingsSource]:
    """The last layer that gives each of these settings."""
    return {name: layer for layer in layers for name in names if name in layer.values}


def _came_with_a_run(layer: SettingsSource) -> bool:
    return layer.kind == "saved" or bool(layer.runs)


def runs_holding(path: Path) -> tuple[Path, ...]:
    """The run directory that `path` is, or that holds this checkpoint, agent or settings file; none if it is loose."""
    runs = set()
    for place in (path.absolute(), path.resolve()):
        folder = place if place.is_dir() else place.parent
        folder = folder.parent if folder.name == "checkpoints" else folder
        if place.is_dir() or any(next(folder.glob(pattern), None) for pattern in _RUN_FILES):
            runs.add(folder.resolve())
    return tuple(sorted(runs))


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
