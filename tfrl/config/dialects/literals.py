"""Mappings that RL Zoo's files spell as Python, such as "dict(net_arch=[64], activation_fn=nn.ReLU)".

The text is parsed and never evaluated. A name stands for its last part, as text: `nn.ReLU` is "ReLU".
"""

import ast
import reprlib
from collections.abc import Mapping
from typing import Any

from tfrl.core.errors import InputError

MAX_CHARACTERS = 10_000


def as_mapping(name: str, value: Any) -> dict[str, Any]:
    """The value of the keyword `name`, which may be a mapping, its text, or None."""
    if isinstance(value, str):
        value = _parse(name, value.strip())
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{name} must be a mapping such as dict(name=value), not {reprlib.repr(value)}")
    return {str(key): item for key, item in (value or {}).items()}


def _parse(name: str, text: str) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{name} may hold at most {MAX_CHARACTERS:,} characters")
    try:
        return _literal(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(
            f"{name} is never run as code: instead of {reprlib.repr(text)}, "
            "write numbers, text, names and lists in dict(name=value, ...)"
        ) from None


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords) if all(each.arg for each in keywords):
            return {each.arg: _literal(each.value) for each in keywords}
        case ast.Dict(keys=keys, values=values):
            return {_literal(key): _literal(value) for key, value in zip(keys, values, strict=True)}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=owner, attr=name) if isinstance(_literal(owner), str):
            return name
        case ast.Constant() | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError(node)
