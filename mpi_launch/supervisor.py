"""Running a launcher: passing signals on safely, and starting it again when it fails."""

import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from types import FrameType

from tfrl.job.signals import SIGNALS, STOPPED_BY_SIGNAL, stop_with_parent

_FINAL = (0, 2, STOPPED_BY_SIGNAL)  # done, bad input, and stopped on purpose: another try would not help
_PAUSE_SECONDS = 2.0


class Supervisor:
    """Turns every request to stop into SIGUSR1, the one signal that all launchers forward without killing the ranks."""

    def __init__(self, command: Sequence[str]) -> None:
        self.signal_number = 0
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, restarts: int) -> int:
        """Returns the job's exit status."""
        for number in SIGNALS:
            signal.signal(number, self._handle)
        status = self._run_once()
        for attempt in range(1, restarts + 1):
            if status in _FINAL or self.signal_number:
                break
            print(f"mpi_launch: exit status {status}; restart {attempt} of {restarts}", file=sys.stderr, flush=True)
            time.sleep(_PAUSE_SECONDS)  # lets the last ranks die, and with them their hold on the run directory
            status = STOPPED_BY_SIGNAL if self.signal_number else self._run_once()
        # Ranks may also die of a request to stop: in their first second, before they can catch it, or when srun clears
        # away the rest after the first has exited. MPICH reports such a signal as it is, and others add 128.
        was_stopped = self.signal_number and (status == signal.SIGUSR1 or status > 128)
        return STOPPED_BY_SIGNAL if was_stopped else status

    def _run_once(self) -> int:
        # In a session of its own, the launcher does not get the terminal's Ctrl-C.
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.DEVNULL, start_new_session=True, preexec_fn=stop_with_parent
        )
        status = self._process.wait()
        return 128 - status if status < 0 else status

    def _handle(self, number: int, _: FrameType | None) -> None:
        is_insistent = number == self.signal_number == signal.SIGINT
        self.signal_number = number
        if self._process is not None:
            self._process.send_signal(signal.SIGKILL if is_insistent else signal.SIGUSR1)
