"""Turning whatever would end the process from outside into a request to stop with a checkpoint."""

import atexit
import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
from types import FrameType
from typing import Any, Self

from tfrl.core.endings import OTHER_ENDINGS, REQUESTS, surviving_lost_output
from tfrl.core.printing import tolerate_any_locale

STOPPED_BY_SIGNAL = 75  # the exit status: EX_TEMPFAIL, "try again later"

_ECHO_SECONDS = 1.0  # one Ctrl-C may arrive twice, from the terminal and from the launcher
_PR_SET_PDEATHSIG = 1


class StopRequest:
    """Within the block, a signal only sets `signal_number`. A second Ctrl-C interrupts at once.

    Output that nobody can read is dropped, and a closed pipe counts as SIGPIPE. If the run `saves` nothing, only Ctrl-C
    is worth delaying: it leaves a whole model for the caller to save.
    """

    def __init__(self, *, speaks: bool = True, saves: bool = True) -> None:
        self.signal_number = 0
        self._speaks, self._saves = speaks, saves
        self._received_at = 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # Python allows handlers nowhere else
            numbers = stop_signals() if self._saves else (signal.SIGINT,)
            self._previous = {number: signal.signal(number, self._handle) for number in numbers}
        tolerate_any_locale()
        self._output = contextlib.ExitStack()
        if self._previous:  # the streams belong to all threads, so only the main one may swap them
            self._output.enter_context(surviving_lost_output(self._note_lost_output))
        return self

    def __exit__(self, *_: object) -> None:
        self._output.close()
        # After a request the process is on its way out, and an echo of the signal must not change its exit status.
        is_leaving = self.signal_number not in (0, signal.SIGINT, signal.SIGPIPE)
        for number, handler in self._previous.items():
            if number == signal.SIGINT or not is_leaving:
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if is_leaving:  # Python drops its handlers well before it ends, and SIGXCPU comes every second
            atexit.register(signal.signal, self.signal_number, signal.SIG_IGN)

    def _handle(self, number: int, _: FrameType | None) -> None:
        if not self.signal_number:
            self.signal_number, self._received_at = number, time.monotonic()
            again = "; Ctrl-C again quits at once" if number == signal.SIGINT else ""
            notice = f"\ntfrl: {signal.Signals(number).name}: stopping after this iteration{again}\n"
            if self._speaks:
                with contextlib.suppress(OSError):  # after SIGHUP there may be no terminal
                    os.write(2, notice.encode())  # print() is not safe inside a handler
        elif number == signal.SIGINT and time.monotonic() - self._received_at > _ECHO_SECONDS:
            raise KeyboardInterrupt

    def _note_lost_output(self, error: OSError) -> None:
        """A terminal that closes sends SIGHUP to the jobs that should end with it, so only a pipe asks for a stop."""
        is_meant_to_outlive = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        if isinstance(error, ConnectionError) and self._saves and not is_meant_to_outlive:
            self._handle(signal.SIGPIPE, None)


def stop_signals() -> tuple[signal.Signals, ...]:
    """The usual requests, and the other endings unless the program handles or, as under nohup, ignores them."""

    def is_unclaimed(handler: Any) -> bool:
        return handler == signal.SIG_DFL or isinstance(getattr(handler, "__self__", None), StopRequest)

    return (*REQUESTS, *(number for number in OTHER_ENDINGS if is_unclaimed(signal.getsignal(number))))


SIGNALS = stop_signals()
"""Those of a program that sets no handlers of its own."""


def stop_with_parent() -> None:
    """Asks Linux to stop the job, with a checkpoint, if the process that started it is killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGUSR1))
