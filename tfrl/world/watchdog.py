"""Waiting for other ranks, and ending a job in which one has stalled."""

import contextlib
import faulthandler
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

_TICK_SECONDS = 0.25
_GRACE_SECONDS = 5.0  # waiting ranks hold back this long, so that the stalled one can name itself


def poll(attempt: Callable[[], Any], patience: float | None = None) -> Any:
    """The first true result of `attempt`, or a false one after `patience` seconds. It sleeps where MPI would spin."""
    start = time.monotonic()
    while not (result := attempt()):
        waited = time.monotonic() - start
        if patience is not None and waited >= patience:
            break
        if waited < 1e-3:
            os.sched_yield()
        else:
            time.sleep(min(waited / 50, 5e-3))
    return result


class Watchdog:
    """A thread that aborts the job when this rank has completed no collective for too long.

    It counts its own ticks instead of reading a clock, so a job that a scheduler suspends as a whole has not stalled.
    """

    def __init__(self, rank: int, abort: Callable[[int], None]) -> None:
        self._rank = rank
        self._abort = abort
        self._idle_seconds = 0.0
        self._is_waiting = False

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Marks a collective, in which a delay is some other rank's fault."""
        self._is_waiting, self._idle_seconds = True, 0.0
        try:
            yield
        finally:
            self._idle_seconds, self._is_waiting = 0.0, False

    @contextlib.contextmanager
    def running(self, limit: float) -> Iterator[None]:
        finished = threading.Event()
        self._idle_seconds = 0.0
        if limit > 0:
            threading.Thread(target=self._watch, args=(limit, finished), name="tfrl-watchdog", daemon=True).start()
        try:
            yield
        finally:
            finished.set()

    def _watch(self, limit: float, finished: threading.Event) -> None:
        while not finished.wait(_TICK_SECONDS):
            self._idle_seconds += _TICK_SECONDS
            if self._idle_seconds > limit + _GRACE_SECONDS * self._is_waiting:
                if self._is_waiting:
                    cause = f"rank {self._rank} got no answer from a stalled rank"
                else:
                    faulthandler.dump_traceback(2)
                    cause = f"rank {self._rank} stalled at the line above"
                print(f"tfrl: {cause} for {limit:g} s (stall_timeout); ending the job", file=sys.stderr)
                self._abort(1)
