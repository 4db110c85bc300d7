"""Keeping Python's garbage collector and the C allocator out of the way."""

import contextlib
import ctypes
import gc
from collections.abc import Iterator

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these options


def keep_freed_memory() -> None:
    """glibc would return each large tensor to the system, and fault its pages in again for the next minibatch."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        set_option(_TRIM_THRESHOLD, 256 << 20)


@contextlib.contextmanager
def no_garbage_collection() -> Iterator[None]:
    """For imports and compilers, whose millions of new objects set off one fruitless collection after another."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
