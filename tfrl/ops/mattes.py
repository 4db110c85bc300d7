"""Putting another scenery behind whatever stands out in a picture, which is known only by its pixels.

A pixel that a thing covers by the share α is α·thing + (1 − α)·scenery, so adding (1 − α)·(new − scenery) swaps the
scenery. A hard cut would leave a fringe of the old one around the body, by which a network would learn to find it.
"""

import cv2
import numpy as np

from tfrl.runtime.kernels import entry_point, kernel

SOLID = 0.75  # of a picture's greatest contrast to its scenery. A pixel with that much is wholly covered


def scenery(image: np.ndarray) -> np.ndarray:
    """A uint8 picture, [H, W, C], without its small and thin things: a median over 5/12 of each side."""
    coarse = cv2.resize(image, (12, 12), interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.resize(cv2.medianBlur(coarse, 5), image.shape[1::-1]).reshape(image.shape)


@entry_point
def swap_scenery(pixels: np.ndarray, old: np.ndarray, new: np.ndarray, faint: float, result: np.ndarray) -> None:
    """All are uint8, [N, channels]. α is a pixel's contrast over a solid one's, and counts as 0 up to `faint`."""
    count, channels = pixels.shape
    solid = 1.0
    for pixel in range(count):
        solid = max(solid, SOLID * _contrast(pixels, old, pixel))
    for pixel in range(count):
        cover = min(_contrast(pixels, old, pixel) / solid, 1.0)
        for channel in range(channels):
            value = np.int64(new[pixel, channel])
            if cover > faint:
                value = round(pixels[pixel, channel] + (1 - cover) * (value - old[pixel, channel]))
            result[pixel, channel] = min(max(value, 0), 255)


@kernel
def _contrast(pixels: np.ndarray, old: np.ndarray, pixel: int) -> int:
    largest = 0
    for channel in range(pixels.shape[1]):
        largest = max(largest, int(abs(np.int64(pixels[pixel, channel]) - np.int64(old[pixel, channel]))))
    return largest
