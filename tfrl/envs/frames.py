"""Resizing, greying and stacking uint8 frames whose channels come last."""

import cv2
import numpy as np
from gymnasium import spaces

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.observations import map_images


def resize(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """Averages when shrinking, so that thin lines fade instead of flickering."""
    if frame.shape[:2] == (height, width):
        return frame
    method = cv2.INTER_AREA if height <= frame.shape[0] or width <= frame.shape[1] else cv2.INTER_LINEAR
    if frame.shape[2] > 4:  # more than OpenCV's averaging takes at once
        return np.dstack([resize(plane, height, width) for plane in np.dsplit(frame, frame.shape[2])])
    return cv2.resize(frame, (width, height), interpolation=method).reshape(height, width, -1)


def fit(frame: np.ndarray, size: int) -> np.ndarray:
    """Scales a frame, keeping its shape, so that the longer side has `size` pixels."""
    height, width = (max(1, round(side * size / max(frame.shape[:2]))) for side in frame.shape[:2])
    return resize(frame, height, width)


def to_grey(frames: np.ndarray) -> np.ndarray:
    """[..., W, 3] to [..., W, 1]. Grey frames pass through."""
    if frames.shape[-1] == 1:
        return frames
    rows = frames.reshape(-1, *frames.shape[-2:])
    return cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY).reshape(*frames.shape[:-1], 1)


def to_color(frames: np.ndarray) -> np.ndarray:
    """[..., 1] to [..., 3]. Colour frames pass through."""
    return np.repeat(frames, 3, axis=-1) if frames.shape[-1] == 1 else frames


def start_stack(frames: np.ndarray, depth: int) -> np.ndarray:
    """The first observation of an episode: its first frame, `depth` times."""
    return map_images(lambda images: np.tile(images, depth), frames)


def push_frame(stacks: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """New stacks in which `frames` are the last channels and the oldest frames are gone."""
    return map_images(_pushed, frames, stacks)


def _pushed(frames: np.ndarray, stacks: np.ndarray) -> np.ndarray:
    channels = frames.shape[-1]
    pushed = np.empty(stacks.shape, np.uint8)
    # Shifting the whole buffer, then writing each pixel as one item, is several times faster than slicing channels.
    pushed.reshape(-1)[:-channels] = stacks.reshape(-1)[channels:]
    pixel = np.dtype((np.void, channels))
    pushed.view(pixel)[..., -1:] = np.ascontiguousarray(frames).view(pixel)
    return pushed


def describe_observation(settings: EnvSettings, space: spaces.Space) -> str:
    """Such as "84×84×9 pixels, frame skip 8"."""

    def size(space: spaces.Space) -> str:
        return "×".join(map(str, space.shape or ()))

    if settings.obs != "pixels":
        seen = f"state of {size(space)}" if size(space) else "state"
    elif isinstance(space, spaces.Dict):
        seen = ", ".join(f"{name} {size(part)}" for name, part in space.items())
    else:
        seen = f"{size(space)} pixels"
    parts = [seen, f"frame skip {settings.frame_skip}"]
    parts += [f"action delay {settings.action_delay}"] if settings.action_delay else []
    return ", ".join(parts + [f"random {kind}" for kind in settings.randomize])
