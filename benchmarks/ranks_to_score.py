"""How soon a short run of `efficient` reaches a score on cartpole under unseen clips, on one rank and on two.

    python benchmarks/ranks_to_score.py --clips clips

Each rank has one thread. Other flags go to tfrl, as in `--batch_size 128`. Finished runs are read and not run again.
"""

import argparse
import math
import statistics
import subprocess
from pathlib import Path

from jobs import read_table, tfrl_command

SCORE = 500
FLAGS = (
    "--config efficient --num_timesteps 40000 --foreground_steps 800 --eval_episodes 16 --eval_freq 2000 --threads 1"
)


def evaluations(logdir: Path) -> list[tuple[float, float]]:
    """The seconds since the start, and the score."""
    rows = [row for row in read_table(logdir / "progress.csv") if row["eval/episode_return"]]
    return [(float(row["wall_time"]), float(row["eval/episode_return"])) for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--clips", type=Path, required=True, help="a folder that holds train/ and test/")
    parser.add_argument("--logdir", type=Path, default=Path("runs/ranks-to-score"))
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options, flags = parser.parse_known_args()
    clips = "--resource_files", options.clips / "train", "--eval_resource_files", options.clips / "test"

    print(f"| Ranks | Seconds to {SCORE}: median (by seed) | Seconds for the whole run | Final score |\n{'|---' * 4}|")
    for ranks in options.ranks:
        figures = []
        for seed in options.seeds:
            logdir = options.logdir / f"ranks={ranks},seed={seed}"
            arguments = *FLAGS.split(), *clips, *flags, "--seed", seed, "--logdir", logdir
            subprocess.run(tfrl_command("run", *arguments, ranks=ranks), check=True, stdout=subprocess.DEVNULL)
            looks = evaluations(logdir)
            figures.append((next((seconds for seconds, score in looks if score >= SCORE), math.inf), *looks[-1]))
        cells = [
            f"{statistics.median(column):.0f} ({', '.join(f'{each:.0f}' for each in column)})"
            for column in zip(*figures, strict=True)
        ]
        print(f"| {ranks} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
