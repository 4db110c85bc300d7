"""Writing frames as GIFs and videos."""

import contextlib
import io
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tfrl.core.errors import InputError, RunError
from tfrl.core.writing import destination
from tfrl.envs.frames import to_color

Frames = Sequence[np.ndarray] | np.ndarray
"""uint8 frames of one shape: [H, W, 3] in RGB, [H, W, 1] or [H, W]."""

_CODECS = {".mp4": "mp4v", ".webm": "VP90", ".avi": "MJPG"}
ANIMATION_SUFFIXES = (".gif", *_CODECS)
_SHORTEST_GIF_FRAME_MS = 20  # browsers show faster frames for 100 ms


def encode_gif(frames: Frames, fps: float, is_draft: bool = False) -> bytes:
    """A looping GIF, at most 50 frames a second. A draft has coarser colours, and is made many times faster."""
    pictures = (Image.fromarray(frame) for frame in _checked(frames, fps))
    first, *rest = (each.quantize(method=Image.Quantize.FASTOCTREE) if is_draft else each for each in pictures)
    buffer = io.BytesIO()
    duration = max(_SHORTEST_GIF_FRAME_MS, round(1000 / fps, -1))
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    return buffer.getvalue()


def write_animation(path: str | os.PathLike, frames: Frames, fps: float) -> None:
    """Writes a .gif, .mp4, .webm or .avi file, and any folders that lead to it."""
    suffix = Path(path).suffix.lower()
    if suffix not in ANIMATION_SUFFIXES:
        raise InputError(f"cannot write {path}: the name must end in one of {', '.join(ANIMATION_SUFFIXES)}")
    if suffix == ".gif":
        content = encode_gif(frames, fps)
        with destination(path) as file:
            file.write(content)
        return
    # FFmpeg gives characters in a name special meanings and reports no write errors, so Python does the last step.
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "video" + suffix)
        _encode_video(draft, _checked(frames, fps), fps)
        with destination(path) as file:
            file.write(draft.read_bytes())


def write_picture(path: str | os.PathLike, picture: np.ndarray) -> None:
    """In the format that the name's ending says."""
    with destination(path) as file:
        Image.fromarray(picture).save(file, Image.registered_extensions()[Path(path).suffix.lower()])


@contextlib.contextmanager
def quiet_codecs() -> Iterator[None]:
    """Hides what OpenCV and FFmpeg print, which bypasses Python's streams."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _checked(frames: Frames, fps: float) -> list[np.ndarray]:
    if len(frames) == 0 or not fps > 0:
        raise InputError(f"an animation needs frames and a positive rate, not {len(frames)} frames at {fps} a second")
    colored = [to_color(np.atleast_3d(frame)) for frame in frames]
    if any(frame.dtype != np.uint8 or frame.shape != (*colored[0].shape[:2], 3) for frame in colored):
        raise InputError("an animation's frames must be uint8 pictures of one size, with 1 or 3 channels")
    return colored


def _encode_video(path: Path, frames: list[np.ndarray], fps: float) -> None:
    height, width = frames[0].shape[:2]
    padding = ((0, height % 2), (0, width % 2), (0, 0))  # the codecs take even sides only
    codec = _CODECS[path.suffix]
    with quiet_codecs():
        size = (width + width % 2, height + height % 2)
        writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), round(fps, 2), size)
        for frame in frames:
            writer.write(np.pad(frame[..., ::-1], padding, mode="edge"))
        writer.release()
        written = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)
        complete = all(written.grab() for _ in frames)
        written.release()
    if not complete:
        raise RunError(f"OpenCV could not encode {codec} video in {path.parent}; try a .gif")
