"""Copies of a MuJoCo model that share the memory of its meshes and textures until one of them writes there."""

import contextlib
import ctypes
import functools
import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

_SMALLEST_SHARED = 16 * mmap.PAGESIZE  # bytes of an array
_MAP_FIXED = 0x10

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
_libc.mmap.restype = ctypes.c_void_p


@functools.cache
def mujoco_library() -> ctypes.CDLL:
    """The one that Python's bindings have loaded."""
    import mujoco

    return ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("libmujoco.*"))))


def copies_sharing_assets(physics: Any, count: int) -> list[Any]:
    """Each has a model of its own. The pages of its large arrays are a copy-on-write view of one file in memory."""
    model = physics.model.ptr
    arrays = {name: getattr(model, name) for name in dir(model)} if count else {}
    large = [name for name, each in arrays.items() if isinstance(each, np.ndarray) and each.nbytes >= _SMALLEST_SHARED]
    copies: list[Any] = []
    with os.fdopen(os.memfd_create("model"), "w+b", buffering=0) as file:
        for _ in range(count):
            with _models_on_page_boundaries():
                copies.append(physics.copy(share_model=False))
            offset = 0
            for pages in (_whole_pages(getattr(copies[-1].model.ptr, name)) for name in large):
                if len(copies) == 1:
                    file.write(pages.data)
                _map_over(pages, file.fileno(), offset)
                offset += len(pages)
    return copies


@contextlib.contextmanager
def _models_on_page_boundaries() -> Iterator[None]:
    """So that the pages of all copies hold the same bytes."""
    allocator = ctypes.c_void_p.in_dll(mujoco_library(), "mju_user_malloc")
    before, allocator.value = allocator.value, ctypes.cast(_libc.valloc, ctypes.c_void_p).value
    try:
        yield
    finally:
        allocator.value = before


def _whole_pages(array: np.ndarray) -> np.ndarray:
    content = array.reshape(-1).view(np.uint8)[-array.ctypes.data % mmap.PAGESIZE :]
    return content[: len(content) // mmap.PAGESIZE * mmap.PAGESIZE]


def _map_over(pages: np.ndarray, descriptor: int, offset: int) -> None:
    access, kind = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED
    if _libc.mmap(pages.ctypes.data, len(pages), access, kind, descriptor, offset) != pages.ctypes.data:
        raise OSError(ctypes.get_errno(), "cannot share a model's memory")
