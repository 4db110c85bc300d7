"""The file format of checkpoints and saved agents: a zip of one JSON document and .npy arrays, with no pickle.

The zip's CRC-32 of each member is the checksum. `numpy.load` opens the file too.
"""

import json
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.core.writing import replacing

FORMAT_VERSION = 2
_SETTINGS_SINCE_VERSION_1 = {
    *("accept_changes", "action_delay", "cameras", "depth", "env_kwargs", "expert_share", "foreground", "label"),
    *("foreground_steps", "image_width", "max_depth", "proprio", "randomize", "sensor_noise", "simplify_meshes"),
}
_DOCUMENT = "state.json"
_ARRAY = "__array__"


class DamagedArchive(InputError):
    """The file is cut short, fails a checksum, or was never an archive."""


def write_archive(path: Path, state: State) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:

        def store(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray):
                raise TypeError(f"a state holds arrays and plain values, not {type(value).__name__}")
            name = f"arrays/{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, value, allow_pickle=False)
            return {_ARRAY: name}

        archive.writestr(_DOCUMENT, json.dumps({"format_version": FORMAT_VERSION, **state}, default=store))


def read_archive(path: Path, without: Collection[str] = (), only: Collection[str] | None = None) -> State:
    """The entries named in `without`, or not in `only`, are left out, unread."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            document = json.loads(archive.read(_DOCUMENT))
            version = document.pop("format_version")
            names = [name for name in document if name not in without and (only is None or name in only)]
            state = {name: _with_arrays(document[name], archive) for name in names}
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError) as error:
        raise DamagedArchive(f"{path} is damaged, or was not saved by tfrl ({error})") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, and this tfrl reads up to {FORMAT_VERSION}: upgrade it")
    return _from_version_1(state) if version == 1 else state


def _from_version_1(state: State) -> State:
    """What its plug-ins called by a name that tfrl has since taken becomes `own_<name>`."""

    def renamed(name: str) -> str:
        return f"own_{name}" if name in _SETTINGS_SINCE_VERSION_1 else name

    if "settings" in state:
        state["settings"] = {renamed(name): value for name, value in state["settings"].items()}
    if "chosen" in state:
        state["chosen"] = list(map(renamed, state["chosen"]))
    return state


def _with_arrays(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY not in value:
        return {name: _with_arrays(item, archive) for name, item in value.items()}
    with archive.open(value[_ARRAY]) as member:
        while member.read(2**20):  # the checksum comes first, since NumPy would trust a damaged header
            pass
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
