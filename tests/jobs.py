"""Starting real jobs, and reading what they leave."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.jobs import MPIRUN, kill
from tfrl.rundir.tags import plain_tag

ROOT = Path(__file__).parent.parent
TIMEOUT = 1200  # seconds: it ends a hang, and must allow for a slow machine that runs other tests too


def command(*arguments, ranks=1, launcher=(MPIRUN,)):
    prefix = [*launcher, "-np", str(ranks)] if ranks > 1 else []
    return [*prefix, sys.executable, *map(str, arguments)]


@contextlib.contextmanager
def started(words, env=None, cwd=ROOT):
    """A running job that does not outlive the block."""
    variables = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, words)), cwd=cwd, env=variables, text=True, **pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill(process.pid)


def finish(process):
    stdout, stderr = process.communicate(timeout=TIMEOUT)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def execute(words, **options):
    with started(words, **options) as process:
        return finish(process)


def python(*arguments, ranks=1, launcher=(MPIRUN,), **options):
    return execute(command(*arguments, ranks=ranks, launcher=launcher), **options)


def train(*flags, **options):
    result = python("-m", "tfrl.run", *flags, **options)
    assert result.returncode == 0, result.stderr
    return result


def wait_for(condition, process):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def scalar_steps(logdir, tag):
    """The steps of a tag, or of a column of progress.csv, in TensorBoard's files, exactly as they were written."""
    return [step for step, value in event_values(logdir) if value.tag in (tag, plain_tag(tag))]


def event_values(logdir):
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    files = sorted((logdir / "tensorboard").iterdir())
    events = [event for path in files for event in LegacyEventFileLoader(str(path)).Load()]
    return [(event.step, value) for event in events for value in event.summary.value]
