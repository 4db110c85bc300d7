"""What comes before and after the U-Net's convolutions, in one pass each. Graphs take far longer for it.

Both work on one frame of uint8 [B, H, W, frames·C] images: the one whose `channels` start at `first`.
"""

import numpy as np

from tfrl.foreground.unet import LEVELS, PATCH
from tfrl.runtime.kernels import entry_point

_STEP = 256 // LEVELS


@entry_point
def cut_and_embed(
    images: np.ndarray, first: int, channels: int, embedding: np.ndarray, patches: np.ndarray, embedded: np.ndarray
) -> None:
    """Fills the U-Net's two inputs, apart from their padding."""
    count, height, width, _ = images.shape
    for image in range(count):
        for y in range(height):
            for x in range(width):
                red = images[image, y, x, first]
                green, blue = images[image, y, x, first + channels // 2], images[image, y, x, first + channels - 1]
                row, column, place = y // PATCH, x // PATCH, y % PATCH * PATCH + x % PATCH
                patches[image, row, column, 3 * place] = red
                patches[image, row, column, 3 * place + 1] = green
                patches[image, row, column, 3 * place + 2] = blue
                code = (red // _STEP * LEVELS + green // _STEP) * LEVELS + blue // _STEP
                embedded[image, row, column, place] = embedding[code]


@entry_point
def show_through(images: np.ndarray, first: int, channels: int, alphas: np.ndarray, grey: int, out: np.ndarray) -> None:
    """Writes α·(grey + (pixel − mean) / 2) into zeros. The `alphas` are by patch, and most of them are 0."""
    count, height, width, _ = images.shape
    for image in range(count):
        area, red, green, blue = 1e-3, 0.0, 0.0, 0.0
        for y in range(height):
            for x in range(width):
                alpha = alphas[image, y // PATCH, x // PATCH, y % PATCH * PATCH + x % PATCH]
                if alpha > 0:
                    area += alpha
                    red += alpha * images[image, y, x, first]
                    green += alpha * images[image, y, x, first + channels // 2]
                    blue += alpha * images[image, y, x, first + channels - 1]
        means = red / area, green / area, blue / area
        for y in range(height):
            for x in range(width):
                alpha = alphas[image, y // PATCH, x // PATCH, y % PATCH * PATCH + x % PATCH]
                if alpha > 0:
                    for channel in range(channels):
                        level = grey + (images[image, y, x, first + channel] - means[channel]) / 2
                        out[image, y, x, first + channel] = alpha * min(level, 255.0)
