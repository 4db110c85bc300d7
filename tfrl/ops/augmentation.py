"""Image augmentation."""

import numpy as np

MAX_SHIFT = 4


def shift_images(images: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Moves each of [B, H, W, C] images by its own (down, right) of [B, 2], repeating the edge (Yarats et al. 2021)."""
    height, width = images.shape[1:3]
    shifted = np.empty_like(images)
    for image, (down, right), result in zip(images, shifts, shifted, strict=True):
        rows = image.take(np.arange(height) - down, axis=0, mode="clip")
        rows.take(np.arange(width) - right, axis=1, mode="clip", out=result)
    return shifted
