"""Starts tfrl under MPICH, Open MPI or Slurm with the flags that each needs: `python -m mpi_launch -n 8 -- ...`."""
