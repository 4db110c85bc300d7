"""Which launcher started this process, as told by the variables that it set."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Launcher:
    name: str
    rank: int
    size: int | None  # None if it does not say
    local_size: int | None = None
    abi: str | None = None  # the family of MPI libraries that can talk to it, in mpi4py's words


def detect_launcher(variables: Mapping[str, str]) -> Launcher | None:
    """None for a plain process, which under Slurm includes a batch script, a step of one task and a typed command."""

    def number(name: str) -> int | None:
        return int(variables[name]) if variables.get(name, "").isdigit() else None

    if size := number("OMPI_COMM_WORLD_SIZE"):
        rank, local_size = number("OMPI_COMM_WORLD_RANK") or 0, number("OMPI_COMM_WORLD_LOCAL_SIZE")
        return Launcher("Open MPI's mpirun", rank, size, local_size, abi="openmpi")
    if (size := number("PMI_SIZE")) and "MPI_LOCALNRANKS" in variables:
        return Launcher("MPICH's mpirun", number("PMI_RANK") or 0, size, number("MPI_LOCALNRANKS"), abi="mpich")
    if _is_typed_in_a_step(variables):
        return None
    if size := number("PMI_SIZE"):
        return Launcher("srun" if "SLURM_STEP_ID" in variables else "a PMI launcher", number("PMI_RANK") or 0, size)
    if size := number("SLURM_STEP_NUM_TASKS"):
        return Launcher("srun", number("SLURM_PROCID") or 0, size) if size > 1 else None
    for name in ("PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "MV2_COMM_WORLD_RANK"):
        if name in variables:
            return Launcher("an MPI launcher", number(name) or 0, None)
    return None


def _is_typed_in_a_step(variables: Mapping[str, str]) -> bool:
    """Whether this process descends from the shell of `srun --pty bash`, whose variables describe the shell's step.

    The tasks of a step or job started from that shell inherit SLURM_PTY_PORT too, but they are not on its terminal.
    And a task with MPI's variables and a script to run is one of several ranks, even on a terminal.
    """
    task = variables.get("SLURM_TASK_PID", "")
    if "SLURM_PTY_PORT" not in variables or task == str(os.getpid()):
        return False
    try:
        process = Path("/proc", str(int(task)))
        is_on_terminal = (process / "fd/0").readlink().is_relative_to("/dev/pts")
        _, *arguments = (process / "cmdline").read_bytes().rstrip(b"\0").split(b"\0")
    except (OSError, ValueError):
        return True
    has_script = any(not argument.startswith(b"-") for argument in arguments)
    return is_on_terminal and not (has_script and {"PMI_SIZE", "PMIX_RANK"} & variables.keys())
