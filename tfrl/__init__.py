"""Reinforcement learning on TensorFlow 2 and MPI.

Names are imported on first use, so that the environments and `--help` load neither TensorFlow nor MPI.
"""

import importlib
from typing import Any

from tfrl.config.registry import ALGORITHMS

__version__ = "0.2.0"

_HOMES = {
    **dict.fromkeys([*(algorithm.class_name for algorithm in ALGORITHMS.values()), "load"], "tfrl.api.agents"),
    "Adam": "tfrl.optim.adam",
    "Agent": "tfrl.api.agent",
    "Algorithm": "tfrl.config.registry",
    "Objective": "tfrl.optim.objective",
    "PolicyLearner": "tfrl.learners.policy_learner",
    "QSettings": "tfrl.config.settings.off_policy",
    "ReplayLearner": "tfrl.learners.replay_learner",
    "Settings": "tfrl.config.fields",
    "setting": "tfrl.config.fields",
    "AuxiliaryLoss": "tfrl.policies.auxiliary",
    "Bonus": "tfrl.rewards.bonus",
    "BaseCallback": "tfrl.api.callbacks",
    "ExpertDataset": "tfrl.rewards.demonstrations",
    "InputError": "tfrl.core.errors",
    "MjcfTask": "tfrl.envs.dmc.task",
    "RunError": "tfrl.core.errors",
    "evaluate_policy": "tfrl.api.agent",
    "make_env": "tfrl.envs",
    "make_vec_env": "tfrl.envs",
}
__all__ = list(_HOMES)

# Names that scripts written for stable-baselines look for.
_INSTEAD = {
    "PPO2": "PPO",
    "RecurrentPPO": "PPO with MlpLstmPolicy",
    "TD3": "SAC, DDPG or examples/td3.py",
    "HerReplayBuffer": "the setting her, which is on for goal environments",
    "EvalCallback": "the settings eval_freq and logdir",
    "CheckpointCallback": "the settings save_freq and logdir",
    "Monitor": "the setting logdir",
    "DummyVecEnv": "an id or a factory with n_envs",
    "SubprocVecEnv": "an id or a factory with n_envs and env_workers",
    "VecNormalize": "the settings norm_obs and norm_rew",
    "VecFrameStack": "the setting frame_stack",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        advice = f"; use {_INSTEAD[name]} instead" if name in _INSTEAD else ""
        raise AttributeError(f"module 'tfrl' has no attribute {name!r}{advice}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
