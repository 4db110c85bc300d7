"""Observations of several sensors, as structured arrays. Their uint8 [H, W, C] fields are stacks of frames."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

PROPRIO, DEPTH_SUFFIX = "proprio", "_depth"


def joined(parts: Mapping[str, np.ndarray], *batch_shape: int) -> np.ndarray:
    """One structured array from arrays whose shapes start with `batch_shape`."""
    fields = [(name, part.dtype, part.shape[len(batch_shape) :]) for name, part in parts.items()]
    whole = np.empty(batch_shape, fields)
    for name, part in parts.items():
        whole[name] = part
    return whole


def image_fields(observations: np.ndarray) -> list[str]:
    kind = observations.dtype
    return [name for name in kind.names or () if kind[name].base == np.uint8 and kind[name].ndim == 3]


def map_images(change: Callable[..., np.ndarray], observations: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Changes each image field, given the `others`' fields of that name too. A plain array is one image."""
    if not observations.dtype.names:
        return change(observations, *others)
    parts = {name: observations[name] for name in observations.dtype.names}
    parts |= {name: change(parts[name], *(each[name] for each in others)) for name in image_fields(observations)}
    return joined(parts, *observations.shape)


def as_gymnasium(observations: np.ndarray) -> Any:
    """A dict in place of a structured array."""
    names = observations.dtype.names
    return {name: np.array(observations[name]) for name in names} if names else observations
