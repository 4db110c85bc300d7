"""The `tfrl` command. Each subcommand is a module with `main(arguments) -> exit status`, imported only when it runs."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence

import tfrl
from tfrl.core.errors import InputError, RunError, suggest
from tfrl.core.printing import tolerate_any_locale

COMMANDS = {
    "run": "train an agent",
    "presets": "list the presets, or print the settings of one",
    "evaluate": "play episodes with a trained agent, and film one",
    "preview": "draw what the agent would see",
    "probe": "measure a trained bonus",
    "explain": "draw what a trained agent attends to",
    "record": "write demonstrations from a trained agent",
    "export": "write a policy as a SavedModel, or for ONNX Runtime or LiteRT",
    "report": "compare runs in figures and tables",
    "doctor": "check the machine, and predict a run's memory and time",
}
BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each rank's NumPy starts a thread for every core
    tolerate_any_locale()
    _show_warnings()
    if name in ("-h", "--help", "--version"):
        commands = "".join(f"\n  {command:<10}{purpose}" for command, purpose in COMMANDS.items())
        print(f"tfrl {tfrl.__version__}" if name == "--version" else f"usage: tfrl COMMAND [--help]\n{commands}")
        return 0

    from tfrl.world import connect, launched_rank

    try:
        with connect().guard():
            if name not in COMMANDS:
                raise InputError(f"unknown command {name}{suggest(name, COMMANDS) or '; see tfrl --help'}")
            return _run_command(name, rest)
    except (InputError, RunError) as error:
        return report_error(error, "tfrl", quietly=launched_rank() != 0)  # the guard has raised it on every rank
    except KeyboardInterrupt:
        return INTERRUPTED


def report_error(error: InputError | RunError, program: str, *, quietly: bool = False) -> int:
    """Prints an error as one line, and returns its exit status."""
    if not quietly:
        print(f"{program}: error: {' '.join(str(error).splitlines())}", file=sys.stderr, flush=True)
    return BAD_INPUT if isinstance(error, InputError) else FAILURE


def _run_command(name: str, arguments: Sequence[str]) -> int:
    from tfrl.config.reading.flags import HelpRequested
    from tfrl.world import connect

    try:
        return int(importlib.import_module(f"tfrl.cli.{name}").main(arguments))
    except HelpRequested as request:
        if connect().rank == 0:
            print(request, end="")
        return 0


class _WarningPrinter(logging.Handler):
    """Prints each distinct warning once, clear of the progress bar."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        if record.getMessage() not in self._seen:
            self._seen.add(record.getMessage())
            tqdm.write(f"tfrl: warning: {record.getMessage()}", file=sys.stderr)


def _show_warnings() -> None:
    logger = logging.getLogger("tfrl")
    logger.handlers, logger.propagate = [_WarningPrinter()], False
