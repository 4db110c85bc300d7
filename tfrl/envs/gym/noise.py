"""The two screen noises of the Dynamic Bottleneck's Atari experiments (Bai et al. 2021), on raw uint8 frames."""

import numpy as np

_PIXEL_DEVIATION = 80.0
_BOX_DEVIATION = 76.5
_GRID = (10, 8)  # cells of 20×20 on Atari's 210×160 screen
_FEWEST_BOXES, _MOST_BOXES = 3, 12


def pixel_noise(frame: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Puts the positive part of Gaussian noise in the entries that are zero."""
    black = frame == 0
    noise = _PIXEL_DEVIATION * random.standard_normal(np.count_nonzero(black), np.float32)
    noisy = frame.copy()
    noisy[black] = np.clip(noise, 0, 255)
    return noisy


def box_noise(frame: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Adds Gaussian noise, modulo 256, to some cells of a grid. Other screens get Atari's grid, scaled to fit."""
    rows, columns = _GRID
    height, width = max(1, frame.shape[0] * 20 // 210), max(1, frame.shape[1] // columns)
    noisy = frame.copy()
    for cell in random.choice(rows * columns, random.integers(_FEWEST_BOXES, _MOST_BOXES + 1), replace=False):
        top, left = cell // columns * height, cell % columns * width
        box = noisy[top : top + height, left : left + width]
        box += np.rint(random.normal(0, _BOX_DEVIATION, box.shape)).astype(np.int64).astype(np.uint8)
    return noisy
