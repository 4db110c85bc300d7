"""Colours as footage has them. Most are near grey or warm, so that the channels rise and fall together."""

import colorsys
from typing import NamedTuple

import numpy as np


class Family(NamedTuple):
    """The ranges that a kind of surface draws its colour from."""

    hue: tuple[float, float]  # degrees
    saturation: tuple[float, float]
    value: tuple[float, float]

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """Red, green and blue, from 0 to 255."""
        hue, saturation, value = (random.uniform(*bounds) for bounds in self)
        return 255 * np.array(colorsys.hsv_to_rgb(hue / 360 % 1, saturation, value))


WHITE = Family((0, 360), (0, 0.08), (0.8, 1))
GREY = Family((0, 360), (0, 0.12), (0.25, 0.8))
DARK = Family((-120, 60), (0, 0.5), (0.02, 0.22))
PLASTER = Family((20, 52), (0.08, 0.5), (0.45, 0.95))
PAINT = Family((0, 360), (0.1, 0.5), (0.3, 0.9))
WOOD = Family((8, 36), (0.4, 0.85), (0.2, 0.85))
SKY = Family((195, 225), (0.1, 0.7), (0.55, 1))
DUSK = Family((195, 240), (0.35, 0.8), (0.1, 0.6))
FOLIAGE = Family((55, 130), (0.3, 0.8), (0.15, 0.65))
VIVID = Family((0, 360), (0.6, 1), (0.4, 1))

Mixture = dict[Family, int]
"""Families, and how often each is met."""

WALLS: Mixture = {PLASTER: 8, WHITE: 4, GREY: 4, PAINT: 3, WOOD: 2, DUSK: 1}
FLOORS: Mixture = {WOOD: 4, GREY: 3, PLASTER: 2, DARK: 1, DUSK: 1}
LAND: Mixture = {FOLIAGE: 4, GREY: 3, PLASTER: 2, WOOD: 1, DUSK: 1}
SKIES: Mixture = {SKY: 5, WHITE: 2, DUSK: 2, PLASTER: 1}
THINGS: Mixture = {WOOD: 5, DARK: 5, WHITE: 4, GREY: 3, PLASTER: 3, VIVID: 2, PAINT: 2, FOLIAGE: 1}
BACKDROPS: Mixture = {DUSK: 4, SKY: 2, GREY: 2, DARK: 1, WHITE: 1, PLASTER: 1, PAINT: 2, VIVID: 1}


def pick(mixture: Mixture, random: np.random.Generator) -> np.ndarray:
    families = [family for family, count in mixture.items() for _ in range(count)]
    return families[random.integers(len(families))].draw(random)
