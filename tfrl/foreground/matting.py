"""From rough labels to an alpha matte.

A pixel that the foreground F covers by the share α is x = α·F + (1 − α)·B. Along an edge, F and B are taken from the
labelled and the unlabelled pixels nearby, and α is the least-squares solution, drawn to the label where F is near B.
"""

import cv2
import numpy as np

DOUBT = 24.0  # grey levels between F and B, below which the label counts more than the colours do
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def estimate_matte(frame: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """α, [H, W], and B, [H, W, 3], of a uint8 frame. Both are floats."""
    pixels, inside = frame.astype(np.float32), labels.astype(np.uint8)
    near = cv2.dilate(inside, _NEIGHBOURS)
    background = np.where(near[..., None], _local_mean(pixels, 1 - near.astype(np.float32), 7), pixels)
    offsets = pixels - background
    purity = np.square(_dot(offsets, offsets) / 255**2) + 1e-4  # a pixel far from B has little of B in it
    contrast = _local_mean(offsets, inside * purity, 3)
    alpha = (_dot(offsets, contrast) + DOUBT**2 * inside) / (_dot(contrast, contrast) + DOUBT**2)
    return np.maximum(near * np.clip(alpha, 0, 1), cv2.erode(inside, _NEIGHBOURS)).astype(np.float32), background


def _local_mean(values: np.ndarray, weights: np.ndarray, side: int) -> np.ndarray:
    totals = cv2.blur(weights, (side, side))
    return cv2.blur(values * weights[..., None], (side, side)) / (totals[..., None] + 1e-8)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ijk,ijk->ij", first, second)
