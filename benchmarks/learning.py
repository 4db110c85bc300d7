"""Trains presets on several seeds, evaluates the final agents, and prints a Markdown table.

    python benchmarks/learning.py --expert_cartpole FILE --expert_pendulum FILE
    python benchmarks/learning.py ppo-pendulum trpo-pendulum --jobs 2

Runs go under --out. Run again, it resumes what is unfinished. The exit status is 1 if a mean misses its goal.
"""

import argparse
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from jobs import tfrl_command

EPISODES = 50


class Goal(NamedTuple):
    preset: str
    ranks: int
    score: float
    measure: str = "episode_return"


GOALS = [
    Goal("ppo-cartpole", 1, 475),
    Goal("ppo-cartpole", 2, 475),
    Goal("trpo-cartpole", 1, 475),
    Goal("trpo-cartpole", 2, 475),
    Goal("ppo-pendulum", 1, -200),
    Goal("trpo-pendulum", 1, -200),
    Goal("gail-cartpole", 1, 475),
    Goal("gail-pendulum", 1, -250),
    Goal("ppo-hopper", 1, 2000),
    Goal("trpo-halfcheetah", 1, 1500),
    Goal("a2c-cartpole", 1, 475),
    Goal("reinforce-cartpole", 1, 475),
    Goal("a3c-cartpole", 3, 475),
    Goal("acktr-cartpole", 1, 475),
    Goal("acktr-pendulum", 1, -200),
    Goal("acktr-halfcheetah", 1, 1500),
    Goal("ppo-lstm-cartpole", 1, 400),
    Goal("option-ppo-cheetah", 1, 100),
    Goal("dqn-cartpole", 1, 475),
    Goal("async-q-cartpole", 3, 475),
    Goal("apex-cartpole", 3, 475),
    Goal("r2d2-cartpole", 1, 400),
    Goal("ddpg-pendulum", 1, -180),
    Goal("sac-pendulum", 1, -180),
    Goal("her-fetchreach", 1, 0.95, "success"),
]


def tfrl(*arguments: object, ranks: int = 1) -> str:
    return subprocess.run(tfrl_command(*arguments, ranks=ranks), check=True, stdout=subprocess.PIPE, text=True).stdout


def train_and_evaluate(goal: Goal, seed: int, flags: argparse.Namespace) -> dict[str, float]:
    logdir = flags.out / f"{goal.preset}-np{goal.ranks}-seed{seed}"
    expert = ["--expert_dataset", expert_file(goal, flags)] if goal.preset.startswith("gail") else []
    tfrl("run", "--config", goal.preset, "--seed", seed, "--logdir", logdir, "--threads", 1, *expert, ranks=goal.ranks)
    return json.loads(tfrl("evaluate", logdir, "--episodes", EPISODES, "--seed", seed, "--json"))


def expert_file(goal: Goal, flags: argparse.Namespace) -> Path | None:
    return getattr(flags, goal.preset.replace("gail-", "expert_"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("presets", nargs="*", default=[goal.preset for goal in GOALS])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    parser.add_argument("--out", type=Path, default=Path("runs/learning"))
    parser.add_argument("--expert_cartpole", type=Path, help="demonstrations for gail-cartpole")
    parser.add_argument("--expert_pendulum", type=Path, help="demonstrations for gail-pendulum")
    flags = parser.parse_args()
    if unknown := set(flags.presets) - {goal.preset for goal in GOALS}:
        parser.error(f"no goal is set for {', '.join(sorted(unknown))}")
    goals = [goal for goal in GOALS if goal.preset in flags.presets]
    for goal in goals:
        if goal.preset.startswith("gail") and expert_file(goal, flags) is None:
            parser.error(f"{goal.preset} needs --{goal.preset.replace('gail-', 'expert_')}")

    print("| Preset | Ranks | Steps | Seeds | Mean | Goal |\n|---|---|---|---|---|---|", flush=True)
    misses = 0
    with ThreadPoolExecutor(flags.jobs) as pool:
        runs = {goal: [pool.submit(train_and_evaluate, goal, seed, flags) for seed in flags.seeds] for goal in goals}
        for goal, futures in runs.items():
            scores = [future.result()[goal.measure] for future in futures]
            mean, steps = statistics.fmean(scores), futures[0].result()["timesteps"]
            misses += mean < goal.score
            style = ".2f" if goal.measure == "success" else ".0f"
            each = ", ".join(format(score, style) for score in scores)
            print(
                f"| `{goal.preset}` | {goal.ranks} | {steps:,} | {each} | {mean:{style}} | {goal.score} |", flush=True
            )
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
