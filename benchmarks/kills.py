"""Kills a job with SIGKILL again and again, and checks that it ends exactly as one that was left alone.

    python benchmarks/kills.py --kills 30 --ranks 2

A third of the kills come while a checkpoint is being written, a third at a random moment of training, and a third at a
random moment of start-up. Flags after -- replace the job, which is the main one with tiny networks.
"""

import argparse
import contextlib
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from jobs import kill, read_results, read_table, tfrl_command

JOB = ["--config", "debug", "--aug", "--max_episode_steps", "21", "--num_timesteps", "25600", "--save_freq", "256"]


def wait_until(condition: Callable[[], object], job: subprocess.Popen[bytes]) -> None:
    while not condition():
        if job.poll() is not None:
            raise SystemExit(f"the job ended with status {job.returncode} before it could be killed")
        time.sleep(0.0002)


def modified(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_mtime_ns
    return 0


def kill_once(command: list[str], logdir: Path, moment: str, chance: random.Random, start_up: float) -> bool:
    """Returns whether the kill left half a checkpoint behind."""
    partials, before = set(logdir.glob("checkpoints/.*.partial")), modified(logdir / "config.yaml")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
        if moment == "start-up":
            time.sleep(chance.uniform(0, start_up))
        elif moment == "saving":
            wait_until(lambda: set(logdir.glob("checkpoints/.*.partial")) - partials, job)
        else:
            wait_until(lambda: modified(logdir / "config.yaml") != before, job)
            time.sleep(0.2)  # for the log to be cut back to its checkpoint
            rows = len(read_table(logdir / "progress.csv"))
            wait_until(lambda: len(read_table(logdir / "progress.csv")) > rows, job)
            time.sleep(chance.uniform(0, 0.5))
        kill(job.pid)
    return bool(set(logdir.glob("checkpoints/.*.partial")) - partials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--start_up", type=float, default=10.0, help="about how many seconds the job takes to start")
    parser.add_argument("flags", nargs="*", default=JOB)
    options = parser.parse_args()
    chance = random.Random(0)

    with tempfile.TemporaryDirectory() as scratch:
        calm, killed = Path(scratch, "calm"), Path(scratch, "killed")
        command = tfrl_command("run", *options.flags, "--threads", 1, "--logdir", ranks=options.ranks)
        torn = 0
        for number in range(options.kills):
            moment = ("training", "saving", "start-up")[number % 3]
            torn += kill_once([*command, str(killed)], killed, moment, chance, options.start_up)
            print(f"kill {number + 1}, during {moment}: {len(read_table(killed / 'progress.csv'))} rows", flush=True)
        for logdir in (killed, calm):
            subprocess.run([*command, str(logdir)], check=True, stdout=subprocess.DEVNULL)
        found, expected = read_results(killed), read_results(calm)

    print(f"{options.kills} kills, of which {torn} tore a checkpoint")
    for name, values in expected.items():
        print(f"{name}: {len(values)}, {'identical' if found[name] == values else 'DIFFERENT'}")
    raise SystemExit(found != expected)


if __name__ == "__main__":
    main()
