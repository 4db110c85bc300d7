"""Stands in for `tfrl run` in a search, so that a trial costs no TensorFlow. Its return is highest at an lr of 1e-3."""

import fcntl
import json
import math
import re
import signal
import sys
import time
from pathlib import Path

logdir = Path(sys.argv[2].partition("=")[2])
settings = dict(re.findall(r"^(\w+): (.*)", (logdir / "cell.yaml").read_text(), re.MULTILINE))
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(75))
lock = (logdir / ".lock").open("a")
fcntl.flock(lock, fcntl.LOCK_EX)
print("started", flush=True)
if settings.get("comments") == "diverges":
    sys.exit("the loss is not finite")
height = 10 - abs(math.log10(float(settings["lr"])) + 3) + (int(settings["seed"]) % 2) / 100
with (logdir / "progress.csv").open("w", buffering=1) as table:
    table.write("timesteps,episode_return\n")
    for stage in range(1, 11):
        table.write(f"{stage * 100},{height * stage / 10}\n")
        while stage == 5 and Path("hold").exists():
            time.sleep(0.01)
(logdir / "partial").write_text(json.dumps({"stopped": "finished", "timesteps": 1000}))
(logdir / "partial").replace(logdir / "summary.json")  # as a real run does, since the search may be reading
