"""Names for new run directories."""

import contextlib
import itertools
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfrl.config.plugins import short_form
from tfrl.core.errors import InputError

RUNS = Path("runs")
TEACHER_FOLDER = "teacher"  # within the run of its student


def run_name(settings: Mapping[str, Any]) -> str:
    return settings.get("exp_name") or "-".join(
        short_form(settings[name]) for name in ("algo", "env") if name in settings
    )


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name)[:60].strip("-.") or "tfrl"


def new_run_folder(name: str, *, create: bool = True) -> Path:
    """runs/name-date-time, numbered if another job took that name in the same second."""
    stem = f"{safe_name(name)}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return _create_first_free(RUNS, names) if create else RUNS / stem


def numbered_folder(parent: Path, name: str) -> Path:
    """Creates `parent`/name_1, or name_2 if that exists, and so on."""
    return _create_first_free(parent, (f"{safe_name(name)}_{number}" for number in itertools.count(1)))


def _create_first_free(parent: Path, names: Iterator[str]) -> Path:
    try:
        parent.mkdir(parents=True, exist_ok=True)
        while True:
            path = parent / next(names)
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                return path
    except OSError as error:
        raise InputError(f"cannot create a run directory in {parent}: {error.strerror}") from None
