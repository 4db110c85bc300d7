"""Runs a job under mpirun and reports its start-up, duration, memory and results.

    python benchmarks/main_job.py --ranks 2 --cold              # the default job, as on a machine's first run
    python benchmarks/main_job.py --ranks 8 -- --num_timesteps 10240

Flags after -- go to tfrl.run. Memory is each rank's resident set, shared libraries included, read from /proc.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from jobs import ranks_of, read_table, tfrl_command

from tfrl.rundir.summary import read_summary
from tfrl.rundir.tables import count_rows


def memory_gb(process: int, field: str) -> float:
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
    except OSError:
        return 0.0
    return next((int(line.split()[1]) * 1024 / 1e9 for line in lines if line.startswith(field)), 0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--cold", action="store_true", help="with empty caches of kernels and backgrounds")
    parser.add_argument("--logdir", type=Path, help="a new directory (default: a temporary one)")
    parser.add_argument("flags", nargs="*")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        logdir = options.logdir or Path(scratch, "run")
        caches = {"NUMBA_CACHE_DIR": f"{scratch}/numba", "TFRL_CACHE": f"{scratch}/pool"} if options.cold else {}
        command = tfrl_command("run", *options.flags, "--logdir", logdir, ranks=options.ranks)
        start, first_row, peak = time.monotonic(), None, 0.0
        by_iteration: dict[int, float] = {}
        with subprocess.Popen(command, env=os.environ | caches) as job:
            while job.poll() is None:
                ranks = ranks_of(job.pid)
                peak = max(peak, *(memory_gb(rank, "VmHWM") for rank in ranks), 0.0)
                if (rows := count_rows(logdir / "progress.csv")) and ranks:
                    first_row = first_row or time.monotonic() - start
                    by_iteration[rows] = max(by_iteration.get(rows, 0.0), *(memory_gb(rank, "VmRSS") for rank in ranks))
                time.sleep(0.5)
        if job.returncode:
            raise SystemExit(job.returncode)
        duration, summary, table = time.monotonic() - start, read_summary(logdir), read_table(logdir / "progress.csv")

    print(f"\nfirst progress   {first_row or duration:.0f} s\nduration         {duration / 60:.1f} min")
    print(f"steps per second {summary['steps_per_second'] or 0:.0f}\nreturn           {summary['episode_return']}")
    print(f"distinct weights {len(set(summary['weights_sha256']))} on {summary['ranks']} ranks")
    fifths = [0.0] * 5
    for row, size in by_iteration.items():
        fifths[(row - 1) * 5 // len(table)] = max(fifths[(row - 1) * 5 // len(table)], size)
    trend = ", ".join(f"{size:.3f}" for size in fifths)
    print(f"GB a rank        peak {peak:.2f}; by fifth of {len(table)} iterations {trend}")
    for bonus in (name for name in ("rdb", "db", "cdb") if f"{name}/kl" in table[0]):
        kls = [float(row[f"{bonus}/kl"]) for row in table]
        nce, chance = (float(table[-1][f"{bonus}/{name}"]) for name in ("nce", "nce_chance"))
        print(f"KL               least {min(kls):.2f}, last {kls[-1]:.2f}")
        print(f"NCE              last {nce:.2f}, chance {chance:.2f}")


if __name__ == "__main__":
    main()
