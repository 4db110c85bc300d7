"""Importing a plug-in's file, with the modules that lie beside it and no other plug-in's of the same names."""

import hashlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from tfrl.config.code_files import helper_files

FILE_MODULE = "tfrl_plugin_"  # starts the module name of a file, so that a file called random.py hides nothing

_contents: dict[Path, list[bytes]] = {}  # of each imported file and its helpers, as they were then


class _HelperFinder:
    """Comes before Python's own search, in which the working directory or an earlier plug-in's folder would win."""

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}  # by the name of a top-level module

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        return (
            importlib.machinery.PathFinder.find_spec(name, [str(self.folders[name])]) if name in self.folders else None
        )


_finder = _HelperFinder()


def import_file(file: Path) -> ModuleType:
    """It runs once in each process, and again if it or a module beside it has been edited since."""
    if os.path.realpath(getattr(sys.modules["__main__"], "__file__", None) or "") == str(file):
        return sys.modules["__main__"]  # the script that is running must not start again
    name, helpers = FILE_MODULE + hashlib.sha256(os.fsencode(file)).hexdigest()[:12], helper_files(file)
    contents = [each.read_bytes() for each in (file, *helpers)]
    is_edited = _contents.get(file, contents) != contents
    _prefer(file.parent, helpers, afresh=is_edited)
    if file in _contents and not is_edited:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(contents[0], file, "exec", dont_inherit=True), vars(module))  # Python's cache misses a quick edit
    _contents[file] = contents
    return module


def _prefer(folder: Path, helpers: Sequence[Path], afresh: bool) -> None:
    """Makes the helpers' names mean the files in this folder. A plug-in that has imported others keeps those."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # for an import that is not spelled out
    importlib.invalidate_caches()
    for top in {each.relative_to(folder).parts[0].removesuffix(".py") for each in helpers if folder in each.parents}:
        _finder.folders[top] = folder
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            origin = getattr(sys.modules[name], "__file__", None)
            if afresh or not origin or not Path(origin).resolve().is_relative_to(folder / Path(*name.split(".")[:-1])):
                del sys.modules[name]
