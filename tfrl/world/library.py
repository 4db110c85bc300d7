"""Loading an MPI library that can talk to the launcher."""

import contextlib
import os
import re
import sys
from pathlib import Path
from typing import Any

from tfrl.core.errors import InputError
from tfrl.world.launchers import Launcher
from tfrl.world.machine import Place

_REMEDY = (
    "start it with `python -m mpi_launch` or this environment's own mpirun, "
    "or set MPI4PY_LIBMPI to the launcher's libmpi (with srun, also choose --mpi=pmi2 or --mpi=pmix)"
)


def load_mpi(launcher: Launcher | None) -> Any:
    """Returns `mpi4py.MPI`, initialised. A library that does not match the launcher would run N separate jobs."""
    if launcher is not None and "mpi4py.MPI" not in sys.modules:
        _prepare(launcher)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"no MPI library for this launcher could be loaded ({reason}): {_REMEDY}") from None
    if launcher is not None and (launcher.size or MPI.COMM_WORLD.size, launcher.rank) != (
        MPI.COMM_WORLD.size,
        MPI.COMM_WORLD.rank,
    ):
        raise InputError(
            f"{launcher.name} started {launcher.size or 'several'} ranks, but the {MPI.get_vendor()[0]} library "
            f"sees {MPI.COMM_WORLD.size}: {_REMEDY}"
        )
    return MPI


def _prepare(launcher: Launcher) -> None:
    if launcher.abi == "openmpi" and not {"MPI4PY_LIBMPI", "MPI4PY_MPIABI"} & os.environ.keys():
        # mpi4py would find the mpich wheel's library first, and that aborts under Open MPI's launcher.
        os.environ["MPI4PY_LIBMPI"] = _open_mpi_library()
    if launcher.local_size and launcher.local_size > len(Place.here().cores):
        os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")  # or waiting ranks slow working ones fourfold


def _open_mpi_library() -> str:
    """The library beside the launcher that started this process, or else wherever the system's loader finds it."""
    with contextlib.suppress(OSError):
        prefix = Path(f"/proc/{os.getppid()}/exe").resolve(strict=True).parent.parent
        for path in (prefix / "lib/libmpi.so.40", prefix / "lib64/libmpi.so.40"):
            if path.exists():
                return str(path)
    return "libmpi.so.40"


def remove_shared_memory_names() -> None:
    """Unlinks the files in /dev/shm that MPICH has mapped, which a killed job would leave behind.

    Call it once every rank has initialised MPI. The memory itself stays until the last rank ends.
    """
    with contextlib.suppress(OSError):
        for name in set(re.findall(r"/dev/shm/mpich_\S+$", Path("/proc/self/maps").read_text(), re.MULTILINE)):
            Path(name).unlink(missing_ok=True)
