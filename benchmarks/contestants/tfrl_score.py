"""Trains tfrl until it reaches a score."""

import argparse

import numpy as np
from cartpoles import Referee

import tfrl

SEEN = {"image_size": 64, "frame_stack": 3}
SHORT = {"config": "efficient", "num_timesteps": 64_000, "foreground_steps": 800}
# The preset spends time to save frames. These are DBAC's own defaults, with half as many updates.
RECIPE = SHORT | {"batch_size": 128, "replay_ratio": 0.25, "lr": 3e-3, "tau": 0.04, "critic_reads_reward": False}


def main() -> None:
    referee = Referee(argparse.ArgumentParser(description=__doc__), **SEEN)
    agent = tfrl.DBAC(**RECIPE | referee.scene, seed=referee.options.seed)

    def act(observations: np.ndarray) -> np.ndarray:
        return agent.predict(observations, deterministic=True)[0]

    agent.learn(callback=lambda row: referee.goes_on(act, int(row["timesteps"])))


if __name__ == "__main__":
    main()
