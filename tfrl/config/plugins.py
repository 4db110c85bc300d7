"""References: settings' values that name the user's own code, as `module:Object` or `file.py:Object`.

Each process imports a reference for itself, so the text is all that ranks, env workers and checkpoints pass on.
"""

import functools
import hashlib
import importlib
import os
import shlex
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from tfrl.config.code_files import code_digests
from tfrl.config.importing import FILE_MODULE, import_file
from tfrl.core.errors import InputError, suggest

KINDS = ("algo", "curiosity", "torso", "aux_losses", "env", "img_source")
"""The settings that take references."""

_objects: dict[str, Any] = {}  # by reference: those that were imported, and those that Python passed
_imported: set[str] = set()


def is_reference(text: Any) -> bool:
    """Whether the text has a reference's form. A Gymnasium id with a version, `module:Id-v0`, does not."""
    if not isinstance(text, str):
        return False
    home, _, name = text.rpartition(":")
    return _is_dotted(name) and (home.endswith(".py") or _is_dotted(home))


def load_reference(text: str, *, afresh: bool = False) -> Any:
    """The object that a reference names. `afresh` runs its file again if that has been edited since it last ran."""
    if text in _objects and not (afresh and text in _imported):
        return _objects[text]
    if not is_reference(text):
        raise InputError(f"{text!r} is neither module:Object nor file.py:Object")
    home, _, name = text.rpartition(":")
    file = file_of(text)
    if file and not os.access(file, os.F_OK):
        raise InputError(f"cannot load {text}: there is no file {file}")
    try:
        module = import_file(file.resolve()) if file else importlib.import_module(home)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {text}: {_describe_failure(error, home)}") from error
    try:
        _objects[text] = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise InputError(f"cannot load {text}: {home} has no {name}{suggest(name, vars(module))}") from None
    _imported.add(text)
    return _objects[text]


def is_loaded(reference: str) -> bool:
    return reference in _objects


def loaded(reference: str) -> Any:
    """The object of a reference that reading the settings has let in. A saved value cannot make this import."""
    if reference not in _objects:
        raise refusal(reference)
    return _objects[reference]


def refusal(*references: str) -> InputError:
    homes = list(dict.fromkeys(reference.rpartition(":")[0] for reference in references))
    return InputError(
        f"the run names the code {', '.join(references)}, which is not imported unasked; "
        f"if you trust it, give --allow {shlex.join(homes)} (in Python, allow={homes!r})"
    )


def references_in(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each reference among some settings, after the name of the setting that holds it."""
    return [(kind, each) for kind in KINDS for each in items_of(values.get(kind)) if is_reference(each)]


def items_of(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def changed_items(value: Any, change: Callable[[Any], Any]) -> Any:
    """Changes a setting's value, or each of a list's."""
    return type(value)(map(change, value)) if type(value) in (list, tuple) else change(value)


def is_gymnasium_id(reference: str) -> bool:
    """Whether `module:Name`, whose module has been imported, is an id without its version. That meaning comes first."""
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    return file_of(reference) is None and any(spec.name == object_name(reference) for spec in registry.values())


def short_form(value: Any) -> Any:
    """A reference without its file's folder. Any other value stays as it is."""
    file = file_of(value) if is_reference(value) else None
    return f"{file.name}:{object_name(value)}" if file else value


def without_home(value: Any) -> Any:
    """A reference as its object's name alone, which stays the same wherever its code moves."""
    return f":{object_name(value)}" if is_reference(value) else value


def file_of(reference: str) -> Path | None:
    """The file of a `file.py:Object`, or None for a module's."""
    home = reference.rpartition(":")[0]
    return Path(os.path.expanduser(home)) if home.endswith(".py") else None  # noqa: PTH111 (Path's raises for ~nobody)


def anchored(reference: str, folder: Path) -> str:
    """The reference with an absolute path, if it has one that is relative to `folder`."""
    file = file_of(reference) if is_reference(reference) else None
    return reference if file is None else f"{os.path.realpath(folder / file)}:{object_name(reference)}"


def object_name(reference: str) -> str:
    return reference.rpartition(":")[2]


def reference_to(thing: Any) -> str:
    """A reference that gives this object back in this process, and in others if they can import it."""
    module, name = _home_of(thing)
    file = getattr(module, "__file__", None) or ""
    has_no_name = module.__name__ == "__main__" or module.__name__.startswith(FILE_MODULE)
    reference = f"{os.path.realpath(file) if has_no_name and file.endswith('.py') else module.__name__}:{name}"
    _objects[reference] = thing
    _imported.discard(reference)
    return reference


def reference_digests(reference: str) -> dict[str, str]:
    """Digests of the code that a loaded reference names, by file."""
    home, _, name = reference.rpartition(":")
    if file := file_of(reference):
        return code_digests(file, name)
    return _module_digests(sys.modules.get(home), name, _objects.get(reference))


def digests_of(thing: Any) -> dict[str, str]:
    """The same for a class or a function."""
    return _module_digests(*_home_of(thing), thing)


def _module_digests(module: ModuleType | None, name: str, thing: Any) -> dict[str, str]:
    """A notebook has no file, so there an object is known by its functions' compiled code and its constants."""
    file = getattr(module, "__file__", None) or ""
    if module and file.endswith(".py"):
        if module.__name__.partition(".")[0] == "tfrl":
            return {}
        has_no_name = module.__name__ == "__main__" or module.__name__.startswith(FILE_MODULE)
        return code_digests(Path(file).resolve(), name, "" if has_no_name else module.__name__)
    members = [thing, *(value for key, value in getattr(thing, "__dict__", {}).items() if key != "__firstlineno__")]
    codes = [each.__code__ for each in members if hasattr(each, "__code__")]
    values = [*members, *(value for code in codes for value in (code.co_code, *code.co_names, *code.co_consts))]
    plain = [value for value in values if isinstance(value, str | bytes | int | float)]
    return {name: hashlib.sha256(ascii(plain).encode()).hexdigest()[:32]}


def _home_of(thing: Any) -> tuple[ModuleType, str]:
    """A class or function knows its own. Any other object goes by a global variable that holds it."""
    main = sys.modules["__main__"]
    if isinstance(name := getattr(thing, "__qualname__", None), str):
        return sys.modules.get(thing.__module__, main), name.replace("<", "").replace(">", "")
    for module in list(sys.modules.values()):
        for name, value in list(vars(module).items()) if type(module) is ModuleType else ():
            if value is thing and not name.startswith("_"):
                return module, name
    return main, f"{type(thing).__name__}_{id(thing)}"


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _describe_failure(error: BaseException, home: str) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{home}.".startswith(f"{error.name}."):
        return f"no module {error.name} is installed; a file is named with its ending, as in mine.py:Object"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames and not isinstance(error, SyntaxError) else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{place}"
