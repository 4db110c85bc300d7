"""Arrays that start on a cache line, which is what TensorFlow needs in order to read them without a copy."""

import ctypes
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE = 64


def aligned_empty(shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -_address(memory) % CACHE_LINE)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned_empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def is_aligned(array: np.ndarray) -> bool:
    """Whether an array that is not empty is one writable block from the start of a cache line."""
    return array.flags.carray and _address(array) % CACHE_LINE == 0


def _address(array: np.ndarray) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data))  # several times faster than `array.ctypes`
