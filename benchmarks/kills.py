"""Kills a job with SIGKILL again and again, and checks that it ends exactly as one that was left alone.

    python benchmarks/kills.py --kills 30 --ranks 2

A third of the kills come while a checkpoint is being written, a third at a random moment of training, and a third at a
random moment of start-up. Flags after -- replace the job, which is the main one with tiny networks.
"""

import argparse
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from jobs import kill, read_results, tfrl_command

from tfrl.rundir.tables import count_rows

JOB = [
    "--config",
    "debug",
    "--curiosity=db",
    "--aug",
    "--max_episode_steps=21",
    "--num_timesteps=25600",
    "--save_freq=256",
]


def wait_until(condition: Callable[[], object], job: subprocess.Popen[bytes], pause: float = 0.02) -> None:
    while not condition():
        if job.poll() is not None:
            raise SystemExit(f"the job ended with status {job.returncode} before it could be killed")
        time.sleep(pause)


def kill_once(command: list[str], logdir: Path, moment: str, chance: random.Random, start_up: float) -> bool:
    """Returns whether the kill left half a checkpoint behind."""

    def partials() -> set[Path]:
        return set(logdir.glob("checkpoints/.*.partial"))

    def events() -> set[Path]:
        return set(logdir.glob("tensorboard/*"))

    old_partials, old_events = partials(), events()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
        if moment == "start-up":
            time.sleep(chance.uniform(0, start_up))
        else:
            wait_until(lambda: events() - old_events, job)  # by now the logs are cut back to the checkpoint
            goal = count_rows(logdir / "progress.csv") + chance.randint(1, 8)
            wait_until(lambda: count_rows(logdir / "progress.csv") >= goal, job)
            if moment == "saving":
                wait_until(partials, job, pause=0.0002)
            else:
                time.sleep(chance.uniform(0, 0.3))
        kill(job.pid)
    return bool(partials() - old_partials)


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
            print(f"kill {number + 1}, during {moment}: {count_rows(killed / 'progress.csv')} rows", flush=True)
        for logdir in (killed, calm):
            subprocess.run([*command, str(logdir)], check=True, stdout=subprocess.DEVNULL)
        found, expected = read_results(killed), read_results(calm)

    print(f"{options.kills} kills, of which {torn} tore a checkpoint")
    for name, values in expected.items():
        print(f"{name}: {len(values)}, {'identical' if found[name] == values else 'DIFFERENT'}")
    raise SystemExit(found != expected)


if __name__ == "__main__":
    main()
