"""How a contestant tells `speed.py` of its progress: a line of JSON after each lap, the first of which is a warm-up."""

import json
import time


def lap(steps: int) -> None:
    """`steps` is the total so far. The CPU time is that of all this process's threads."""
    print(json.dumps({"steps": steps, "clock": time.monotonic(), "cpu": time.process_time()}), flush=True)
