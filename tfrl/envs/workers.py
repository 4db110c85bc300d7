"""A batch whose environments live in other processes.

Workers are fresh interpreters. Forking is unsafe under MPI and TensorFlow, and `multiprocessing`'s spawn would run the
user's script again in each.
"""

import contextlib
import logging
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np

from tfrl.core.data import State, Step
from tfrl.core.endings import OTHER_ENDINGS, REQUESTS, WHERE_ARE_YOU, Stall
from tfrl.core.errors import InputError, RunError
from tfrl.envs.batch import EnvBatch

_LAUNCHER_VARIABLES = ("PMI_", "PMIX_", "OMPI_", "HYDRA_", "MPI_LOCAL")
_PATIENCE = 5  # seconds for a worker to close its environments
_SECONDS_TO_PRINT = 1  # for a stalled one to say where it is

# Signals are ignored before the slow imports: a scheduler sends them to every process, and the rank needs its workers
# in order to write a checkpoint.
_BOOTSTRAP = f"""
import faulthandler, signal, sys
for number in {[int(number) for number in REQUESTS + OTHER_ENDINGS]}:
    signal.signal(number, signal.SIG_IGN)
faulthandler.register({int(WHERE_ARE_YOU)}, 2)
sys.path[:] = sys.argv[4:]
from tfrl.envs.worker_process import serve
serve(*map(int, sys.argv[1:4]))
"""


class WorkerBatch:
    """An `EnvBatch` that deals consecutive environments to each worker, which calls `build` with their indices."""

    def __init__(self, build: Callable[[list[int]], EnvBatch], indices: Sequence[int], workers: int) -> None:
        try:
            recipe = cloudpickle.dumps(build)
        except Exception as error:
            raise InputError(f"the env cannot be sent to workers ({error}); set env_workers to 0") from None
        self.num_envs, self.exact = len(indices), True
        groups = np.array_split(np.arange(self.num_envs), min(workers, self.num_envs))
        self._rows = [slice(int(group[0]), int(group[-1]) + 1) for group in groups]
        self._logged: set[str] = set()
        self._workers = [_Worker(list(indices[rows]), self._log_once) for rows in self._rows]
        built = self._call_all("build", [(recipe, worker.indices) for worker in self._workers])
        self.observation_space, self.action_space, description, self.files, self.model_bytes = built[0]
        self.description = f"{description}, {len(self._workers)} workers"

    def reset(self) -> np.ndarray:
        return np.concatenate(self._call_all("reset"))

    def step(self, actions: np.ndarray) -> Step:
        return Step.join(self._call_all("step", [(actions[rows],) for rows in self._rows]))

    def picture(self, index: int, size: int) -> np.ndarray:
        place = next(place for place, rows in enumerate(self._rows) if index < rows.stop)
        self._workers[place].send("picture", (index - self._rows[place].start, size))
        return self._workers[place].receive()

    def state(self) -> list[State | None]:
        return [state for states in self._call_all("state") for state in states]

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        results = self._call_all("load_state", [(states[rows],) for rows in self._rows])
        self.exact = all(exact for _, exact in results)
        return np.concatenate([observations for observations, _ in results])

    def close(self) -> None:
        for worker in self._workers:
            worker.hang_up()
        for worker in self._workers:
            worker.finish()

    def _call_all(self, method: str, arguments: Sequence[tuple] | None = None) -> list[Any]:
        try:
            for place, worker in enumerate(self._workers):
                worker.send(method, arguments[place] if arguments else ())
            return [worker.receive() for worker in self._workers]
        except BaseException as error:
            for worker in self._workers if isinstance(error, Stall) else []:
                worker.kill()  # several may be stuck, and the watchdog will not wait for each in turn
            self.close()  # unread replies would otherwise answer later calls
            raise

    def _log_once(self, level: int, message: str) -> None:
        if message not in self._logged:
            self._logged.add(message)
            logging.getLogger("tfrl").log(level, "%s", message)


class _Worker:
    def __init__(self, indices: list[int], log: Callable[[int, str], None]) -> None:
        self.indices, self._log = indices, log
        self._name = f"the worker of env{'s' * (len(indices) > 1)} {', '.join(map(str, indices))}"
        self._connection, theirs = multiprocessing.connection.Pipe()
        # Without the launcher's variables, even an environment that imports mpi4py cannot join the job.
        variables = {name: value for name, value in os.environ.items() if not name.startswith(_LAUNCHER_VARIABLES)}
        is_main_thread = threading.current_thread() is threading.main_thread()
        arguments = (theirs.fileno(), os.getpid(), int(is_main_thread), *sys.path)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=variables | {"MPI4PY_RC_INITIALIZE": "false"},
            )

    def send(self, method: str, arguments: tuple) -> None:
        if self._connection.closed:
            raise RunError(f"{self._name} has been closed")
        with contextlib.suppress(ConnectionError):  # `receive` will tell how it died
            self._connection.send((method, arguments))

    def receive(self) -> Any:
        try:
            # A process that the environment forked can hold the pipe open after the worker's death.
            while not self._connection.poll(1):
                if self._process.poll() is not None:
                    raise EOFError
            result, failure, notices = self._connection.recv()
        except Stall as stall:
            self._process.send_signal(WHERE_ARE_YOU)
            time.sleep(_SECONDS_TO_PRINT)
            raise Stall(self._name, stall.seconds, "at the line above") from None
        except (EOFError, OSError):
            status = self.finish()
            cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
            raise RunError(f"{self._name} died ({cause})") from None
        for level, message in notices:
            self._log(level, message)
        if failure is None:
            return result
        bad_input, message, trace = failure
        error = InputError(message) if bad_input else RunError(f"{self._name} failed: {message}")
        error.add_note(trace)
        raise error

    def hang_up(self) -> None:
        self._connection.close()

    def kill(self) -> None:
        self._process.kill()

    def finish(self) -> int:
        """Waits for the process to end, killing it if need be, and returns its exit status."""
        try:
            return self._process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()
