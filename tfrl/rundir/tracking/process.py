"""Training's side of a tracker: starting the follower, starting it again, and waiting for it at the end."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import tfrl
from tfrl.core.endings import heartbeat

LOG_FILE = "tracking.log"
GRACE_SECONDS = 60.0  # for what is left to send when training ends; well within Slurm's notice
_FIRST_PAUSE, _LONGEST_PAUSE = 10.0, 600.0


class Tracker:
    """No method raises or, but for `close`, waits."""

    def __init__(self, name: str, logdir: Path) -> None:
        self._name, self._logdir = name, logdir
        self._process: subprocess.Popen[bytes] | None = None
        self._pause, self._start_at = _FIRST_PAUSE, 0.0
        self._start()

    def check(self) -> None:
        """Reports a follower that has failed, and later starts another, which catches up."""
        if self._process is None and time.monotonic() >= self._start_at:
            self._start()
        elif self._process is not None and self._process.poll() is not None:
            self._end()
            self._put_off(self._last_words())

    def close(self) -> None:
        if self._process is None:
            self._start()
        if (process := self._process) is None:
            return
        assert process.stdin
        deadline = time.monotonic() + GRACE_SECONDS
        try:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(b"\n")  # closing would not do, if the user's code has forked since
            while process.poll() is None and time.monotonic() < deadline:
                heartbeat.beat()
                time.sleep(0.05)
            status = process.returncode
        finally:
            self._end()
        if status != 0:
            cause = f"it took over {GRACE_SECONDS:g} s" if status is None else self._last_words()
            self._warn(f"lacks some of this run ({cause}); the same command on this logdir sends the rest")

    def _start(self) -> None:
        # With -P, nothing in the working directory is imported in place of a client.
        words = [sys.executable, "-P", "-m", "tfrl.rundir.tracking.follower", self._name, str(self._logdir.absolute())]
        folders = filter(None, [os.environ.get("PYTHONPATH"), str(Path(tfrl.__file__).parent.parent)])
        try:
            with (self._logdir / LOG_FILE).open("ab") as output:
                self._process = subprocess.Popen(
                    [*words, str(os.getpid()), str(GRACE_SECONDS)],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    bufsize=0,
                    start_new_session=True,
                )
        except OSError as error:
            self._put_off(str(error))

    def _end(self) -> None:
        """Also ends what the client has started."""
        process, self._process = self._process, None
        assert process
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):  # as on a file system that hangs
            process.communicate(timeout=1)

    def _put_off(self, cause: str) -> None:
        if self._pause == _FIRST_PAUSE:
            self._warn(f"failed ({cause}); training goes on, and it will be tried again")
        self._start_at, self._pause = time.monotonic() + self._pause, min(2 * self._pause, _LONGEST_PAUSE)

    def _last_words(self) -> str:
        try:
            return (self._logdir / LOG_FILE).read_text(errors="replace").strip().rpartition("\n")[2][:300]
        except OSError as error:
            return str(error)

    def _warn(self, message: str) -> None:
        logging.getLogger("tfrl").warning(f"{self._name} {message}. See {self._logdir / LOG_FILE}")
