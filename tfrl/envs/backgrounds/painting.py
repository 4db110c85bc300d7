"""Still pictures for generated colour clips to film: rooms, landscapes, clutter and plain backdrops.

Positions are fractions of the picture's side, x to the right and y downwards.
"""

import itertools

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tfrl.envs.backgrounds import palette
from tfrl.envs.backgrounds.palette import pick

SIDE = 192
_EMPTY, _SMOOTH, _MOTTLED, _GRAINED, _TILED = range(5)
_Y, _X = np.mgrid[0 : 1 : SIDE * 1j, 0 : 1 : SIDE * 1j].astype(np.float32)
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class Canvas:
    """Flat shapes, each of a colour and a texture. Textures and light are put on at the end, in one pass."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self._pixels = np.full((SIDE, SIDE, 4), (90, 90, 90, _EMPTY), np.uint8)
        self._lean = random.normal(0, 0.15)  # level edges slope in perspective, while upright ones stay upright

    def gradient(self, top: np.ndarray, bottom: np.ndarray, texture: int = _SMOOTH) -> None:
        self._pixels[:] = np.linspace([*top, texture], [*bottom, texture], SIDE).round().astype(np.uint8)[:, None]

    def polygon(self, corners: ArrayLike, color: np.ndarray, texture: int = _SMOOTH) -> None:
        points = (np.asarray(corners) * SIDE).astype(np.int32)
        cv2.fillPoly(self._pixels, [points], (*color.tolist(), texture))

    def box(self, center: ArrayLike, reach: ArrayLike, color: np.ndarray, texture: int = _SMOOTH) -> None:
        self.polygon(center + _SQUARE * reach @ [[1, self._lean], [0, 1]], color, texture)

    def blob(self, center: ArrayLike, reach: ArrayLike, color: np.ndarray, texture: int, raggedness: float) -> None:
        angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
        radii = np.exp(self.random.normal(0, raggedness, (20, 1)))
        self.polygon(center + np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii * reach, color, texture)

    def rod(self, start: np.ndarray, end: np.ndarray, width: int, color: np.ndarray) -> None:
        ends = [(point * SIDE).astype(int).tolist() for point in (start, end)]
        cv2.line(self._pixels, ends[0], ends[1], (*color.tolist(), _SMOOTH), width)

    def any_texture(self) -> int:
        return (_SMOOTH, _SMOOTH, _SMOOTH, _MOTTLED, _GRAINED, _TILED)[self.random.integers(6)]

    def finish(self, unevenness: float) -> np.ndarray:
        """RGBA, clear where nothing was painted. `unevenness` is the spread of the light's logarithm."""
        random, textures = self.random, self._pixels[..., 3]
        shade = unevenness * (_noise(random, 4, 4) + 0.3 * _noise(random, 10, 10))
        for texture, pattern in ((_MOTTLED, _mottle), (_GRAINED, _grain), (_TILED, _tiles)):
            if (covered := textures == texture).any():
                shade += covered * pattern(random)
        light = np.exp(shade)
        opacity = np.full_like(light, 255)
        return cv2.multiply(self._pixels, cv2.merge([light, light, light, opacity]), dtype=cv2.CV_8U)


def _noise(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return cv2.resize(random.standard_normal((rows, columns), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def _mottle(random: np.random.Generator) -> np.ndarray:
    """Leaves, gravel, carpet."""
    return random.uniform(0.05, 0.3) * (_noise(random, 20, 20) + _noise(random, 64, 64))


def _grain(random: np.random.Generator) -> np.ndarray:
    """Planks, curtains, blinds."""
    return random.uniform(0.06, 0.25) * _noise(random, *random.permutation([3, int(random.integers(25, 80))]))


def _tiles(random: np.random.Generator) -> np.ndarray:
    """A chequer or a grid of joints, on a plane that recedes upwards."""
    depth = random.uniform(12, 60) / (1 + random.uniform(0, 6) * _Y)
    waves = np.sin(3 * depth + random.uniform(0, 6)) * np.sin(3 * depth * (_X - random.uniform(0.3, 0.7)))
    return random.uniform(0.08, 0.3) * (
        np.sign(waves) if random.random() < 0.5 else np.minimum(6 * np.abs(waves) - 1, 0)
    )


def paint_scene(random: np.random.Generator) -> np.ndarray:
    """RGB, [SIDE, SIDE, 3]."""
    canvas = Canvas(random)
    subject = (_room, _landscape, _clutter, _backdrop)[random.choice(4, p=[0.5, 0.18, 0.15, 0.17])]
    subject(canvas)
    picture = canvas.finish(random.uniform(0, 0.08 if subject is _backdrop else 0.3))
    return cv2.GaussianBlur(cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB), (5, 5), random.uniform(0.3, 0.9))


def paint_foreground(random: np.random.Generator) -> np.ndarray:
    """A few things near the camera, RGBA."""
    canvas = Canvas(random)
    for _ in range(random.integers(1, 5)):
        _thing(canvas, random.uniform(0.1, 0.9, 2), random.uniform(0.03, 0.12))
    return canvas.finish(0.2)


def _room(canvas: Canvas) -> None:
    """A box seen from within, with openings in its walls and furniture on its floor."""
    random = canvas.random
    wall, middle = pick(palette.WALLS, random), random.uniform(0.3, 0.7, 2)
    far = middle + _SQUARE * random.uniform(0.12, 0.4, 2)
    near = middle + 8 * (far - middle)
    canvas.gradient(wall, wall * random.uniform(0.7, 1))
    sides = [pick(palette.WALLS, random), wall * random.uniform(0.55, 1), pick(palette.FLOORS, random), wall * 0.8]
    for side, color in enumerate(sides):
        edge = [side, (side + 1) % 4]
        canvas.polygon([*far[edge], *near[edge[::-1]]], color, canvas.any_texture() if side == 2 else _SMOOTH)
    skirting = palette.WHITE.draw(random)
    for start, end in itertools.pairwise([near[3], far[3], far[2], near[2]] if random.random() < 0.5 else []):
        canvas.rod(start, end, 2, skirting)
    for _ in range(random.integers(1, 5)):
        _panel(canvas, random.uniform([0.1, 0.25], [0.9, 0.55]), random.uniform([0.03, 0.05], [0.13, 0.28]))
    for _ in range(int(random.exponential(9))):
        _thing(canvas, random.uniform([0, 0.35], [1, 0.9]), random.uniform(0.015, 0.11))


def _landscape(canvas: Canvas) -> None:
    random = canvas.random
    horizon = random.uniform(0.25, 0.7)
    canvas.gradient(pick(palette.SKIES, random), palette.WHITE.draw(random))
    for _ in range(random.integers(4)):
        canvas.blob(random.uniform(0, [1, horizon]), (0.12, 0.03), palette.WHITE.draw(random), _SMOOTH, 0.2)
    canvas.box((0.5, horizon + 1), (1, 1), pick(palette.LAND, random), _MOTTLED)
    if random.random() < 0.5:
        road = [(random.uniform(0.3, 0.7), horizon), (random.uniform(-0.6, 0.4), 1), (random.uniform(0.6, 1.6), 1)]
        canvas.polygon(road, palette.GREY.draw(random), canvas.any_texture())
    for _ in range(random.integers(2, 14)):
        center, reach = random.normal([0.5, horizon - 0.05], [0.3, 0.07]), random.uniform(0.04, 0.16, 2)
        if random.random() < 0.3:
            _panel(canvas, center, reach)
        else:
            canvas.rod(center, center + np.array([0, 2 * reach[1]]), 2, palette.DARK.draw(random))
            canvas.blob(center, reach, palette.FOLIAGE.draw(random), _MOTTLED, 0.25)
    for _ in range(random.integers(6)):
        _thing(canvas, random.uniform([0, horizon], 1), random.uniform(0.015, 0.07))


def _clutter(canvas: Canvas) -> None:
    """Things that hide each other, with many more small than large."""
    random = canvas.random
    canvas.gradient(pick(palette.THINGS, random), pick(palette.THINGS, random), canvas.any_texture())
    for size in np.sort(0.025 / np.sqrt(random.uniform(0.01, 1, random.integers(20, 70))))[::-1]:
        _thing(canvas, random.random(2), size)


def _backdrop(canvas: Canvas) -> None:
    """A gradient, at most with specks and a floor: a bare wall, the night sky, a studio."""
    random = canvas.random
    color = pick(palette.BACKDROPS, random)
    other = color * random.uniform(0.1, 1) if random.random() < 0.7 else pick(palette.BACKDROPS, random)
    canvas.gradient(*((color, other) if random.random() < 0.5 else (other, color)))
    speck = palette.WHITE.draw(random)
    for place in random.random((random.integers(150) if random.random() < 0.4 else 0, 2)):
        canvas.rod(place, place, 1, speck)
    if random.random() < 0.6:
        floor = color * random.uniform(0.5, 1) if random.random() < 0.6 else pick(palette.BACKDROPS, random)
        horizon = random.uniform(0.1, 0.75)
        texture = _TILED if random.random() < 0.7 else canvas.any_texture()
        canvas.polygon([(0, horizon), (1, horizon), (1, 1), (0, 1)], floor, texture)


def _panel(canvas: Canvas, center: np.ndarray, reach: np.ndarray) -> None:
    """A frame around a grid of panes: a window, a door, a cupboard, the front of a house."""
    random = canvas.random
    canvas.box(center, reach, pick(palette.THINGS, random))
    color, texture = pick(palette.SKIES if random.random() < 0.4 else palette.THINGS, random), canvas.any_texture()
    counts, filled = random.integers(1, 4, 2), random.uniform(0.6, 0.9)
    for pane in np.ndindex(*counts):
        canvas.box(center + reach * ((2 * np.array(pane) + 1) / counts - 1), filled * reach / counts, color, texture)


def _thing(canvas: Canvas, center: np.ndarray, size: float) -> None:
    random = canvas.random
    color, reach, kind = pick(palette.THINGS, random), size * np.exp(random.normal(0, 0.5, 2)), random.random()
    if kind < 0.45:
        canvas.box(center, reach, color, canvas.any_texture())
        canvas.box(center - reach * (0, 0.8), reach * (1, 0.2), np.minimum(color * random.uniform(0.5, 1.6), 255))
    elif kind < 0.7:
        canvas.blob(center, reach, color, canvas.any_texture(), random.uniform(0, 0.25))
    elif kind < 0.85:
        canvas.polygon(center + random.normal(0, 1, (4, 2)) * reach, color, canvas.any_texture())
    else:
        canvas.rod(center, center + random.normal(0, 3, 2) * reach, int(random.integers(1, 5)), color)
