"""Where in an image a policy, its critic and a bonus look, by perturbation (Greydanus et al. 2018).

    S(i, j) = ½ ‖f(I) − f(I ⊙ (1 − Mᵢⱼ) + blur(I) ⊙ Mᵢⱼ)‖²        Mᵢⱼ is a Gaussian spot, 1 at its centre

This asks only for outputs, so it sees through shrinking, colour gates and nearest neighbours, which have no gradient.
"""

import copy
import logging
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.core.observations import DEPTH_SUFFIX
from tfrl.core.spaces import leaves, select
from tfrl.model.model import Model
from tfrl.nets.inputs import ImageInput
from tfrl.policies.assessment import assess
from tfrl.runtime.graphs import Compiled

GRID = 16  # spots along each side
SPOT_SD, BLUR_SD = 1 / 28, 1 / 20  # as shares of a side
_ROUNDING = 1e-5  # a smaller relative change of an output is no attention
_AT_ONCE = 65  # perturbed observations, which bounds the memory


@dataclass(frozen=True)
class Moment:
    """One step of an episode, with what the policy and the bonus remembered before it. Arrays have one row."""

    observation: np.ndarray
    carry: np.ndarray
    action: np.ndarray
    next_observation: np.ndarray
    memory: dict[Any, Any]


class Saliency:
    """Of one image, by default the first. A spot is blurred in every frame of its stack, and of the next one too."""

    def __init__(self, model: Model, key: str = "") -> None:
        pairs = zip(leaves(model.observation_space), model.reader.inputs, strict=True)
        images = [(path, source) for (path, _), source in pairs if isinstance(source, ImageInput)]
        if not images:
            raise InputError("this agent reads no images, so there is nothing to draw its attention on")
        named = {"/".join(path): (path, source.raw_shape) for path, source in images}
        if key and key not in named:
            raise InputError(f"this agent has no image {key!r}; it has {', '.join(named) or 'only one, with no name'}")
        self._model, self.key = model, key or next(iter(named))
        self._path, self._shape = named[self.key]
        self._assess = Compiled(lambda *inputs: tuple(assess(model.policy, *inputs)), any_batch=True)
        self._rows, self._columns = (_spots(side) for side in self._shape[:2])
        self.has_bonus = model.has_bonus

    def frame(self, observation: np.ndarray) -> np.ndarray:
        """The newest frame for people to see, uint8 [H, W, 3]."""
        settings, image = self._model.config[EnvSettings], self._images(observation)[0]
        is_grey = self.key.endswith(DEPTH_SUFFIX) or (settings.grayscale and settings.obs == "pixels")
        is_colour = image.shape[-1] % 3 == 0 and not is_grey
        frame = np.ascontiguousarray(image[..., [-3, -2, -1] if is_colour else [-1, -1, -1]])
        if frame.dtype == np.uint8:
            return frame
        return (255.0 * (frame - frame.min()) / (np.ptp(frame) or 1)).astype(np.uint8)

    def kept(self, observation: np.ndarray) -> np.ndarray | None:
        """The same of what the agent is shown, if it has a foreground."""
        return self.frame(self._model.shown(observation)) if self._model.masks_frames else None

    def levels(self, moment: Moment, memory: dict[Any, Any]) -> dict[str, float]:
        """The value and the bonus of a step, which the bonus adds to `memory`."""
        seen, later = map(self._model.shown, (moment.observation, moment.next_observation))
        values = self._assess(self._model.policy.reader.arrays(seen), moment.carry)[1]
        levels = {"value": float(values[0])}
        if self.has_bonus:
            try:
                levels["bonus"] = float(self._bonus(moment, seen, later, [memory])[0])
            except InputError as error:  # it reads more of a step than observations and actions
                logging.getLogger("tfrl").warning(f"the bonus's attention is left out: {error}")
                self.has_bonus = False
        return levels

    def maps(self, moment: Moment) -> dict[str, np.ndarray]:
        """[H, W] for "policy", "value" and, if there is one, "bonus"."""
        scores: dict[str, list[np.ndarray]] = {}
        for start in range(0, GRID**2, _AT_ONCE - 1):
            spots = range(start, min(start + _AT_ONCE - 1, GRID**2))
            seen = self._perturbed(moment.observation, spots)
            carry = np.repeat(moment.carry, len(seen), axis=0)
            policy, values = self._assess(self._model.policy.reader.arrays(seen), carry)
            outputs = {"policy": policy, "value": values}
            if self.has_bonus:
                later = self._perturbed(moment.next_observation, spots)
                outputs["bonus"] = self._bonus(moment, seen, later, [copy.deepcopy(moment.memory) for _ in seen])
            for name, rows in outputs.items():
                scores.setdefault(name, []).append(_scores(np.asarray(rows, np.float64).reshape(len(seen), -1)))
        grids = {name: np.concatenate(parts).reshape(GRID, GRID) for name, parts in scores.items()}
        return {
            name: cv2.resize(grid, self._shape[1::-1], interpolation=cv2.INTER_LINEAR) for name, grid in grids.items()
        }

    def _bonus(self, moment: Moment, seen: np.ndarray, later: np.ndarray, memories: list[dict[Any, Any]]) -> np.ndarray:
        steps = self._model.maker.of_arrays(seen, np.repeat(moment.action, len(seen), axis=0), later)
        steps = steps.including(memories=lambda: memories, envs=lambda: np.zeros(len(seen), np.int64))
        return np.asarray(self._model.bonus.reward(steps))

    def _images(self, observations: np.ndarray) -> np.ndarray:
        """A view, [B, H, W, C]."""
        images = select(observations, self._path)
        return images if images.ndim == 4 else images[..., None]

    def _perturbed(self, observation: np.ndarray, spots: range) -> np.ndarray:
        """What the agent is shown of the observation as it is, and then of it blurred at each of the spots."""
        batch = np.repeat(observation, 1 + len(spots), axis=0)
        images, (height, width, _) = self._images(batch), self._shape
        sharp = images[0].astype(np.float32)
        channels = [
            cv2.GaussianBlur(each, (0, 0), BLUR_SD * width, sigmaY=BLUR_SD * height) for each in cv2.split(sharp)
        ]
        change, rounding = np.stack(channels, axis=-1) - sharp, 0.5 * (images.dtype.kind != "f")
        for image, spot in zip(images[1:], spots, strict=True):
            (rows, down), (columns, across) = self._rows[spot // GRID], self._columns[spot % GRID]
            window = rows, columns
            image[window] = sharp[window] + np.outer(down, across)[..., None] * change[window] + rounding
        return self._model.shown(batch)


def _spots(side: int) -> list[tuple[slice, np.ndarray]]:
    """Along one axis: the pixels within three sds of each spot's centre, and their weights."""
    spots, sd = [], max(SPOT_SD * side, 0.5)
    for centre in (np.arange(GRID) + 0.5) * side / GRID - 0.5:
        distances = (np.arange(side) - centre) / sd
        near = np.flatnonzero(np.abs(distances) <= 3)
        spots.append((slice(near[0], near[-1] + 1), np.exp(-(distances[near] ** 2) / 2).astype(np.float32)))
    return spots


def _scores(outputs: np.ndarray) -> np.ndarray:
    """Half the squared distance of each later row from the first."""
    changes = outputs[1:] - outputs[0]
    changes[np.abs(changes) <= _ROUNDING * np.abs(outputs[0])] = 0
    return np.square(changes).sum(axis=1) / 2
