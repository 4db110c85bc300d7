"""The kinds of background. Each gives an episode an endless sequence of frames, uint8 [size, size, 1 or 3]."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tfrl.config.plugins import is_reference
from tfrl.config.settings.environment import EnvSettings
from tfrl.envs.backgrounds.library import load_pool
from tfrl.envs.backgrounds.own import own_frames
from tfrl.envs.backgrounds.pool import Pool


@dataclass(frozen=True)
class Background:
    frames: Callable[[np.random.Generator], Iterator[np.ndarray]]
    description: str
    files: list[str] = field(default_factory=list)


def make_background(settings: EnvSettings, evaluation: bool) -> Background | None:
    """None stands for the stock sky and floor."""
    size = max(settings.frame_shape)
    if settings.img_source == "none" or not size:
        return None
    if settings.img_source == "color":
        return Background(functools.partial(_one_color, size), "a random colour")
    if settings.img_source == "noise":
        return Background(functools.partial(_noise, size), "noise")
    if is_reference(settings.img_source):
        return Background(own_frames(settings, size), settings.img_source)
    pool = load_pool(settings, size, evaluation)
    tone = "colour" if settings.pool_in_color else "grey"
    origin = f"{len(pool.files)} files" if pool.files else f"{len(pool.lengths)} generated clips"
    description = f"{tone} {settings.img_source}, {len(pool.frames)} frames from {origin}"
    play = _video if settings.img_source == "video" else _one_picture
    return Background(functools.partial(play, pool), description, pool.files)


def _one_color(size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    return itertools.repeat(np.full((size, size, 3), random.integers(256, size=3), np.uint8))


def _noise(size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield np.frombuffer(random.bytes(size * size * 3), np.uint8).reshape(size, size, 3)


def _one_picture(pool: Pool, random: np.random.Generator) -> Iterator[np.ndarray]:
    return itertools.repeat(pool.frames[random.integers(len(pool.frames))])


def _video(pool: Pool, random: np.random.Generator) -> Iterator[np.ndarray]:
    """One clip from a random start, played back and forth so that it never jumps."""
    clip = pool.clip(int(random.integers(len(pool.lengths))))
    period = max(1, 2 * (len(clip) - 1))
    for time in itertools.count(int(random.integers(period))):
        yield clip[min(time % period, -time % period)]
