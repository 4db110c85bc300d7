"""A setting that holds another library's keywords. It is kept as JSON, so that it stays one flat value."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

import yaml

_WORDS = {"true": True, "false": False, "null": None, "none": None}


class Keywords(str):
    """The type of such a setting."""


def keywords_text(raw: Any) -> str:
    """From a mapping, or its text in JSON or YAML. The `ValueError` says what was expected."""
    try:
        found = _read(raw) if isinstance(raw, str) else raw
        if found is None or (isinstance(found, Mapping) and all(isinstance(name, str) for name in found)):
            return json.dumps(dict(found), sort_keys=True, allow_nan=False) if found else ""
    except (yaml.YAMLError, TypeError, ValueError, RecursionError):
        pass
    raise ValueError("a mapping of plain values, such as {g: 3.7}, with a space after each colon")


def typed(value: Any) -> Any:
    """Text that spells a number, a truth value or nothing, as that."""
    if isinstance(value, dict):
        return {name: typed(item) for name, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    for kind in (int, float) if isinstance(value, str) and any(map(str.isdigit, value)) else ():
        with contextlib.suppress(ValueError):
            return kind(value)
    return _WORDS.get(value.lower(), value) if isinstance(value, str) else value


def _read(text: str) -> Any:
    with contextlib.suppress(json.JSONDecodeError):
        return json.loads(text)
    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):  # which could multiply without limit
        raise ValueError(text)
    found = yaml.load(text, yaml.BaseLoader)
    if isinstance(found, dict) and "" in found.values():  # as from {g:3.7}
        raise ValueError(text)
    return typed(found)
