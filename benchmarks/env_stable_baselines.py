"""Trains Stable-Baselines3's PPO, unchanged, on tfrl's environments. Needs `pip install stable-baselines3`.

python benchmarks/env_stable_baselines.py
"""

import sys
import time
from typing import Any

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import tfrl

TASK = "dmc/cartpole-swingup"


def train(policy: str, steps: int, rollout: int, **settings: Any) -> tuple[float, float]:
    """Mean return of ten evaluation episodes before and after training."""
    start = time.process_time()
    check_env(tfrl.make_env(TASK, **settings))
    envs = make_vec_env(lambda: tfrl.make_env(TASK, **settings), n_envs=4, seed=0)
    held_out = make_vec_env(lambda: tfrl.make_env(TASK, evaluation=True, **settings), n_envs=2, seed=100)
    model = PPO(policy, envs, n_steps=rollout, seed=0)
    before, _ = evaluate_policy(model, held_out, deterministic=False)
    model.learn(steps)
    after, _ = evaluate_policy(model, held_out, deterministic=False)
    seconds = time.process_time() - start
    print(f"| {policy} | {model.num_timesteps} | {before:.0f} | {after:.0f} | {seconds:.0f} |", flush=True)
    return before, after


def main() -> None:
    torch.set_num_threads(1)
    print("| Policy | Steps | Return before | Return after | CPU seconds |\n|---|---|---|---|---|")
    before, after = train("MlpPolicy", steps=60_000, rollout=512, obs="state", frame_skip=8)
    # Far too short to learn from pixels; this shows that it runs.
    train("CnnPolicy", steps=1024, rollout=128, img_source="video")
    if after <= before:
        sys.exit("PPO did not improve from states")


if __name__ == "__main__":
    main()
