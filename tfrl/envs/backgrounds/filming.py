"""Colour clips that need no files: a moving camera before a painted scene, with nearer things that pass it."""

import functools
import itertools
from collections.abc import Generator, Iterator

import cv2
import numpy as np

from tfrl.core.randomness import stream
from tfrl.envs.backgrounds.painting import SIDE, paint_foreground, paint_scene

_FRAME = 128  # the pool resizes a frame, so a clip shows the same at any image size
_STILL_SHARE = 0.15
_SPEEDS = (0.3, 4.0)  # pixels a frame, from a slow pan to a brisk walk


def film_clip(number: int, held_out: bool) -> Generator[np.ndarray, None, None]:
    """Endless RGB frames. Like a data set, the clips are the same for every run, whatever its seed."""
    random = stream(0, "held-out colour clip" if held_out else "training colour clip", number)
    scene = paint_scene(random)
    speed = 0.0 if random.random() < _STILL_SHARE else np.exp(random.uniform(*np.log(_SPEEDS)))
    foreground = paint_foreground(random) if random.random() < 0.4 else None
    balance = np.exp(random.normal(0, 0.15) + random.normal(0.02, 0.05) * np.array([1, 0, -1]))  # exposure and warmth
    scene = cv2.transform(scene, np.diag(balance))
    warp = functools.partial(cv2.warpAffine, dsize=(_FRAME, _FRAME), borderMode=cv2.BORDER_REFLECT)
    for far, near in zip(_path(random, speed), _path(random, 1.5 * speed + random.uniform(0, 2)), strict=True):
        frame = warp(scene, far)
        if foreground is not None:
            layer = warp(foreground, near)
            cv2.copyTo(cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), (layer[..., 3] > 200).view(np.uint8), frame)
        yield frame


def _path(random: np.random.Generator, speed: float) -> Iterator[np.ndarray]:
    """Each frame's affine map from a painting. Position, roll and zoom sway, so a clip of any length stays in view."""
    top_speeds = speed * np.array([1, 0.4, 0.1, 0.005]) * random.uniform(0.3, 1.3, 4)
    reach = np.array([30, 18, 5, 0.2])  # pixels, pixels, degrees, and the zoom's logarithm
    rest = np.array([0, 0, random.normal(0, 2), random.uniform(-0.4, 0.05)])
    phases = random.uniform(0, 2 * np.pi, 4)
    for time in itertools.count():
        x, y, roll, zoom = rest + reach * np.sin(phases + time * top_speeds / reach)
        matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), roll, np.exp(zoom))
        matrix[:, 2] += (x + (_FRAME - SIDE) / 2, y + (_FRAME - SIDE) / 2)
        yield matrix
