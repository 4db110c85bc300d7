"""RL Zoo's files of hyperparameters: one file for each algorithm, with an entry for each env id."""

import re
from collections.abc import Mapping
from typing import Any

from tfrl.config.settings.environment import CUSTOM
from tfrl.core.errors import InputError, suggest

STRUCTURED = ("normalize", "env_wrapper", "vec_env_wrapper", "monitor_kwargs", "callback")
"""The zoo's own keys that may hold mappings."""

_SHARED_ENTRIES = ("atari", "default")
_ENV_ID = re.compile(r"-v\d+$|^dmc/")
_ATARI_ID = re.compile(r"^ALE/|(NoFrameskip|Deterministic)-v\d+$")

# An entry was tuned on top of Stable-Baselines3's defaults, and names only what differs from them.
_COMMON = {"gamma": 0.99, "curiosity": "none", "lr_schedule": "constant", "normalize": False, "envs_per_process": 1}
_ACTOR_CRITIC = {"ent_coef": 0.0, "vf_coef": 0.5, "max_grad_norm": 0.5, "sde_sample_freq": -1, "log_std_init": 0.0}
_REPLAY = {"buffer_size": 1_000_000, "learning_starts": 100, "gradient_steps": 1, "n_steps": 1}
_CONTROL = _REPLAY | {"batch_size": 256, "tau": 0.005, "train_freq": 1}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "ppo": _ACTOR_CRITIC
    | {"lr": 3e-4, "n_steps": 2048, "batch_size": 64, "n_epochs": 10, "gae_lambda": 0.95, "clip_range": 0.2},
    "a2c": _ACTOR_CRITIC | {"lr": 7e-4, "n_steps": 5, "gae_lambda": 1.0, "rms_decay": 0.99, "norm_adv": False},
    "dqn": _REPLAY
    | {"lr": 1e-4, "batch_size": 32, "train_freq": 4, "target_update_interval": 10_000, "exploration_fraction": 0.1}
    | {"exploration_final_eps": 0.05, "double_q": False, "dueling": False, "huber": True, "optimizer": "adam"},
    "sac": _CONTROL | {"lr": 3e-4, "initial_temperature": 1.0},
    "ddpg": _CONTROL | {"lr": 1e-3, "noise_std": 0.0},
    "trpo": {"learning_rate": 1e-3, "n_steps": 2048, "batch_size": 128, "gae_lambda": 0.95, "target_kl": 0.01}
    | {"cg_max_steps": 15, "cg_damping": 0.1, "n_critic_updates": 10, "sde_sample_freq": -1, "log_std_init": 0.0},
}
_MLP_SIZES = {"sac": [256, 256], "ddpg": [400, 300]}


def is_zoo_file(document: Mapping[str, Any]) -> bool:
    has_entry = any(name in _SHARED_ENTRIES or _ENV_ID.search(name) for name in document)
    return has_entry and all(isinstance(entry, dict) for entry in document.values())


def choose_entry(document: Mapping[str, Any], env: Any) -> tuple[str, dict[str, Any]]:
    """The env's id and its entry. A file with one id needs no `env` that has an id."""
    ids = [name for name in document if name not in _SHARED_ENTRIES]
    listed = ", ".join(list(document)[:5]) + ", ..." * (len(document) > 5)
    is_alone = len(ids) == len(document) == 1
    if not env and not is_alone:
        raise InputError(f"it has entries for {listed}; choose one with env")
    env_id = ids[0] if not env or (env == CUSTOM and is_alone) else str(env)
    bare = env_id.rpartition(":")[2]
    for name in (env_id, bare, *["atari"] * bool(_ATARI_ID.search(bare)), "default"):
        if name in document:
            return env_id, dict(document[name])
    raise InputError(f"it has no entry for the env {env_id}{suggest(bare, ids) or f', only for {listed}'}")


def assumed_by(entry: Mapping[str, Any], learner: str, env_id: str, decided: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that an entry takes for granted. `decided` holds a saved agent's or a given env's settings."""
    if "hidden_sizes" in decided:  # a saved agent has no defaults left to fill in
        return {}
    assumed = _COMMON | _DEFAULTS.get(learner, {})
    if entry.get("policy") == "MlpPolicy":
        assumed["net_arch"] = _MLP_SIZES.get(learner, [64, 64])
    if _ATARI_ID.search(env_id.rpartition(":")[2]):
        assumed["norm_rew"] = True  # the on-policy learners' stand-in for the Atari wrapper's clipping
    return {name: value for name, value in assumed.items() if name not in decided}
