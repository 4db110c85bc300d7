"""The runs that a sweep or a search has under way on this machine."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

from tfrl.core.writing import explained
from tfrl.job.signals import SIGNALS, stop_with_parent
from tfrl.studies.study import Cell

SETTINGS_FILE, OUTPUT_FILE = "cell.yaml", "output.log"
# What a launcher tells the process that it starts. A run that got them would try to join the sweep's own job.
_OF_ONE_RANK = re.compile(r"PMI_|PMIX_(RANK|NAMESPACE|SERVER)|OMPI_COMM_WORLD_")


class Processes:
    """If this process is signalled or dies, its runs stop with a checkpoint."""

    def __init__(self, ranks: int, launch_flags: Sequence[str], consent_flags: Sequence[str]) -> None:
        launch = ["mpi_launch", f"--ranks={ranks}", *launch_flags, "--"]
        self._command = [sys.executable, "-m", *(launch if ranks > 1 or launch_flags else ["tfrl.run"]), *consent_flags]
        self._running: dict[Path, subprocess.Popen[bytes]] = {}
        self._ranks, self._slots = ranks, dict[Path, int]()  # each running one has a number of its own
        self.signal_number = 0

    def __len__(self) -> int:
        return len(self._running)

    def catch_signals(self) -> None:
        for number in SIGNALS:
            signal.signal(number, self._handle)

    def start(self, cell: Cell) -> None:
        flags = [f"--config={(cell.logdir / SETTINGS_FILE).absolute()}", f"--logdir={cell.logdir}"]
        flags += [] if cell.settings.get("threads") else ["--threads=1"]
        taken = {self._slots[logdir] for logdir in self._running}
        self._slots[cell.logdir] = slot = min(set(range(len(taken) + 1)) - taken)
        variables = {name: value for name, value in os.environ.items() if not _OF_ONE_RANK.match(name)}
        # Runs take turns at the GPUs, and an srun step takes only its own CPUs instead of the whole node.
        variables |= {"TFRL_FIRST_GPU": str(slot * self._ranks), "SLURM_EXACT": "1"}
        with explained(cell.logdir / OUTPUT_FILE), (cell.logdir / OUTPUT_FILE).open("ab") as output:
            self._running[cell.logdir] = subprocess.Popen(
                [*self._command, *flags],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=stop_with_parent,
            )
        if self.signal_number:  # it came while the run was being started
            self.stop(cell.logdir)

    def stop(self, logdir: Path) -> None:
        self._running[logdir].send_signal(signal.SIGUSR1)

    def stop_all(self) -> None:
        """Waits for their checkpoints."""
        for logdir in self._running:
            self.stop(logdir)
        for process in self._running.values():
            process.wait()

    def ended(self) -> dict[Path, int]:
        """The exit status of each run that has ended since the last call."""
        logdirs = [logdir for logdir, process in self._running.items() if process.poll() is not None]
        return {logdir: self._running.pop(logdir).returncode for logdir in logdirs}

    def _handle(self, number: int, _: FrameType | None) -> None:
        is_insistent, self.signal_number = self.signal_number and number == signal.SIGINT, number
        for process in self._running.values():
            process.send_signal(signal.SIGKILL if is_insistent else signal.SIGUSR1)


def describe_failure(logdir: Path, status: int) -> str:
    last = (logdir / OUTPUT_FILE).read_text(errors="replace").strip().rpartition("\n")[2]
    return f"status {status}; its {OUTPUT_FILE} ends: {last}"
