"""The process that reads a run's files as they grow, and hands what is new to a tracker's client."""

import contextlib
import fcntl
import os
import select
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import yaml

from tfrl.core.endings import OTHER_ENDINGS, REQUESTS
from tfrl.rundir.events import AnimationTail
from tfrl.rundir.summary import read_summary
from tfrl.rundir.tail import RowTail
from tfrl.rundir.tracking.clients import CLIENTS, Bookmark, with_home_hidden

_POLL_SECONDS = 2.0


def follow(name: str, logdir: Path, has_ended: threading.Event) -> None:
    """Sends each step once. After a kill, the steps since the checkpoint are taken again, but not sent again."""
    settings = yaml.safe_load((logdir / "config.yaml").read_bytes())
    settings = {key: with_home_hidden(value) for key, value in settings.items()}
    client = CLIENTS[name](logdir, settings, Bookmark(logdir, name))
    animations, sent = AnimationTail(logdir / "tensorboard", after=client.last_step), client.last_step
    with contextlib.closing(RowTail(logdir / "progress.csv")) as table:
        is_last = False
        while not is_last:
            is_last = has_ended.wait(_POLL_SECONDS)
            rows = [row for row in table.read() if row["timesteps"] > sent]
            sent = int(rows[-1]["timesteps"]) if rows else sent
            client.send(rows, animations.read(until=sent))
    client.finish(read_summary(logdir).get("stopped"), sent)


def _watch(parent: int, grace: float, has_ended: threading.Event) -> None:
    """A client that hangs must not outlive a job that was killed."""
    while os.getppid() == parent and not select.select([0], [], [], _POLL_SECONDS)[0]:
        pass
    has_ended.set()
    time.sleep(grace + _POLL_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


def main(name: str, logdir: Path, parent: int, grace: float) -> int:
    for number in (*REQUESTS, *OTHER_ENDINGS):  # a scheduler signals every process, and the last rows are yet to come
        signal.signal(number, signal.SIG_IGN)
    has_ended = threading.Event()
    threading.Thread(target=_watch, args=(parent, grace, has_ended), daemon=True).start()
    try:
        with (logdir / ".tracking.lock").open("a") as turn:
            with contextlib.suppress(OSError):  # the run has warned of a file system without locks
                fcntl.flock(turn, fcntl.LOCK_EX)  # a killed job's follower may still be sending
            follow(name, logdir, has_ended)
    except Exception as error:
        traceback.print_exc()
        print(f"{type(error).__name__}: {' '.join(str(error).split())}", file=sys.stderr, flush=True)
        os._exit(1)  # a client's exit handlers may hang, or call the run finished
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4])))
