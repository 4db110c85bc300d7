"""Backgrounds from the user's own function, `frames(size, random)`."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tfrl.config.plugins import load_reference
from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError


def own_frames(settings: EnvSettings, size: int) -> Callable[[np.random.Generator], Iterator[np.ndarray]]:
    """Tries the function on a first frame, so that a mistake shows before training."""
    reference = settings.img_source
    function = load_reference(reference)
    if own := settings.of_plugin(function):
        function = functools.partial(function, settings=own)
    try:
        inspect.signature(function).bind(size, None)
    except (TypeError, ValueError):
        raise InputError(f"img_source {reference} must be a function of (size, random) that yields frames") from None
    frames = functools.partial(_checked, reference, function, size)
    next(frames(np.random.default_rng(0)))
    return frames


def _checked(
    reference: str, function: Callable[..., Iterable[np.ndarray]], size: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    frames = function(size, random)
    if isinstance(frames, np.ndarray) or not isinstance(frames, Iterable):
        raise InputError(f"img_source {reference} must yield its frames one by one, not return {type(frames).__name__}")
    for frame in frames:
        array = np.array(frame, order="C")  # a copy, as the function may draw every frame into one array
        if array.dtype != np.uint8 or array.shape not in ((size, size, 3), (size, size, 1)):
            found = f"{array.dtype} of {array.shape}"
            raise InputError(f"img_source {reference} must yield uint8 frames of {(size, size, 3)}, not {found}")
        yield array if array.shape[2] == 3 else array.repeat(3, axis=2)
    raise InputError(f"img_source {reference} ran out of frames; it must yield them without end")
