"""Labelled frames under other backgrounds, colours and noise, so that the network learns more than a colour table."""

import functools
import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from tfrl.core.randomness import stream
from tfrl.envs.backgrounds.filming import film_clip
from tfrl.foreground.matting import estimate_matte

RECOLORED = 0.5  # the share of frames whose body gets a wholly new colour
PASTED, TINTED, NOISY = 0.6, 0.3, 0.3  # the shares that get a new background, a body of another shade, and noise
PLAIN = 0.6  # of the backgrounds behind a recoloured body, which clutter would too often hide
FAINT = 0.2  # of the recoloured bodies, whose colour is near the background's
TINT_SD, LARGEST_NOISE_SD = 30.0, 8.0  # grey levels
_CLIPS, _PICTURES_PER_CLIP = 48, 8


@dataclass(frozen=True)
class Example:
    frame: np.ndarray  # uint8 [H, W, 3]
    labels: np.ndarray  # bool [H, W]

    @functools.cached_property
    def matte(self) -> tuple[np.ndarray, np.ndarray]:
        """α, [H, W, 1], and the frame without its background."""
        alpha, background = estimate_matte(self.frame, self.labels)
        return alpha[..., None], self.frame - (1 - alpha[..., None]) * background


def augmented(example: Example, random: np.random.Generator, is_grey: bool) -> tuple[np.ndarray, np.ndarray]:
    """A float frame, [H, W, 3], and its α, [H, W, 1]."""
    alpha, body = example.matte
    is_recolored, background = random.random() < RECOLORED, example.frame - body
    if random.random() < PASTED:
        picture = _picture(alpha.shape[0], alpha.shape[1], random)
        background = (1 - alpha) * (_plain(picture, random) if is_recolored and random.random() < PLAIN else picture)
    if is_recolored:
        body = _recolored(body, alpha, background, random)
    elif random.random() < TINTED:
        body = body + alpha * (TINT_SD * random.standard_normal(3, np.float32))
    frame = body + background
    if random.random() < NOISY:
        frame += random.uniform(0, LARGEST_NOISE_SD) * random.standard_normal(frame.shape, np.float32)
    frame = np.clip(frame, 0, 255)
    if is_grey:
        frame = cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    down, across = random.choice([-1, 1], 2)  # flips stand in for poses that random actions seldom reach
    return frame[::down, ::across], alpha[::down, ::across]


def _recolored(body: np.ndarray, alpha: np.ndarray, background: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """It keeps some of its shading."""
    color, faded = random.uniform(20, 235, 3), np.float32(random.uniform(0.2, 1)) * body
    if random.random() < FAINT:
        direction = random.standard_normal(3)
        color = cv2.mean(background)[:3] + direction / np.linalg.norm(direction) * random.uniform(30, 90)
    return faded + alpha * (color - np.array(cv2.sumElems(faded)[:3]) / (alpha.sum() + 1e-3)).astype(np.float32)


def _plain(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The picture with little contrast, and a few straight lines and edges across it, as walls and floors have."""
    contrast = random.uniform(0, 0.4)
    offsets = random.uniform(20, 235, 3) - contrast * np.array(cv2.mean(picture)[:3])
    plain, side = cv2.transform(picture, np.column_stack([contrast * np.eye(3), offsets])), max(picture.shape)
    for _ in range(random.integers(4)):
        middle, angle = random.uniform(0, side, 2), random.choice([0, np.pi / 2, random.uniform(0, np.pi)])
        start, end = (middle + np.outer([-2 * side, 2 * side], [np.cos(angle), np.sin(angle)])).astype(int).tolist()
        cv2.line(plain, start, end, random.uniform(0, 255, 3).tolist(), int(random.choice([1, 1, 2, 0.7 * side])))
    return plain


def _picture(height: int, width: int, random: np.random.Generator) -> np.ndarray:
    """A generated picture, whose colours pass through a random affine map."""
    pictures = _pictures(height, width)
    matrix = np.eye(3) * random.uniform(0.5, 1.4) + random.normal(0, 0.15, (3, 3))
    offsets = 128 * (1 - matrix.sum(axis=1)) + random.normal(0, 30) + random.normal(0, 15, 3)
    return cv2.transform(pictures[random.integers(len(pictures))], np.column_stack([matrix, offsets]))


@functools.cache
def _pictures(height: int, width: int) -> list[np.ndarray]:
    """Frames of the generated training clips, turned, shrunk and sharpened to have the fine detail of natural video."""
    random, pictures = stream(0, "foreground pictures"), []
    for number in range(_CLIPS):
        for frame in itertools.islice(film_clip(number, held_out=False), _PICTURES_PER_CLIP):
            zoom = 2 ** random.uniform(-1.3, 0.6) * max(height, width) / len(frame)
            matrix = cv2.getRotationMatrix2D((len(frame) / 2,) * 2, random.uniform(0, 360), zoom)
            matrix[:, 2] = matrix[:, 2] + (np.array([width, height]) - len(frame)) / 2
            picture = cv2.warpAffine(frame, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
            gain = random.uniform(0, 1.5)
            pictures.append(cv2.addWeighted(picture, 1 + gain, cv2.GaussianBlur(picture, (0, 0), 1.5), -gain, 0))
    return pictures
