"""YAML or JSON as editors save it, read into text, lists and mappings of a limited size.

Scalars stay text, for each setting to read by its own type, since YAML takes `010` for 8.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tfrl.config.keywords import typed
from tfrl.core.errors import InputError

MAX_FILE_BYTES = 16 * 2**20  # room for a list of 100,000 background files
MAX_VALUES = 250_000
MAX_DEPTH = 16

_TOO_LARGE = f"a settings file may hold at most {MAX_FILE_BYTES // 2**20} MB"
_TOO_MANY = f"a settings file may hold at most {MAX_VALUES:,} values or lines"
_TOO_DEEP = f"lists and mappings may be nested at most {MAX_DEPTH} deep"
# A tab or a no-break space, unless it is in quotes.
_ODD_SPACE = re.compile(r"""("(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')|[\t\u00a0]""")


@dataclass(frozen=True)
class Document:
    values: dict[str, Any]
    lines: Mapping[str, int]  # on which each name stands, where that is known
    size: int  # in characters, with aliases written out

    def require_depth(self, depth: int, exempt: Collection[str] = ()) -> None:
        """Lists may lie `depth` deep within the file's own mapping, and mappings one less."""
        for name, value in self.values.items():
            if name not in exempt and not _fits(value, depth):
                line = f"line {self.lines[name]}: " if name in self.lines else ""
                raise InputError(f"{line}{name} holds nested settings, but settings are one flat list")


def load_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(_TOO_LARGE)
    try:
        text = yaml.reader.Reader(content).buffer.strip("\0\ufeff")
    except yaml.YAMLError:
        raise InputError("it is not a text file in UTF-8 or UTF-16, so save the file as UTF-8") from None
    return _parse(text)


def _parse(text: str) -> Document:
    if max(text.count(","), text.count("\n")) > MAX_VALUES:  # parsing that many would take seconds
        raise InputError(_TOO_MANY)
    lines = {}
    try:
        root = json.loads(text, object_pairs_hook=_unique, parse_int=str, parse_float=str)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except json.JSONDecodeError:
        root = _compose(text)
        if isinstance(root, yaml.MappingNode):
            lines = {key.value: key.start_mark.line + 1 for key, _ in root.value if isinstance(key.value, str)}
    expansion = _Expansion()
    values = expansion.of(root)
    if not isinstance(values, dict):
        raise InputError("expected one `name: value` on each line")
    return Document(_with_typed_keywords(values), lines, max(len(text), expansion.characters))


def _with_typed_keywords(value: Any) -> Any:
    """`env_kwargs` have no declared types, so wherever they stand, their numbers are read here."""
    if isinstance(value, list):
        return [_with_typed_keywords(item) for item in value]
    if not isinstance(value, dict):
        return value
    values = {name: _with_typed_keywords(item) for name, item in value.items()}
    if isinstance(given := values.get("env_kwargs"), dict | list):
        texts = [json.dumps(typed(each)) for each in (given if isinstance(given, list) else [given])]
        values["env_kwargs"] = texts if isinstance(given, list) else texts[0]
    return values


class _Loader(yaml.SafeLoader):
    """Stops at the limits."""

    _depth = _count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth, self._count = self._depth + 1, self._count + 1
        if self._depth > MAX_DEPTH + 1 or self._count > MAX_VALUES:
            raise InputError(_TOO_MANY if self._count > MAX_VALUES else _TOO_DEEP)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def _compose(text: str) -> yaml.Node:
    try:
        root = yaml.compose(_ODD_SPACE.sub(lambda found: found[1] or " ", text), Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " (put quotes around a value that starts with *)" if "alias" in str(error) else ""
        raise InputError(f"{line}not valid YAML or JSON: {error.problem}{hint}") from None
    except InputError:
        raise
    except (ValueError, OverflowError):  # from the scanner's chr()
        raise InputError("a backslash in double quotes names no character; use single quotes") from None
    if root is None:
        raise InputError("it holds no settings")
    return root


class _Expansion:
    """Writes a tree out with each alias replaced by what it stands for, and stops when that passes a limit."""

    def __init__(self) -> None:
        self.count = self.characters = 0

    def of(self, node: Any, depth: int = 0) -> Any:
        """`node` is one of YAML's, or a value from JSON."""
        self.count += 1
        if self.count > MAX_VALUES or self.characters > MAX_FILE_BYTES:
            raise InputError(f"{_TOO_MANY if self.count > MAX_VALUES else _TOO_LARGE}, with its aliases written out")
        if depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        if isinstance(node, yaml.MappingNode | dict):
            return self._mapping(node.items() if isinstance(node, dict) else node.value, depth + 1)
        if isinstance(node, yaml.SequenceNode | list):
            return [self.of(item, depth + 1) for item in (node if isinstance(node, list) else node.value)]
        if isinstance(node, yaml.ScalarNode):
            node = None if node.tag.endswith(":null") else node.value
        self.characters += len(node) if isinstance(node, str) else 0
        return node

    def _mapping(self, pairs: Iterable[tuple[Any, Any]], depth: int) -> dict[str, Any]:
        own, merged = [], []
        for key, node in pairs:
            name, value = self.of(getattr(key, "value", key), depth), self.of(node, depth)
            if not isinstance(name, str):
                raise InputError(f"line {key.start_mark.line + 1}: a name must be plain text")
            if name == "<<":
                merged += value if isinstance(value, list) else [value]
            else:
                own.append((name, value))
        if not all(isinstance(each, dict) for each in merged):
            raise InputError("<< must be followed by an alias of a mapping, such as *defaults")
        return {name: value for each in reversed(merged) for name, value in each.items()} | _unique(own)


def _fits(value: Any, depth: int) -> bool:
    if isinstance(value, list):
        return depth > 0 and all(_fits(item, depth - 1) for item in value)
    return not isinstance(value, dict) or (depth > 1 and all(_fits(item, depth - 1) for item in value.values()))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"{key} is given twice")
        mapping[key] = value
    return mapping
