"""How a contestant tells `speed.py` of its progress: a line of JSON after each lap, the first of which is a warm-up."""

import json
import resource
import time


def lap(steps: int) -> None:
    """`steps` is the total so far. The CPU time is that of all this process's threads."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps({"steps": steps, "clock": time.monotonic(), "cpu": time.process_time(), "peak": peak}), flush=True)
