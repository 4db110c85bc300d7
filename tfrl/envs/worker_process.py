"""The other end of `WorkerBatch`: one batch that answers requests until its parent hangs up."""

import contextlib
import ctypes
import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

from tfrl.core.endings import surviving_lost_output
from tfrl.core.errors import InputError
from tfrl.envs.batch import EnvBatch, model_bytes

_PR_SET_PDEATHSIG = 1


def serve(descriptor: int, parent: int, is_from_main_thread: int) -> None:
    """Each reply is (result, failure, notices). The pipe leads to the parent alone, so pickle is safe on it."""
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_exit_when_orphaned, args=(parent,), daemon=True).start()
    # Compiled code can hang that thread too. Linux's own remedy goes by the thread that started this process.
    if sys.platform == "linux" and is_from_main_thread:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    notices, server = _Notices(), _Server()
    log = logging.getLogger("tfrl")
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    log.propagate = False
    with Connection(descriptor) as connection, surviving_lost_output(), contextlib.suppress(EOFError, ConnectionError):
        while True:
            method, arguments = connection.recv()
            result, failure = None, None
            try:
                result = server.answer(method, arguments)
            except Exception as error:
                bad_input = isinstance(error, InputError) and method in ("build", "picture")
                failure = (bad_input, str(error) if bad_input else _one_line(error), traceback.format_exc())
            connection.send((result, failure, notices.take()))
    if server.batch:
        server.batch.close()


class _Server:
    batch: EnvBatch | None = None

    def answer(self, method: str, arguments: tuple) -> Any:
        if self.batch is None:
            recipe, indices = arguments
            self.batch = batch = pickle.loads(recipe)(indices)
            return batch.observation_space, batch.action_space, batch.description, batch.files, model_bytes(batch)
        result = getattr(self.batch, method)(*arguments)
        return (result, self.batch.exact) if method == "load_state" else result


class _Notices(logging.Handler):
    """Keeps log messages for the parent, which knows where they should go."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._kept.append((record.levelno, record.getMessage()))

    def take(self) -> list[tuple[int, str]]:
        kept, self._kept = self._kept, []
        return kept


def _one_line(error: Exception) -> str:
    origin = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {' '.join(str(error).split())} ({origin.filename}, line {origin.lineno})"


def _exit_when_orphaned(parent: int) -> None:
    """An environment that is stuck in a step would never notice the closed pipe."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
