"""A small process that ends its parent if that stops running Python altogether.

Compiled code that hangs while it holds the interpreter's lock silences the watchdog's thread too, and a single process
has no other rank to notice. This file is also that process's script, so it imports only the standard library.
"""

import contextlib
import os
import select
import signal
import struct
import sys
import time

TICK_SECONDS = 0.25
_REPORT = struct.Struct("d")  # the limit in seconds, or 0 for none


class Sentinel:
    """If no report comes for `grace` seconds past the limit, it sends `ask_where`, and then SIGKILL."""

    def __init__(self, ask_where: int, grace: float) -> None:
        import subprocess  # which the script itself does not need

        words = [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(int(ask_where)), str(grace)]
        # In a session of its own, it does not get the signals that a terminal means for the job.
        self._process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0, start_new_session=True
        )

    def report(self, limit: float) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # a scheduler may have signalled every process
            self._process.stdin.write(_REPORT.pack(limit))

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def _stand_guard(parent: int, ask_where: int, grace: float) -> None:
    limit = silence = 0.0
    while not limit or silence <= limit + grace:
        if os.getppid() != parent:
            return
        if not select.select([0], [], [], TICK_SECONDS)[0]:
            silence += 0 if _is_suspended(parent) else TICK_SECONDS
        elif report := os.read(0, _REPORT.size):
            (limit,), silence = _REPORT.unpack(report), 0.0
        else:
            return
    os.kill(parent, ask_where)
    time.sleep(1)
    with contextlib.suppress(OSError):
        os.write(2, f"tfrl: the run stalled at the line above for {limit:g} s (stall_timeout); killing it\n".encode())
    os.kill(parent, signal.SIGKILL)


def _is_suspended(process: int) -> bool:
    """Also true where there is no telling, since a job that was only paused must never be killed."""
    try:
        with open(f"/proc/{process}/stat", "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            return file.read().rpartition(b") ")[2][:1] in b"Tt"
    except OSError:
        return True


if __name__ == "__main__":
    _stand_guard(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
