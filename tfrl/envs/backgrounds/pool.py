"""The decoded frames that backgrounds are drawn from, and how clips share the room in it."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

import numpy as np

from tfrl.envs.frames import resize, to_grey

Frame = tuple[str | None, np.ndarray | None]
"""The file that a frame comes from (None if generated) and its RGB picture (None if that file is unreadable)."""

Clip = Callable[[], Generator[Frame, None, None]]
"""Reads a clip from its start."""


@dataclass(frozen=True)
class Pool:
    frames: np.ndarray  # uint8 [frames, size, size, 1 or 3], clip after clip
    lengths: list[int]  # of each clip
    files: list[str]  # those that gave a frame
    unreadable: list[str]
    left_out: int  # clips for which there was no room

    def clip(self, number: int) -> np.ndarray:
        start = sum(self.lengths[:number])
        return self.frames[start : start + self.lengths[number]]


@dataclass
class _Excerpt:
    """The start of one clip."""

    frames: list[np.ndarray]
    files: list[str | None]
    unreadable: list[str]
    whole: bool  # the clip has no more


def fill_pool(clips: Sequence[Clip], *, total_frames: int, most_clips: int, size: int, color: bool) -> Pool:
    """Takes equally many frames from each clip; what a short clip cannot fill goes to the others.

    Of more than `most_clips` readable clips, an evenly spaced selection is used. A file's stated length is often
    wrong, so a clip's end is only known on reaching it, and each such discovery shares the room out anew.
    """
    read: dict[int, _Excerpt] = {}
    places = min(most_clips, total_frames, len(clips))
    # The other clips queue behind the selection, so that a corrupt one costs one replacement, not a new selection.
    queue = dict.fromkeys([*(place * len(clips) // places for place in range(places)), *range(len(clips))])
    while True:
        usable = [number for number in queue if number not in read or read[number].frames]
        chosen = sorted(usable[:places])
        known = [len(read[each].frames) if each in read and read[each].whole else total_frames for each in chosen]
        shares = dict(zip(chosen, share_evenly(total_frames, known), strict=True))
        lacking = [each for each, share in shares.items() if each not in read or len(read[each].frames) < share]
        if not lacking:
            break
        read |= {each: _read(clips[each], shares[each], size, color) for each in lacking}

    frames = [frame for each, share in shares.items() for frame in read[each].frames[:share]]
    files = [file for each, share in shares.items() for file in read[each].files[:share] if file]
    return Pool(
        frames=np.array(frames, np.uint8).reshape(-1, size, size, 3 if color else 1),
        lengths=list(shares.values()),
        files=list(dict.fromkeys(files)),
        unreadable=[file for excerpt in read.values() for file in excerpt.unreadable],
        left_out=len(usable) - len(chosen),
    )


def share_evenly(total: int, capacities: Sequence[int]) -> list[int]:
    """Splits `total` as equally as the capacities allow."""
    shares = [0] * len(capacities)
    for served, index in enumerate(sorted(range(len(capacities)), key=capacities.__getitem__)):
        shares[index] = min(capacities[index], total // (len(capacities) - served))
        total -= shares[index]
    return shares


def _read(clip: Clip, count: int, size: int, color: bool) -> _Excerpt:
    excerpt = _Excerpt([], [], [], whole=True)
    with contextlib.closing(clip()) as frames:
        for file, picture in frames:
            if picture is None:
                excerpt.unreadable.append(str(file))
                continue
            small = resize(picture, size, size)
            excerpt.frames.append(small if color else to_grey(small))
            excerpt.files.append(file)
            if len(excerpt.frames) == count:
                excerpt.whole = False
                break
    return excerpt
