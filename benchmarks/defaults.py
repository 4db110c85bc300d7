"""Trains PPO, TRPO and DQN with no preset on Gymnasium's easy tasks, and prints a Markdown table.

    python benchmarks/defaults.py
    python benchmarks/defaults.py dqn --envs Acrobot-v1 --seeds 100 101

Only the algorithm, the task, the seed and the number of steps are given. All runs share one process and one thread.
The exit status is 1 if any seed's final agent misses its goal.
"""

import argparse
import statistics
import sys

import tfrl

EPISODES = 20
GOALS = {"CartPole-v1": 475, "Acrobot-v1": -100, "InvertedPendulum-v5": 950, "Pendulum-v1": -200}
"""Gymnasium's own thresholds. Pendulum has none; a random policy gets about −1,200 there."""

STEPS = {
    "ppo": {"CartPole-v1": 100_000, "Acrobot-v1": 100_000, "InvertedPendulum-v5": 100_000, "Pendulum-v1": 150_000},
    "trpo": {"CartPole-v1": 200_000, "Acrobot-v1": 100_000, "InvertedPendulum-v5": 100_000, "Pendulum-v1": 200_000},
    "dqn": {"CartPole-v1": 40_000, "Acrobot-v1": 80_000},
}


def final_score(algo: str, env: str, seed: int) -> float:
    agent = getattr(tfrl, algo.upper())(env=env, seed=seed, threads=1).learn(STEPS[algo][env])
    episodes = agent.evaluate(EPISODES)
    agent.close()
    return statistics.fmean(episode.total_reward for episode in episodes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("algos", nargs="*", default=list(STEPS))
    parser.add_argument("--envs", nargs="+", default=list(GOALS), choices=list(GOALS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    flags = parser.parse_args()
    if unknown := set(flags.algos) - STEPS.keys():
        parser.error(f"no goal is set for {', '.join(sorted(unknown))}")

    print("| Algorithm | Task | Steps | Seeds | Goal |\n|---|---|---|---|---|", flush=True)
    misses = 0
    for algo in flags.algos:
        for env in (env for env in STEPS[algo] if env in flags.envs):
            scores = [final_score(algo, env, seed) for seed in flags.seeds]
            misses += sum(score < GOALS[env] for score in scores)
            each = ", ".join(f"{score:.0f}" for score in scores)
            print(f"| {algo.upper()} | `{env}` | {STEPS[algo][env]:,} | {each} | {GOALS[env]} |", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
