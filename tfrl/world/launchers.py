"""Which launcher started this process, as told by the variables that it set."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Launcher:
    name: str
    rank: int
    size: int | None  # None if it does not say
    local_size: int | None = None
    abi: str | None = None  # the family of MPI libraries that can talk to it, in mpi4py's words


def detect_launcher(variables: Mapping[str, str]) -> Launcher | None:
    """None for a plain process, which includes a Slurm batch script's own and a Slurm step of one task."""

    def number(name: str) -> int | None:
        return int(variables[name]) if variables.get(name, "").isdigit() else None

    if size := number("OMPI_COMM_WORLD_SIZE"):
        rank, local_size = number("OMPI_COMM_WORLD_RANK") or 0, number("OMPI_COMM_WORLD_LOCAL_SIZE")
        return Launcher("Open MPI's mpirun", rank, size, local_size, abi="openmpi")
    if size := number("PMI_SIZE"):
        if "MPI_LOCALNRANKS" in variables:
            return Launcher("MPICH's mpirun", number("PMI_RANK") or 0, size, number("MPI_LOCALNRANKS"), abi="mpich")
        return Launcher("srun" if "SLURM_STEP_ID" in variables else "a PMI launcher", number("PMI_RANK") or 0, size)
    if size := number("SLURM_STEP_NUM_TASKS"):
        return Launcher("srun", number("SLURM_PROCID") or 0, size) if size > 1 else None
    for name in ("PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "MV2_COMM_WORLD_RANK"):
        if name in variables:
            return Launcher("an MPI launcher", number(name) or 0, None)
    return None
