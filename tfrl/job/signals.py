"""Turning SIGINT, SIGTERM and SIGUSR1 into a request to stop at the next checkpoint."""

import os
import signal
import threading
import time
from types import FrameType
from typing import Any, Self

STOPPED_BY_SIGNAL = 75  # the exit status: EX_TEMPFAIL, "try again later"

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
_ECHO_SECONDS = 1.0  # one Ctrl-C may arrive twice, from the terminal and from the launcher


class StopRequest:
    """Within the block, a signal only sets `signal_number`. A second Ctrl-C interrupts at once.

    If the run `saves` nothing, only Ctrl-C is worth delaying: it leaves a whole model for the caller to save.
    """

    def __init__(self, *, speaks: bool = True, saves: bool = True) -> None:
        self.signal_number = 0
        self._speaks, self._saves = speaks, saves
        self._received_at = 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # Python allows handlers nowhere else
            numbers = SIGNALS if self._saves else [signal.SIGINT]
            self._previous = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        # After a request the process is on its way out, and an echo of the signal must not change its exit status.
        for number, handler in self._previous.items():
            if number == signal.SIGINT or self.signal_number in (0, signal.SIGINT):
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, number: int, _: FrameType | None) -> None:
        if not self.signal_number:
            self.signal_number, self._received_at = number, time.monotonic()
            if self._speaks:  # print() is not safe inside a handler
                again = "; Ctrl-C again quits at once" if number == signal.SIGINT else ""
                os.write(2, f"\ntfrl: {signal.Signals(number).name}: stopping after this iteration{again}\n".encode())
        elif number == signal.SIGINT and time.monotonic() - self._received_at > _ECHO_SECONDS:
            raise KeyboardInterrupt
