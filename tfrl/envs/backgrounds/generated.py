"""Grey clips that need no files: a drifting camera over a cluttered landscape, with things that move across it.

They have what makes natural video distracting: detail at every scale, sharp edges where one surface hides another,
and smooth, predictable motion that no action affects. Their weak tint shows only with `distractor_version` 1.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from tfrl.core.randomness import stream

_SIDE = 128  # of a frame; the pool resizes it, so a clip shows the same at any image size
_LANDSCAPE = 256
_OBJECT = 64


def generate_clip(number: int, held_out: bool) -> Iterator[np.ndarray]:
    """Endless RGB frames. Like a data set, the clips are the same for every run, whatever its seed."""
    random = stream(0, "held-out clip" if held_out else "training clip", number)
    landscape = _landscape(random)
    camera = _Motion(random, speed=random.uniform(0.5, 2.5), turning=0.003)
    objects = [(_object(random), _Motion(random, speed=3.0, turning=0.03)) for _ in range(random.integers(2, 5))]
    size = (_SIDE, _SIDE)
    while True:
        frame = cv2.warpAffine(landscape, camera.next(_LANDSCAPE), size, borderMode=cv2.BORDER_REFLECT)
        for sprite, motion in objects:
            layer = cv2.warpAffine(sprite, motion.next(_OBJECT), size, borderMode=cv2.BORDER_CONSTANT)
            cover = cv2.extractChannel(layer, 3).astype(np.float32) / 255
            frame = cv2.blendLinear(cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), frame, cover, 1 - cover)
        yield frame


class _Motion:
    """Position, angle and zoom, each swaying as a sum of slow waves."""

    def __init__(self, random: np.random.Generator, speed: float, turning: float) -> None:
        self._rates = random.uniform(0.02, 0.09, (4, 2))  # radians a frame
        self._phases = random.uniform(0, 2 * np.pi, (4, 2))
        self._amplitudes = np.array([[speed], [speed / 2], [turning], [0.004]]) / self._rates / 2
        self._rest = np.array([*random.uniform(0.2, 0.8, 2) * _SIDE, 0.0, random.uniform(-0.1, 0.3)])

    def next(self, side: int) -> np.ndarray:
        """The affine map from a square picture of this side to the next frame."""
        self._phases += self._rates
        x, y, angle, zoom = self._rest + (self._amplitudes * np.sin(self._phases)).sum(axis=1)
        matrix = cv2.getRotationMatrix2D((side / 2, side / 2), np.degrees(angle), np.exp(zoom))
        matrix[:, 2] += (x - side / 2, y - side / 2)
        return matrix


def _clouds(random: np.random.Generator, side: int, roughness: float) -> np.ndarray:
    """Noise of unit variance whose octaves each have `roughness` times the amplitude of the one before."""
    total = np.zeros((side, side), np.float32)
    for octave in range(int(np.log2(side)) - 1):
        coarse = random.standard_normal((2 ** (octave + 2),) * 2, np.float32)
        total += roughness**octave * cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
    return (total - total.mean()) / total.std()


def _tint(random: np.random.Generator, brightness: float) -> np.ndarray:
    return np.clip(brightness * np.exp(random.normal(0, 0.2, 3)), 0, 255)


def _landscape(random: np.random.Generator) -> np.ndarray:
    """Overlapping patches with many more small than large (the "dead leaves" model), under uneven light."""
    exposure = random.uniform(70, 150)
    canvas = np.full((_LANDSCAPE, _LANDSCAPE, 3), _tint(random, exposure), np.uint8)
    for radius in np.sort(np.minimum(4 / np.sqrt(random.uniform(size=random.integers(60, 240))), 30))[::-1]:
        center = random.uniform(0, _LANDSCAPE, 2)
        corners = center + random.normal(0, radius, (6, 2)) * np.exp(random.normal(0.3, 0.5, 2))
        color = _tint(random, exposure * np.exp(random.normal(-0.1, 0.45)))
        cv2.fillConvexPoly(canvas, cv2.convexHull(corners.astype(np.int32)), color.tolist(), cv2.LINE_AA)
    soft = cv2.GaussianBlur(canvas, (0, 0), random.uniform(0.6, 1.5))
    light = np.exp(0.3 * _clouds(random, _LANDSCAPE, roughness=random.uniform(0.55, 0.75)))
    return np.clip(soft * light[..., None], 0, 255).astype(np.uint8)


def _object(random: np.random.Generator) -> np.ndarray:
    """A textured blob with a ragged outline, RGBA."""
    y, x = np.mgrid[-1 : 1 : _OBJECT * 1j, -1 : 1 : _OBJECT * 1j]
    width, height = random.uniform(0.25, 0.75, 2)
    distance = np.hypot(x / width, y / height) * np.exp(0.2 * _clouds(random, _OBJECT, roughness=0.4))
    alpha = np.clip(8 * np.minimum(1 - distance, 1 - np.hypot(x, y)), 0, 1)
    texture = np.exp(0.25 * _clouds(random, _OBJECT, roughness=0.7))[..., None]
    return np.clip(np.dstack([texture * _tint(random, random.uniform(25, 210)), 255 * alpha]), 0, 255).astype(np.uint8)
