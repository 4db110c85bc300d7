"""Reading clips and pictures as RGB frames."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from tfrl.envs.backgrounds.files import is_video
from tfrl.envs.backgrounds.pool import Frame


def read_clip(files: Sequence[Path]) -> Generator[Frame, None, None]:
    """The frames of these files in turn, decoded only as far as they are asked for."""
    for file in files:
        readable = False
        for picture in _video_frames(file) if is_video(file) else _picture(file):
            readable = True
            yield str(file), picture
        if not readable:
            yield str(file), None


def _video_frames(file: Path) -> Iterator[np.ndarray]:
    try:
        content = file.open("rb")  # OpenCV mishandles some names, but not open files
    except OSError:
        return
    with content:
        capture = cv2.VideoCapture(content, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
        try:
            while (frame := capture.read()[1]) is not None:
                yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        finally:
            capture.release()


def _picture(file: Path) -> list[np.ndarray]:
    """The one frame, upright and with black where it is transparent; or none."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            black = Image.new("RGBA", image.size, "black")
            return [np.asarray(Image.alpha_composite(black, image.convert("RGBA")).convert("RGB"))]
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return []
