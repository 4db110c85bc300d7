"""The table `by_env` of a preset or file, which gives some environments values of their own."""

import fnmatch
from collections.abc import Mapping
from typing import Any

from tfrl.config.catalog import SETTINGS, canonical
from tfrl.config.fields import refuse_unknown
from tfrl.config.plugins import KINDS, is_reference
from tfrl.core.errors import InputError

KEY = "by_env"
_OUTSIDE = ("env", "config", KEY)  # which decide what the table is read for


def rows_for(table: Any, env_id: Any) -> list[dict[str, Any]]:
    """The settings of each pattern that matches, in the order in which they were written."""
    if not isinstance(table, Mapping) or not all(isinstance(row, Mapping) for row in table.values()):
        raise InputError(f"{KEY} must give settings for each pattern, as in  dmc/walker-*: {{frame_skip: 2}}")
    for pattern, row in table.items():
        refuse_unknown([name for name in map(canonical, row) if name not in _OUTSIDE], SETTINGS)
        for name, value in row.items():
            if canonical(name) in _OUTSIDE or (canonical(name) in KINDS and _names_code(value)):
                raise InputError(f"{KEY}: {pattern} cannot set {name}; give it outside the table")
    env_id = str(env_id or SETTINGS["env"].default)
    if env_id.startswith("dm_control/"):  # Shimmy's name for the same task
        env_id = "dmc/" + env_id.partition("/")[2].removesuffix("-v0")
    return [dict(row) for pattern, row in table.items() if fnmatch.fnmatchcase(env_id, str(pattern))]


def _names_code(value: Any) -> bool:
    return any(map(is_reference, value if isinstance(value, list) else [value]))
