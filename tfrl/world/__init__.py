"""Ranks and collectives. This is the only package that imports mpi4py, and it does so only under a launcher."""

import functools
import logging
import os
import sys

from tfrl.world.interface import PeerFailed, Roles, SoloWorld, World, share
from tfrl.world.launchers import detect_launcher

__all__ = ["PeerFailed", "Roles", "SoloWorld", "World", "connect", "launched_rank", "share"]


@functools.cache
def connect() -> World:
    """The world that this process was started in: all the launcher's ranks, or itself alone."""
    launcher = detect_launcher(os.environ)
    if launcher is None and "mpi4py.MPI" not in sys.modules:
        return SoloWorld()
    from tfrl.world.mpi import join

    world = join(launcher)
    if world.rank != 0:  # every rank would repeat the same notices
        logging.getLogger("tfrl").setLevel(logging.ERROR)
    return world


def launched_rank() -> int:
    """The rank that the launcher gave this process, which is known even when MPI cannot start."""
    launcher = detect_launcher(os.environ)
    return launcher.rank if launcher else 0
