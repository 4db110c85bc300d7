"""What every process of a job must know about being stopped: by a signal, by a lost reader, or for a stall."""

import contextlib
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any

from tfrl.core.errors import RunError

REQUESTS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
"""The signals by which people and schedulers ask a job to stop."""

OTHER_ENDINGS = tuple(
    signal.Signals[name]
    for name in ("SIGHUP", "SIGQUIT", "SIGUSR2", "SIGXCPU", "SIGALRM", "SIGPWR")
    if hasattr(signal, name)
)
"""The others that end a sound process, unless it has been told what to do with them."""

WHERE_ARE_YOU = signal.SIGVTALRM
"""Makes a watched process print its stack. Hardly any other program has a use for this signal."""


class Stall(RunError):
    """Raised in the code that has made no progress for `seconds`."""

    def __init__(self, who: str, seconds: float, where: str) -> None:
        super().__init__(f"{who} stalled for {seconds:g} s (stall_timeout) {where}")
        self.seconds = seconds


class _Heartbeat:
    """Counts signs of life, such as environment steps, so that a process that is only slow is not taken for stalled."""

    count = 0

    def beat(self) -> None:
        self.count += 1


heartbeat = _Heartbeat()


@contextlib.contextmanager
def surviving_lost_output(on_loss: Callable[[OSError], None] = lambda _: None) -> Iterator[None]:
    """Within it, a closed pipe, a closed terminal or a full log cannot make anyone's `print` fail."""
    with contextlib.ExitStack() as stack:
        if isinstance(sys.stdout, io.TextIOWrapper):
            stack.enter_context(contextlib.redirect_stdout(_Outlet(sys.stdout, on_loss)))
        if isinstance(sys.stderr, io.TextIOWrapper):
            stack.enter_context(contextlib.redirect_stderr(_Outlet(sys.stderr, on_loss)))
        yield


class _Outlet:
    """A stream that leads to the null device from its first failure on."""

    def __init__(self, stream: io.TextIOWrapper, on_loss: Callable[[OSError], None]) -> None:
        self._stream, self._on_loss = stream, on_loss

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, method: Callable[..., Any], *arguments: str) -> None:
        try:
            method(*arguments)
        except BlockingIOError:  # the reader is only behind
            pass
        except OSError as error:
            null = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null, self._stream.fileno())  # or the flush at exit would fail, and change the exit status
            os.close(null)
            self._on_loss(error)
