"""Trains with Stable-Baselines3 on the work of `bench-ppo-small`. A lap is an iteration."""

import argparse
import os
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
import torch
from laps import lap
from small_work import ENVS, EPOCHS, FEATURES, MINIBATCH, STEPS, small_encoder, small_envs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv


class Batch(VecEnv):
    """tfrl's vector environment behind Stable-Baselines3's interface."""

    def __init__(self) -> None:
        self._envs = small_envs(ENVS)
        pictures = gymnasium.spaces.Box(0, 255, (6, 48, 48), np.uint8)
        super().__init__(ENVS, pictures, self._envs.single_action_space)

    def reset(self) -> np.ndarray:
        return self._envs.reset()[0].transpose(0, 3, 1, 2)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, ...]:
        observations, rewards, _, ended, extra = self._envs.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(ENVS)]
        for env in np.flatnonzero(ended):
            last = extra["final_obs"][env].transpose(2, 0, 1)
            infos[env] = {"terminal_observation": last, "TimeLimit.truncated": True}
        return observations.transpose(0, 3, 1, 2), rewards, ended, infos

    def close(self) -> None:
        self._envs.close()

    def get_attr(self, *_: Any, **__: Any) -> list[Any]:
        return [None] * ENVS

    set_attr = env_method = env_is_wrapped = get_attr


class Encoder(BaseFeaturesExtractor):
    def __init__(self, space: gymnasium.Space) -> None:
        super().__init__(space, FEATURES)
        self.layers = small_encoder()

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--laps", type=int, required=True)
    parser.add_argument("--channels_last", action="store_true", help="PyTorch's other layout for convolutions")
    options = parser.parse_args()
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.distributions.Distribution.set_default_validate_args(False)
    network = {"features_extractor_class": Encoder, "net_arch": []}
    work = {"n_steps": STEPS, "batch_size": MINIBATCH, "n_epochs": EPOCHS}
    agent = stable_baselines3.PPO("CnnPolicy", Batch(), policy_kwargs=network, device="cpu", **work)
    if options.channels_last:
        agent.policy.to(memory_format=torch.channels_last)
    for _ in range(options.laps + 1):
        agent.learn(ENVS * STEPS, reset_num_timesteps=False)
        lap(agent.num_timesteps)


if __name__ == "__main__":
    main()
