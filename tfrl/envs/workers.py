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
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np

from tfrl.core.data import State, Step
from tfrl.core.errors import InputError, RunError
from tfrl.envs.batch import EnvBatch

_LAUNCHER_VARIABLES = ("PMI_", "PMIX_", "OMPI_", "HYDRA_", "MPI_LOCAL")
_PATIENCE = 5  # seconds for a worker to close its environments

# Signals are ignored before the slow imports: a scheduler sends them to every process, and the rank needs its workers
# in order to write a checkpoint.
_BOOTSTRAP = """
import signal, sys
for number in signal.SIGINT, signal.SIGTERM, signal.SIGUSR1:
    signal.signal(number, signal.SIG_IGN)
sys.path[:] = sys.argv[2:]
from tfrl.envs.worker_process import serve
serve(int(sys.argv[1]))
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
        self.observation_space, self.action_space, description, self.files = built[0]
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
        except BaseException:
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
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, str(theirs.fileno()), *map(str, sys.path)],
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

    def finish(self) -> int:
        """Waits for the process to end, killing it if need be, and returns its exit status."""
        try:
            return self._process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()
