"""Which colours of an image the actions move.

This is multi-step inverse dynamics (Lamb et al. 2022) with the simplest of models, one for each colour. Take the centre
c of all pixels of that colour in three frames, k steps apart. If the colour belongs to something that the actions push,

    bend = clip(c₂ₖ − 2·cₖ + c₀, ±1 pixel)

varies with a weighted sum of the 2k actions in between: downwards, sideways, or around the middle of the picture. A
video bends too, but not with the actions. One action may move nothing by a whole pixel, hence k > 1. Clipping makes a
collision count no more than any other step. The score is a covariance, not a correlation: the centre of a plain
backdrop also follows the body that hides part of it, but barely.
"""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tfrl.core.data import State
from tfrl.rewards.cdb.maps import ForegroundInput
from tfrl.rewards.cdb.palettes import color_moments
from tfrl.world import World

STANDARD_ERRORS = 4  # of a score, that are put down to chance
SHUT, OPEN = 0.1, 0.5  # shares of the strongest colour's score between which the gate opens


class ColorGate:
    """Decides how brightly a `ForegroundInput` draws each colour."""

    def __init__(self, source: ForegroundInput, action_size: int, horizon: int) -> None:
        self._source, self._horizon, self._colors = source, horizon, source.openness.shape[0]
        self._sums = {
            "windows": np.zeros(()),
            "push": np.zeros(2 * action_size),
            "push²": np.zeros(2 * action_size),
            "present": np.zeros(self._colors),
            "bend": np.zeros((self._colors, 3)),
            "bend²": np.zeros((self._colors, 3)),
            "bend·push": np.zeros((self._colors, 3, 2 * action_size)),
        }
        self._refresh()

    def observe(self, images: Iterable[np.ndarray], actions: np.ndarray, ended: np.ndarray, world: World) -> None:
        """Learns on all ranks from each env's T + 1 stacks, the [T, N, A] actions between them, and the endings."""
        found = {name: np.zeros_like(total) for name, total in self._sums.items()}
        horizon = min(self._horizon, len(actions) // 2)
        for env, stacks in enumerate(images if horizon else ()):
            is_whole = ~sliding_window_view(ended[:, env], 2 * horizon).any(axis=-1)
            pushes = _pushes(actions[:, env], horizon)[is_whole]
            seen, centres = self._centres(stacks)
            bends = _bends(centres, horizon)[is_whole]
            found["present"][seen] += np.isfinite(bends[..., 0]).sum(axis=0)
            np.nan_to_num(bends, copy=False)
            found["windows"] += len(pushes)
            found["push"] += pushes.sum(axis=0)
            found["push²"] += np.square(pushes).sum(axis=0)
            found["bend"][seen] += bends.sum(axis=0)
            found["bend²"][seen] += np.square(bends).sum(axis=0)
            found["bend·push"][seen] += np.tensordot(bends, pushes, axes=(0, 0))
        pooled = world.sum(np.concatenate([part.ravel() for part in found.values()]))
        parts = np.split(pooled, np.cumsum([part.size for part in found.values()])[:-1])
        self._sums = {
            name: self._sums[name] + part.reshape(found[name].shape) for name, part in zip(found, parts, strict=True)
        }
        self._refresh()

    def _refresh(self) -> None:
        """A colour is scored over the windows that show it. Overlapping windows count 1/k each."""
        sums = self._sums
        windows, counts = max(float(sums["windows"]), 1), np.maximum(sums["present"], 1)[:, None, None]
        mean = sums["push"] / windows
        std = np.sqrt(np.maximum(sums["push²"] / windows - mean**2, 1e-12))
        covariances = (sums["bend·push"] - sums["bend"][..., None] * mean) / (counts * std)
        errors = np.sqrt(self._horizon * (sums["bend²"][..., None] + 1)) / counts
        assured = (np.abs(covariances) - STANDARD_ERRORS * errors).max(axis=(1, 2))
        self.strongest = max(float(assured.max()), 0.0)
        shares = assured / self.strongest if self.strongest else np.zeros(self._colors)
        self.openness = np.clip((shares - SHUT) / (OPEN - SHUT), 0, 1).astype(np.float32)
        self._source.openness = self.openness

    def _centres(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The J colours in the newest frames of T stacks, and their centres, [T, J, 2]; NaN where one is absent."""
        moments = color_moments(self._source.stacks(images), self._source.bits)
        seen = np.flatnonzero(moments[..., 0].any(axis=0))
        moments, middle = moments[:, seen], (np.array(self._source.frame_shape[:2]) - 1) / 2
        with np.errstate(invalid="ignore"):
            return seen, (moments[..., 1:] / moments[..., :1] - middle).astype(np.float32)

    def state(self) -> State:
        return dict(self._sums)

    def load_state(self, state: State) -> None:
        self._sums = {name: np.reshape(state[name], total.shape) for name, total in self._sums.items()}
        self._refresh()


def _bends(centres: np.ndarray, horizon: int) -> np.ndarray:
    """From [T, J, 2] centres, measured from the middle of the picture, to bends in three directions, [T − 2k, J, 3]."""
    middle = centres[horizon:-horizon]
    down, right = np.moveaxis(centres[2 * horizon :] - 2 * middle + centres[: -2 * horizon], -1, 0)
    around = (middle[..., 0] * right - middle[..., 1] * down) / np.maximum(np.hypot(middle[..., 0], middle[..., 1]), 1)
    return np.clip(np.stack([down, right, around], axis=-1), -1, 1)


def _pushes(actions: np.ndarray, horizon: int) -> np.ndarray:
    """What each 2k actions of [T, A] add to c₂ₖ − 2·cₖ + c₀, if they are forces and if they are velocities."""
    time = np.arange(2 * horizon) - horizon + 0.5
    weights = np.stack([horizon - np.abs(time), np.sign(time)], axis=1)
    pushes = sliding_window_view(actions, 2 * horizon, axis=0) @ weights
    return pushes.reshape(len(pushes), -1)
