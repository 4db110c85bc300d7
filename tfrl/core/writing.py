"""Writing files so that a crash or a full disk never leaves half of one."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tfrl.core.errors import InputError, RunError

PARTIAL_SUFFIX = ".partial"


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns a failure to write into one line that names the file and the cause."""
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}; what was saved before is whole") from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once all of it is on disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            sync(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # some network file systems cannot sync a folder
            sync(path.parent)


def destination(name: str | os.PathLike) -> contextlib.AbstractContextManager[BinaryIO]:
    """The same for a file that the user has named. A place in which nothing can be written is bad input."""
    path = Path(name).expanduser()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}") from None
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {name}: {'it is a folder' if path.is_dir() else 'its folder is read-only'}")
    return replacing(path)


def replace_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="surrogateescape"))


def append(path: Path, content: bytes) -> None:
    with explained(path), path.open("ab") as file:
        file.write(content)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
