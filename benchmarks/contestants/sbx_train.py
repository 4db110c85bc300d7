"""Trains with sbx, Stable-Baselines3's port to JAX, on the work of one of tfrl's bench presets."""

import argparse
import functools

import gymnasium
import sbx
from laps import lap
from stable_baselines3.common.vec_env import DummyVecEnv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=("ppo-state", "sac-state"))
    parser.add_argument("--laps", type=int, required=True)
    options = parser.parse_args()
    if options.work == "ppo-state":
        envs = DummyVecEnv([functools.partial(gymnasium.make, "CartPole-v1")] * 8)
        agent, steps = sbx.PPO("MlpPolicy", envs, n_steps=256, batch_size=64, n_epochs=10), 2048
    else:
        agent, steps = sbx.SAC("MlpPolicy", "Pendulum-v1", batch_size=256, learning_starts=100), 250
    for _ in range(options.laps + 1):
        agent.learn(steps, reset_num_timesteps=False)
        lap(agent.num_timesteps)


if __name__ == "__main__":
    main()
