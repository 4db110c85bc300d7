"""How numba compiles kernels, and how the machine code is kept on disk."""

import contextlib
import fcntl
import functools
import hashlib
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from tfrl.runtime.allocator import no_garbage_collection

Function = TypeVar("Function", bound=Callable[..., Any])

_SILENT_SECONDS = 5.0  # loading a kernel from the cache takes less

# Kernels allocate nothing, so they go without reference counts. NaN keeps its meaning, so that a diverged simulation
# gives a wrong picture rather than undefined behaviour.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "fastmath": {"contract", "arcp", "afn", "nsz", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Marks a function that only other compiled functions call.

    It is always inlined, so that loops around it can be vectorised. A kernel that stayed apart would also exist twice,
    optimised differently, and the process that compiled it would round otherwise than those that load the cache.
    """
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def expand(function: Function) -> Function:
    """Marks a function that only directs kernels.

    It is pasted into its caller, since numba would otherwise optimise those kernels again at every level of calls.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a function that Python calls. It is compiled at its first call, unless the disk cache holds it."""
    # numba checks a cached function against its own file only, so its neighbours' digest goes into its cache name.
    function.__qualname__ += f"_{_source_digest(Path(function.__code__.co_filename).parent)}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache folder is writable.
        return numba.njit(**_OPTIONS)(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if compiled.overloads:
            return compiled(*arguments)
        with _exclusive(Path(compiled.stats.cache_path) / "compile.lock"), no_garbage_collection():
            notice = threading.Timer(_SILENT_SECONDS, _announce_compiling)
            notice.start()
            try:
                return compiled(*arguments)
            finally:
                notice.cancel()

    return call


@functools.cache
def _announce_compiling() -> None:
    print("tfrl: compiling its kernels for this machine, once; that can take a minute", file=sys.stderr, flush=True)


@functools.cache
def _source_digest(folder: Path) -> str:
    sources = [Path(__file__), *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]


@contextlib.contextmanager
def _exclusive(lock: Path) -> Iterator[None]:
    """Lets one process compile while the other ranks sleep and then load its work. Without locks, each compiles."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            fcntl.flock(stack.enter_context(lock.open("a")), fcntl.LOCK_EX)
        yield
