"""Finding the clips and pictures that a user means."""

import glob
import hashlib
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfrl.core.endings import heartbeat
from tfrl.core.errors import InputError

VIDEO_SUFFIXES = (".mp4", ".avi", ".webm", ".mov", ".gif", ".mkv", ".m4v", ".mpg", ".mpeg")
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
_BLOCK_BYTES, _MOST_BLOCKS = 2**20, 16


def is_video(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES


def find_files(setting: str, patterns: Sequence[str]) -> list[Path]:
    """The media that files, folders and globs name: absolute, each once, in natural order."""
    found: set[Path] = set()
    for pattern in patterns:
        matches = _matches(pattern)
        if not matches:
            raise InputError(f"{setting}: nothing matches {pattern}")
        found.update(file for match in matches for file in _media(match, visited=set()))
    if not found:
        kinds = ", ".join(VIDEO_SUFFIXES + PICTURE_SUFFIXES)
        raise InputError(f"{setting}: no clips or pictures in {list_briefly(patterns)} (looked for {kinds})")
    by_target = {file.resolve(): file for file in sorted(found, key=_natural_order, reverse=True)}
    return sorted(by_target.values(), key=_natural_order)


def group_into_clips(files: Sequence[Path]) -> list[list[Path]]:
    """A video is a clip, and so are the pictures of one folder."""
    clips: dict[Path, list[Path]] = {}
    for file in files:
        clips.setdefault(file if is_video(file) else file.parent, []).append(file)
    return list(clips.values())


def also_in(files: Sequence[Path], others: Sequence[Path]) -> list[Path]:
    """The files that are among the others, under any name: links and copies count."""
    shared_sizes = {file.stat().st_size for file in files} & {other.stat().st_size for other in others}
    known = {fingerprint(other) for other in others if other.stat().st_size in shared_sizes}
    return [file for file in files if file.stat().st_size in shared_sizes and fingerprint(file) in known]


def fingerprint(file: Path) -> str:
    """A digest of the size and content, which checkpoints keep. Of a file over 16 MiB it reads 16, evenly spread."""
    heartbeat.beat()
    try:
        size = file.stat().st_size
        blocks = min(_MOST_BLOCKS, -(-size // _BLOCK_BYTES))
        digest = hashlib.sha256(b"%d:" % size)
        with file.open("rb") as content:
            for block in range(blocks):
                content.seek(block and (size - _BLOCK_BYTES) * block // (blocks - 1))
                digest.update(content.read(_BLOCK_BYTES))
    except OSError:
        digest = hashlib.sha256(os.fsencode(file.resolve()))
    return digest.hexdigest()[:32]


def list_briefly(names: Sequence[str | Path]) -> str:
    shown = ", ".join(map(str, names[:3]))
    return shown if len(names) <= 3 else f"{shown} and {len(names) - 3} more"


def _matches(pattern: str) -> list[Path]:
    expanded = os.path.expanduser(pattern)  # noqa: PTH111 (pathlib raises for an unknown user)
    # macOS stores an accent apart from its letter, while keyboards type the two as one character.
    for spelling in (expanded, unicodedata.normalize("NFC", expanded), unicodedata.normalize("NFD", expanded)):
        if os.path.exists(spelling):  # noqa: PTH110 (pathlib takes "" for the working directory)
            return [Path(spelling).absolute()]
        # Brackets are a glob's syntax, but also common in the names of downloaded clips.
        for wildcard in (spelling, spelling.replace("[", "[[]")):
            if names := glob.glob(_any_case_suffix(wildcard), recursive=True):  # noqa: PTH207 (may be absolute)
                return [Path(name).absolute() for name in names]
    return []


def _any_case_suffix(pattern: str) -> str:
    """Lets *.mp4 match CLIP.MP4."""
    return re.sub(r"(?<=\.)[A-Za-z0-9]+$", lambda end: "".join(f"[{c.lower()}{c.upper()}]" for c in end[0]), pattern)


def _media(path: Path, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        # The "._" files that macOS leaves on other disks have a clip's name but not its content.
        if path.suffix.lower() in VIDEO_SUFFIXES + PICTURE_SUFFIXES and path.is_file() and path.name[:2] != "._":
            yield path
    elif path.resolve() not in visited:  # links may form a loop
        visited.add(path.resolve())
        try:
            children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
        except OSError as error:
            raise InputError(f"cannot list {path}: {error.strerror}") from None
        yield from itertools.chain.from_iterable(_media(child, visited) for child in children)


def _natural_order(file: Path) -> tuple[list[str | int], str]:
    """Puts frame2 before frame10."""
    pieces = re.split(r"([0-9]+)", str(file).casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], str(file)
