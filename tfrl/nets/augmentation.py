"""Augmentations that change how a picture looks, and not what its body does. Each acts alike on a stack's frames."""

import functools
from collections.abc import Sequence

import cv2
import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.data import Segment, flat
from tfrl.core.errors import InputError
from tfrl.core.randomness import Key
from tfrl.envs.backgrounds.library import load_pool
from tfrl.nets.inputs import ImageInput
from tfrl.nets.observations import Arrays, ObservationReader, Reader, ShrunkTable

DRAWS = 13  # uniform numbers for each image: one picks its augmentation, which takes as many of the others as it needs
CLIP_SHARE = 0.3  # of the clips' covariance, which whitening allows for
_POOL_FRAMES, _POOL_SIDE = 8000, 48
_FAINT = 0.25  # a backdrop hides what has up to once or twice this share of a solid thing's contrast, such as shadows


class Augmenter:
    """Gives a reader's arrays with their uint8 images augmented."""

    def __init__(self, reader: Reader, kinds: Sequence[str]) -> None:
        self._reader, self._kinds = reader, kinds
        self._latest: tuple[Key, Arrays] | None = None

    def prepare_whitening(self) -> None:
        """After the warm-up. A still scene hardly varies, so whitening that fits it alone would blow a clip up."""
        if set(self._kinds) - {"color"}:
            for source in self._reader.inputs:
                if isinstance(source, ImageInput) and source.space.dtype == np.uint8:
                    source.allow_for(_clips_for(source).reshape(-1, source.raw_shape[-1]), CLIP_SHARE)

    def of_arrays(self, observations: np.ndarray, random: np.random.Generator) -> Arrays:
        reader = self._plain_reader()
        return reader.cut(self._augmented(reader.shrunk(observations), random.random((len(observations), DRAWS))))

    def of_segment(self, segment: Segment, rows: np.ndarray) -> Arrays:
        """A step keeps its augmentation through all epochs, and gets the same one on any number of ranks."""
        reader, table, key = self._plain_reader(), segment.observations, segment.key
        if self._latest is None or self._latest[0] is not key:
            draws = flat(key.per_env("disguises", lambda random: random.random((segment.steps, DRAWS))))
            shrunk = table.shrunk if isinstance(table, ShrunkTable) else reader.shrunk(table[: segment.size])
            self._latest = key, self._augmented(tuple(part[: segment.size] for part in shrunk), draws)
        return reader.cut(self._latest[1], rows)

    def _plain_reader(self) -> ObservationReader:
        if not isinstance(self._reader, ObservationReader):
            raise InputError("augmentations need a policy that reads the images themselves, so not cdb_share")
        return self._reader

    def _augmented(self, shrunk: Arrays, draws: np.ndarray) -> Arrays:
        return tuple(
            augment(
                part.reshape(-1, *source.space.shape[:2], source.raw_shape[-1]), source, self._kinds, draws
            ).reshape(part.shape)
            if isinstance(source, ImageInput) and part.dtype == np.uint8
            else part
            for part, source in zip(shrunk, self._plain_reader().inputs, strict=True)
        )


def augment(images: np.ndarray, source: ImageInput, kinds: Sequence[str], draws: np.ndarray) -> np.ndarray:
    """New uint8 images, [B, H, W, C], as `draws`, [B, DRAWS], decide.

    Each gets one of the `kinds`:

    color      a random affine map of its colours
    backdrop   a generated clip behind whatever stands out from its surroundings
    overlay    a blend with such a clip, which gets up to half of the weight
    """
    from tfrl.ops.mattes import scenery, swap_scenery  # loads numba, which other runs do not need

    clips = _clips_for(source)
    frames = images.reshape(-1, *clips.shape[1:])
    results = np.empty_like(frames)
    for image, frame, result, draw in zip(images, frames, results, draws, strict=True):
        kind, clip, strength = kinds[int(draw[0] * len(kinds))], clips[int(draw[1] * len(clips))], float(draw[2])
        if kind == "color":
            cv2.transform(frame, _color_map(draw[1:], frame.shape[-1]), result)
        elif kind == "backdrop":
            own, old, new, out = (each.reshape(-1, frame.shape[-1]) for each in (frame, scenery(image), clip, result))
            swap_scenery(own, old, new, _FAINT * (1 + strength), out)
        else:
            cv2.addWeighted(frame, 1 - strength / 2, clip, strength / 2, 0, result)
    return results.reshape(images.shape)


def _color_map(draws: np.ndarray, channels: int) -> np.ndarray:
    """[channels, channels + 1]: the identity, with each entry changed by up to ½, about mid-grey moved by up to ¼."""
    changes = draws.reshape(3, 4)[:channels] - 0.5
    matrix = np.eye(channels) + changes[:, :channels]
    return np.column_stack([matrix, 128 * (1 - matrix.sum(axis=1) + changes[:, 3])])


def _clips_for(source: ImageInput) -> np.ndarray:
    depth = source.raw_shape[-1]
    channels = 3 if depth // source.stack == 3 else 1
    return _clips(*source.space.shape[:2], depth // channels, channels)


@functools.cache
def _clips(height: int, width: int, stack: int, channels: int) -> np.ndarray:
    """Stacks of consecutive frames of the generated training clips, [K, H, W·stack, channels]."""
    pool = load_pool(EnvSettings(color_video=True, total_frames=_POOL_FRAMES), _POOL_SIDE, evaluation=False)
    stacks = []
    for number in range(len(pool.lengths)):
        clip = pool.clip(number)
        for start in (0, len(clip) // 2):
            frames = [cv2.resize(clip[(start + step) % len(clip)], (width, height)) for step in range(stack)]
            stacks.append(np.dstack(frames if channels == 3 else [cv2.cvtColor(f, cv2.COLOR_RGB2GRAY) for f in frames]))
    return np.reshape(stacks, (len(stacks), height, width * stack, channels))
