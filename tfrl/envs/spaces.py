"""Gymnasium observations as single arrays."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.core.errors import InputError
from tfrl.core.images import ArrangedBox, are_fractions_of_bytes, as_picture
from tfrl.core.spaces import Nested, parts_of

ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def pack_observation(space: spaces.Space, observation: Any) -> np.ndarray:
    """One raw observation, or a batch of them, as an array: a structured one for a `Dict` or a `Tuple`.

    A batch of those is a list of observations, or has a batch in each part, as Gymnasium's vectors give it.
    """
    if isinstance(space, spaces.Dict):
        return _pack_dict(space, observation)
    if isinstance(space, spaces.Tuple):
        return _pack_tuple(space, observation)
    shape = space.shape or ()
    try:
        array = np.asarray(observation, None if space.dtype == np.uint8 else space.dtype)
        if array.dtype != space.dtype:
            array = as_picture(array) if are_fractions_of_bytes(array, space) else array.astype(space.dtype)
    except (TypeError, ValueError):
        raise InputError(f"expected an observation of {space}, not this {type(observation).__name__}") from None
    if isinstance(space, ArrangedBox) and space.layout.shape in (array.shape, array.shape[1:]):
        return space.layout.arrange(array)
    if len(shape) == 3 and shape[2] == 1 and array.shape[-3:] != shape:
        array = array[..., None]  # a grey image without its channel axis
    if shape not in (array.shape, array.shape[1:]):
        raise InputError(f"expected an observation of shape {shape} or a batch of them, not {np.shape(observation)}")
    return array


def _pack_dict(space: spaces.Dict, observation: Any) -> np.ndarray:
    if isinstance(observation, list | tuple):
        return np.stack([_pack_dict(space, each) for each in observation])
    return _pack_fields(space, observation)


def _pack_tuple(space: spaces.Tuple, observation: Any) -> np.ndarray:
    """A tuple holds the parts. A list or a plain array holds whole observations if it can, and else the parts."""
    if isinstance(observation, np.ndarray | np.void) and observation.dtype.names:
        return _pack_fields(space, observation)
    if not isinstance(observation, tuple | list) and not np.ndim(observation):
        raise InputError(f"expected an observation of {space}, not this {type(observation).__name__}")
    if not isinstance(observation, tuple):
        with contextlib.suppress(InputError):
            rows = [_pack_tuple(space, each) for each in observation]
            if rows and not any(row.ndim for row in rows):
                return np.stack(rows)
    if len(observation) != len(space):
        raise InputError(f"expected an observation with the {len(space)} parts of {space}, not {len(observation)}")
    return _pack_fields(space, dict(zip(parts_of(space), observation, strict=True)))


def _pack_fields(space: Nested, observation: Any) -> np.ndarray:
    parts = parts_of(space)
    keys = observation if isinstance(observation, Mapping) else getattr(np.asarray(observation).dtype, "names", None)
    if missing := [key for key in parts if key not in (keys or ())]:
        raise InputError(f"the observation lacks the keys {', '.join(missing)}")
    fields = {key: pack_observation(part, observation[key]) for key, part in parts.items()}
    leading = {values.shape[: values.ndim - len(parts[key].shape or ())] for key, values in fields.items()}
    if len(leading) > 1:
        raise InputError("the observation's parts hold batches of different sizes")
    packed = np.empty(leading.pop(), observation_dtype(space))
    for key, values in fields.items():
        packed[key] = values
    return packed


def observation_dtype(space: spaces.Space) -> np.dtype:
    if isinstance(space, Nested):
        return np.dtype([(key, observation_dtype(part), part.shape or ()) for key, part in parts_of(space).items()])
    return np.dtype(space.dtype)


def check_spaces(observation_space: spaces.Space, action_space: spaces.Space) -> None:
    """Raises for spaces whose values do not fit in one array."""
    if isinstance(observation_space, Nested) and (parts := parts_of(observation_space)):
        for key, part in parts.items():
            if not isinstance(key, str) or not key:
                raise InputError(f"the keys of a Dict of observations must be names, not {key!r}")
            check_spaces(part, action_space)
    elif not isinstance(observation_space, ARRAY_SPACES):
        raise InputError(
            f"observations of {observation_space} are not supported; "
            "use Box, Discrete, MultiDiscrete, MultiBinary, or Dicts and Tuples of them"
        )
    if not isinstance(action_space, ARRAY_SPACES):
        raise InputError(
            f"actions of {action_space} are not supported; use Box, Discrete, MultiDiscrete or MultiBinary"
        )
