"""The files that tfrl ships: its presets, and the defaults of each kind of run."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the checkout's configs/ folder as tfrl/presets/.
PRESET_FOLDER = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "configs"

MAIN_JOB, MAIN_JOB_KIND = "default", "ppo dmc pixels"
ORDER = ("observations", "environments", "on-policy", "off-policy", MAIN_JOB, "imitation")


def presets() -> dict[str, Path]:
    folders = ("", "recipes", "classic", "benchmarks")
    return {path.stem: path for folder in folders for path in sorted((PRESET_FOLDER / folder).glob("*.yaml"))}


@functools.cache
def defaults_by_kind() -> dict[str, list[tuple[str, Any]]]:
    """For each setting, the kinds of run that have a default of their own. The last one that fits a run counts."""
    found: dict[str, list[tuple[str, Any]]] = {}
    for kind, values in _rows():
        for name, value in values.items():
            found.setdefault("lam" if name == "lambda" else name, []).append((kind, value))
    return found


def _rows() -> Iterator[tuple[str, dict[str, Any]]]:
    for name in ORDER:
        if name == MAIN_JOB:
            yield MAIN_JOB_KIND, yaml.safe_load((PRESET_FOLDER / f"{name}.yaml").read_bytes())
        else:
            yield from yaml.safe_load((PRESET_FOLDER / "defaults" / f"{name}.yaml").read_bytes()).items()
