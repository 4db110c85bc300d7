"""Where an image has its channels, and what its numbers mean. Networks read [H, W, C]; pictures are uint8."""

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from tfrl.core.errors import InputError

SMALLEST_IMAGE = 8
_MOST_COLOURS = 4
_OVERSHOOT = 0.25  # by which interpolation or noise may leave the range of 0 to 1


@dataclass(frozen=True)
class ImageLayout:
    """The axes of [H, W, C] or [C, H, W], or with a fourth axis in front, of a stack of such frames."""

    shape: tuple[int, ...]
    channels_first: bool

    @property
    def _order(self) -> list[int]:
        *stack, first, second, third = range(len(self.shape))
        return [second, third, *stack, first] if self.channels_first else [first, second, *stack, third]

    @property
    def batch_order(self) -> list[int]:
        """The transposition of a batch after which only the last axes need merging."""
        return [0, *(1 + axis for axis in self._order)]

    @property
    def arranged_shape(self) -> tuple[int, int, int]:
        height, width, *channels = (self.shape[axis] for axis in self._order)
        return height, width, int(np.prod(channels))

    def arrange(self, images: np.ndarray) -> np.ndarray:
        """[..., H, W, C], in which a stack's frames follow each other."""
        leading = images.shape[: images.ndim - len(self.shape)]
        transposed = images.reshape(-1, *self.shape).transpose(self.batch_order)
        return np.ascontiguousarray(transposed).reshape(*leading, *self.arranged_shape)


class ArrangedBox(spaces.Box):
    """[H, W, C] images that remember the layout in which their environment gives them."""

    def __init__(self, low: np.ndarray, high: np.ndarray, layout: ImageLayout) -> None:
        if layout.shape == low.shape:  # no later reader could tell whether an image has been arranged yet
            raise InputError(f"channels-first images of {layout.shape} need a wrapper that puts their channels last")
        super().__init__(low, high, dtype=low.dtype.type)
        self.layout = layout


def has_channels_first(shape: tuple[int, ...]) -> bool | None:
    """What the last three sizes suggest, or None if they could be read either way."""
    first, second, third = shape[-3:]
    if third <= _MOST_COLOURS or first == second != third:
        return False
    if first <= _MOST_COLOURS or first < second == third or 2 * first <= min(second, third):
        return True
    return False if 2 * third <= min(first, second) else None


def looks_like_image(shape: tuple[int, ...]) -> bool:
    """Whether it is large enough, as [H, W] or [H, W, C]."""
    return len(shape) in (2, 3) and min(shape[:2]) >= SMALLEST_IMAGE


def as_picture(values: np.ndarray) -> np.ndarray:
    """uint8, from numbers of 0 to 255, or from truth values or floats of 0 to 1."""
    if values.dtype == np.uint8 or not values.size:
        return values.astype(np.uint8, copy=False)
    least, most = float(values.min()), float(values.max())
    if not -_OVERSHOOT <= least <= most < 256:
        raise InputError(f"images must be uint8, or floats from 0 to 1 or to 255, not from {least:g} to {most:g}")
    if values.dtype.kind in "fb" and most <= 1 + _OVERSHOOT:
        values = np.rint(255.0 * values)
    return np.clip(values, 0, 255).astype(np.uint8)


def are_fractions_of_bytes(values: np.ndarray, space: spaces.Space) -> bool:
    """Whether these are floats of 0 to 1 for images of 0 to 255. Whole numbers may be codes, so they do not count."""
    if values.dtype.kind != "f" or not isinstance(space, spaces.Box) or max(space.shape, default=0) < SMALLEST_IMAGE:
        return False
    return bool(
        len(space.shape) > 1
        and (space.high == 255).all()
        and -_OVERSHOOT <= values.min(initial=0) <= values.max(initial=0) <= 1 + _OVERSHOOT
        and (values % 1).any()
    )
