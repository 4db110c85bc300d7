"""Gymnasium observations as single arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.core.errors import InputError

ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_SMALLEST_IMAGE = 8


def pack_observation(space: spaces.Space, observation: Any) -> np.ndarray:
    """One raw observation, or a batch of them, as an array: a structured one for a `Dict` space."""
    if isinstance(space, spaces.Dict):
        return _pack_fields(space, observation)
    shape = space.shape or ()
    try:
        array = np.asarray(observation, space.dtype)
    except (TypeError, ValueError):
        raise InputError(f"expected an observation of {space}, not this {type(observation).__name__}") from None
    if len(shape) == 3 and shape[2] == 1 and array.shape[-3:] != shape:
        array = array[..., None]  # a grey image without its channel axis
    if array.shape not in (shape, (*array.shape[:1], *shape)):
        raise InputError(f"expected an observation of shape {shape} or a batch of them, not {np.shape(observation)}")
    return array


def _pack_fields(space: spaces.Dict, observation: Any) -> np.ndarray:
    if isinstance(observation, list | tuple):
        return np.stack([_pack_fields(space, each) for each in observation])
    keys = observation if isinstance(observation, Mapping) else getattr(np.asarray(observation).dtype, "names", None)
    if missing := [key for key in space.spaces if key not in (keys or ())]:
        raise InputError(f"the observation lacks the keys {', '.join(missing)}")
    fields = {key: pack_observation(part, observation[key]) for key, part in space.items()}
    leading = {values.shape[: values.ndim - len(space[key].shape or ())] for key, values in fields.items()}
    if len(leading) > 1:
        raise InputError("the observation's keys hold batches of different sizes")
    packed = np.empty(leading.pop(), observation_dtype(space))
    for key, values in fields.items():
        packed[key] = values
    return packed


def observation_dtype(space: spaces.Space) -> np.dtype:
    if isinstance(space, spaces.Dict):
        return np.dtype([(key, observation_dtype(part), part.shape or ()) for key, part in space.items()])
    return np.dtype(space.dtype)


def is_image(space: spaces.Space) -> bool:
    """Whether observations are uint8 [H, W] or [H, W, C]."""
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8 or len(space.shape) not in (2, 3):
        return False
    return min(space.shape[:2]) >= _SMALLEST_IMAGE and not has_channels_first(space)


def has_channels_first(space: spaces.Space) -> bool:
    shape = space.shape or ()
    return space.dtype == np.uint8 and len(shape) == 3 and min(shape[1:]) >= max(32, 2 * shape[0])


def check_spaces(observation_space: spaces.Space, action_space: spaces.Space) -> None:
    """Raises for spaces whose values do not fit in one array."""
    if isinstance(observation_space, spaces.Dict):
        for part in observation_space.values():
            check_spaces(part, action_space)
    elif not isinstance(observation_space, ARRAY_SPACES):
        raise InputError(
            f"observations of {observation_space} are not supported; "
            "use Box, Discrete, MultiDiscrete, MultiBinary or a Dict of them"
        )
    if not isinstance(action_space, ARRAY_SPACES):
        raise InputError(
            f"actions of {action_space} are not supported; use Box, Discrete, MultiDiscrete or MultiBinary"
        )
