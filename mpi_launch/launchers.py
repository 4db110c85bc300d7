"""Finding a launcher, and writing its command line."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfrl.core.errors import InputError

_SIGNATURES = {"mpich": r"HYDRA|Intel\(R\) MPI", "openmpi": r"Open MPI|OpenRTE", "srun": r"(?i)slurm"}
_USUAL_NAMES = {"mpich": ("mpirun.mpich", "mpiexec.hydra"), "openmpi": ("mpirun.openmpi",), "srun": ("srun",)}
# Open MPI hands other hosts only the variables that it is told to.
_FORWARDED = re.compile(
    r"PATH|PYTHONPATH|LD_LIBRARY_PATH|CUDA_VISIBLE_DEVICES|(TFRL|TF|MPI4PY|MUJOCO|NUMBA|WANDB|MLFLOW)_\w+"
)


@dataclass(frozen=True)
class Placement:
    ranks: int
    hosts: Sequence[str] = ()  # "name" or "name:ranks"
    hostfile: Path | None = None


@dataclass(frozen=True)
class Launcher:
    kind: str  # "mpich", "openmpi" or "srun"
    path: str

    def command(self, placement: Placement, extra: Sequence[str], program: Sequence[str]) -> list[str]:
        """Ranks are not pinned to cores, since tfrl shares each machine's cores out among their threads."""
        flags = {"mpich": _mpich_flags, "openmpi": _open_mpi_flags, "srun": _srun_flags}[self.kind](placement)
        return [self.path, *flags, *extra, *program]


def find_launcher(choice: str) -> Launcher:
    """`choice` is a program, a kind, or "auto": srun within an allocation, then this environment's, then the PATH's."""
    if choice not in ("auto", *_SIGNATURES):
        path = shutil.which(choice)
        kind = path and _kind_of(path)
        if not path or not kind:
            raise InputError(f"launcher {choice} is not MPICH's or Open MPI's mpirun, nor srun")
        return Launcher(kind, path)
    names = ["srun"] if choice == "auto" and "SLURM_JOB_ID" in os.environ else []
    names += [str(Path(sys.executable).with_name("mpirun")), "mpirun", "mpiexec", *_USUAL_NAMES.get(choice, ())]
    for path in filter(None, map(shutil.which, names)):
        kind = _kind_of(path)
        if kind and choice in ("auto", kind):
            return Launcher(kind, path)
    wanted = "mpirun" if choice == "auto" else f"{choice} launcher"
    raise InputError(f"found no {wanted}; load your cluster's MPI, or `pip install mpich`")


def _kind_of(path: str) -> str | None:
    try:
        answer = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return next((kind for kind, sign in _SIGNATURES.items() if re.search(sign, answer.stdout + answer.stderr)), None)


def _with_slots(placement: Placement) -> str:
    """The hosts, with an even share of the ranks for each that names no number."""
    even = -(-placement.ranks // len(placement.hosts))
    return ",".join(host if ":" in host else f"{host}:{even}" for host in placement.hosts)


def _mpich_flags(placement: Placement) -> list[str]:
    flags = ["-np", str(placement.ranks), "-bind-to", "none"]
    flags += ["-hosts", _with_slots(placement)] if placement.hosts else []
    return flags + (["-f", str(placement.hostfile)] if placement.hostfile else [])


def _open_mpi_flags(placement: Placement) -> list[str]:
    flags = ["-np", str(placement.ranks), "--bind-to", "none", "--oversubscribe"]
    flags += ["--mca", "orte_execute_quiet", "1"]  # or a clean stop with status 75 gets a report of a crash
    flags += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    flags += ["--host", _with_slots(placement)] if placement.hosts else []
    flags += ["--hostfile", str(placement.hostfile)] if placement.hostfile else []
    return flags + [word for name in sorted(os.environ) if _FORWARDED.fullmatch(name) for word in ("-x", name)]


def _srun_flags(placement: Placement) -> list[str]:
    flags = [f"--ntasks={placement.ranks}", "--kill-on-bad-exit=1"]
    if "SLURM_STEP_ID" in os.environ:  # this step, such as the shell of srun --pty, would keep the CPUs from a new one
        flags.append("--overlap")
    if "SLURM_CPUS_PER_TASK" in os.environ:  # some versions of srun do not inherit it from sbatch
        flags.append(f"--cpus-per-task={os.environ['SLURM_CPUS_PER_TASK']}")
    if "SLURM_MPI_TYPE" not in os.environ and _uses_mpich_wheel():  # a cluster's own MPI suits the cluster's default
        flags.append("--mpi=pmi2")
    flags += [f"--nodelist={','.join(host.partition(':')[0] for host in placement.hosts)}"] if placement.hosts else []
    return flags + ([f"--nodefile={placement.hostfile}"] if placement.hostfile else [])


def _uses_mpich_wheel() -> bool:
    if {"MPI4PY_LIBMPI", "MPI4PY_MPIABI"} & os.environ.keys():
        return False
    return any(importlib.metadata.distributions(name="mpich"))
