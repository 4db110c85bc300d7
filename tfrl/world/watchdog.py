"""Waiting for other ranks, and ending a job in which one has stalled."""

import contextlib
import faulthandler
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from tfrl.core.endings import WHERE_ARE_YOU, Stall, heartbeat
from tfrl.world.sentinel import TICK_SECONDS, Sentinel

_GRACE_SECONDS = 5.0  # for a stalled rank to name itself and unwind, before the job is ended by force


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
    """A thread that raises `Stall` in a rank that makes no progress, and aborts the job if that does not help.

    Progress is a completed collective or, for a process that is alone (`rank` None), a heartbeat. The thread counts
    its own ticks instead of reading a clock, so a job that a scheduler suspends as a whole has not stalled.
    """

    def __init__(self, rank: int | None, abort: Callable[[int], None]) -> None:
        self._is_alone, self._name = rank is None, "the run" if rank is None else f"rank {rank}"
        self._abort = abort
        self._limit = self._idle_seconds = 0.0
        self._is_waiting = self._is_running = self._can_interrupt = False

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
        """Of nested blocks, the innermost sets the limit."""
        outer, self._idle_seconds, self._limit = self._limit, 0.0, limit
        try:
            with self._started() if limit and not self._is_running else contextlib.nullcontext():
                yield
        finally:
            self._idle_seconds, self._limit = 0.0, outer

    @contextlib.contextmanager
    def _started(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            self._can_interrupt = threading.current_thread() is threading.main_thread()
            sentinel = None
            if self._can_interrupt:  # Python allows handlers nowhere else
                previous = signal.signal(WHERE_ARE_YOU, self._interrupt)
                stack.callback(signal.signal, WHERE_ARE_YOU, signal.SIG_DFL if previous is None else previous)
                faulthandler.register(WHERE_ARE_YOU, 2, chain=True)
                stack.callback(faulthandler.unregister, WHERE_ARE_YOU)
                if self._is_alone:
                    sentinel = stack.enter_context(contextlib.closing(Sentinel(WHERE_ARE_YOU, _GRACE_SECONDS)))
                    sentinel.report(self._limit)
            finished = threading.Event()
            thread = threading.Thread(target=self._watch, args=(finished, sentinel), name="tfrl-watchdog", daemon=True)
            thread.start()
            self._is_running = True
            try:
                yield
            finally:
                self._is_running = False
                finished.set()
                thread.join()

    def _watch(self, finished: threading.Event, sentinel: Sentinel | None) -> None:
        beats = heartbeat.count
        while not finished.wait(TICK_SECONDS):
            limit = self._limit
            if sentinel:
                sentinel.report(limit)
            if not limit or (self._is_alone and beats != heartbeat.count):
                beats, self._idle_seconds = heartbeat.count, 0.0
                continue
            self._idle_seconds += TICK_SECONDS
            overdue = self._idle_seconds - limit
            if overdue > _GRACE_SECONDS * (1 + self._is_waiting):
                fault = "got no answer from a stalled rank" if self._is_waiting else "stalled at the line above"
                with contextlib.suppress(OSError):
                    print(f"tfrl: {self._name} {fault} for {limit:g} s (stall_timeout); ending it", file=sys.stderr)
                self._abort(1)
            elif 0 < overdue <= TICK_SECONDS and not self._is_waiting:
                self._ask_where()

    def _ask_where(self) -> None:
        if self._can_interrupt:
            signal.pthread_kill(threading.main_thread().ident or 0, WHERE_ARE_YOU)
        else:
            faulthandler.dump_traceback(2)

    def _interrupt(self, _: int, frame: FrameType | None) -> None:
        if frame and self._idle_seconds > self._limit > 0 and not self._is_waiting:
            where = f"in {frame.f_code.co_name} ({frame.f_code.co_filename}, line {frame.f_lineno})"
            raise Stall(self._name, self._limit, where)
