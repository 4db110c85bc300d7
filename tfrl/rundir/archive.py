"""The file format of checkpoints and saved agents: a zip of one JSON document and .npy arrays, with no pickle.

The zip's CRC-32 of each member is the checksum. `numpy.load` opens the file too.
"""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.data import State
from tfrl.errors import InputError
from tfrl.rundir.writing import replacing

FORMAT_VERSION = 1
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


def read_archive(path: Path) -> State:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:

            def fetch(mapping: State) -> Any:
                if _ARRAY not in mapping:
                    return mapping
                return np.load(io.BytesIO(archive.read(mapping[_ARRAY])), allow_pickle=False)

            state = json.loads(archive.read(_DOCUMENT), object_hook=fetch)
            version = state.pop("format_version")
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError) as error:
        raise DamagedArchive(f"{path} is damaged, or was not saved by tfrl ({error})") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, and this tfrl reads up to {FORMAT_VERSION}: upgrade it")
    return state
