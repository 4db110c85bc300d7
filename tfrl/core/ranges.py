"""The ranges of continuous actions, and the units in which networks meet them."""

import copy

import numpy as np
from gymnasium import spaces

from tfrl.core.errors import InputError

HUGE = 1e9  # from here on, a bound is a way to write infinity
_FARTHEST, _NARROWEST = 4.0, 0.5  # a range around 0 within these suits a standard normal as it is


def bounds(space: spaces.Box) -> tuple[np.ndarray, np.ndarray]:
    """Low and high in float64, infinite where they are huge. In [2e9, 3e9] neither is: they are of a size."""
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    return (
        np.where(low / np.maximum(1, -high) <= -HUGE, -np.inf, low),
        np.where(high / np.maximum(1, low) >= HUGE, np.inf, high),
    )


def require_range(space: spaces.Box, user: str) -> None:
    if not np.isfinite(bounds(space)).all():
        raise InputError(
            f"{user} needs actions with a finite range, not {space}, in which ±{HUGE:g} or more means unbounded; "
            "give the env its real bounds"
        )


def sampler_of(space: spaces.Space) -> spaces.Space:
    """A copy whose `sample` treats huge bounds as it does infinite ones."""
    sampler = copy.deepcopy(space)
    if isinstance(sampler, spaces.Box):
        has_low, has_high = np.isfinite(bounds(sampler))
        sampler.bounded_below, sampler.bounded_above = sampler.bounded_below & has_low, sampler.bounded_above & has_high
    return sampler


class ScaledBox(spaces.Box):
    """Actions a that networks give and take as (a − centre) / unit. Both are flat, and float64."""

    def __init__(self, space: spaces.Box, centre: np.ndarray, unit: np.ndarray) -> None:
        super().__init__(space.low, space.high, dtype=space.low.dtype.type)
        self.centre, self.unit = centre, unit


def scaled(space: spaces.Space) -> spaces.Space:
    """A `ScaledBox` if some entry is far from the size of a standard normal, or else the space itself.

    Such an entry's range becomes −1 to 1. With only one bound, and that beyond 0, the bound gives centre and unit.
    """
    if not isinstance(space, spaces.Box):
        return space
    low, high = (bound.ravel() for bound in bounds(space))
    centre = np.clip(0, low, high)
    unit = np.maximum(1, np.abs(centre))
    is_usual = (centre == 0) & (np.maximum(-low, high) <= _FARTHEST) & (high - low >= _NARROWEST)
    moves = np.isfinite(high - low) & (high > low) & ~is_usual
    centre[moves], unit[moves] = (low[moves] + high[moves]) / 2, (high[moves] - low[moves]) / 2
    return ScaledBox(space, centre, unit) if centre.any() or (unit != 1).any() else space
