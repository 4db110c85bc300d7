"""Keywords as stable-baselines 2 and 3 and RL Zoo spell them, in calls and in settings files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfrl.config.catalog import SETTINGS, canonical
from tfrl.config.dialects.literals import as_mapping
from tfrl.config.dialects.recounting import COUNTED, read_count
from tfrl.config.dialects.unmatched import is_unmatched, means
from tfrl.config.registry import find_algorithm
from tfrl.core.errors import InputError, suggest

ALIASES = {
    "n_steps": "nsteps_per_seg",
    "n_timesteps": "num_timesteps",
    "n_envs": "num_envs",
    "noptepochs": "nepochs",
    "n_epochs": "nepochs",
    "learning_rate": "lr",
    "ent_coef": "ent_coeff",
    "vf_coef": "vf_coeff",
    "clip_range": "cliprange",
    "clip_range_vf": "cliprange_vf",
    "gae_lambda": "lam",
    "normalize_advantage": "norm_adv",
    "n_cpu_tf_sess": "threads",
    "n_lstm": "lstm_size",
    "lstm_hidden_size": "lstm_size",
    "train_freq": "nsteps_per_seg",
    "exploration_fraction": "epsilon_fraction",
    "exploration_initial_eps": "epsilon_start",
    "exploration_final_eps": "epsilon_end",
    "prioritized_replay": "prioritized",
    "prioritized_replay_alpha": "priority_alpha",
    "prioritized_replay_beta0": "priority_beta",
    "prioritized_replay_eps": "priority_epsilon",
    "random_exploration": "random_actions",
    "n_sampled_goal": "her_goals",
    "layers": "hidden_sizes",
    "act_fun": "activation",
    "activation_fn": "activation",
    "features_dim": "feature_size",
    "cnn_output_dim": "feature_size",
    "noise_type": "action_noise",
}
NESTED = ("policy_kwargs", "replay_buffer_kwargs", "features_extractor_kwargs")
"""Keywords that hold more keywords."""

# Scripts spell out these defaults, whether or not they apply.
_SPELLED_OUT = {"use_sde": False, "sde_sample_freq": -1, "squash_output": False, "use_expln": False, "full_std": True}

# What a policy's name implies, unless another setting says otherwise.
POLICIES: dict[str, dict[str, Any]] = {
    "auto": {},
    "MultiInputPolicy": {},
    "MlpPolicy": {"torso": "mlp", "obs": "state"},
    "CnnPolicy": {"torso": "cnn"},
    "MultiInputLstmPolicy": {"lstm_size": 128},
    "MlpLstmPolicy": {"torso": "mlp", "obs": "state", "lstm_size": 64},
    "CnnLstmPolicy": {"torso": "cnn", "lstm_size": 128},
}


def policy_settings(name: Any) -> dict[str, Any]:
    name = _name_of(name)
    if name not in POLICIES:
        raise InputError(f"policy must be one of {', '.join(POLICIES)}, not {name!r}{suggest(name, POLICIES)}")
    return POLICIES[name]


@dataclass
class Translation:
    settings: dict[str, Any] = field(default_factory=dict)
    optional: dict[str, Any] = field(default_factory=dict)  # settings that it is no error to ignore
    counts: dict[str, int] = field(default_factory=dict)  # keywords whose meaning depends on other settings


def from_keywords(keywords: Mapping[str, Any], learner: str) -> Translation:
    """Keywords, and those nested in them, under the settings' own names."""
    aliases = {**ALIASES, **find_algorithm(learner).aliases}
    result = Translation()
    implied: dict[str, Any] = {}
    for keyword, value in _flattened(keywords, learner):
        name = aliases.get(keyword, keyword)
        if keyword in COUNTED.get(learner, ()):
            value = result.counts[keyword] = read_count(keyword, value)
            if keyword != "train_freq":
                continue
        if name == "policy":
            implied |= policy_settings(value)
        elif name == "normalize":
            implied |= _normalize(value, learner)
        elif name in _SPELLED_OUT and means(value, _SPELLED_OUT[name]):
            result.optional[name] = value
        elif name == "action_noise" and value is None:
            result.optional["noise_std"] = 0.0
        elif not is_unmatched(name, value, learner):
            for each, converted in _convert(name, value, learner).items():
                if each in result.settings:
                    raise InputError(f"{keyword} sets {each}, which is given twice")
                result.settings[each] = converted
    if "gradient_steps" in result.counts and "replay_ratio" in result.settings:
        raise InputError("give gradient_steps or replay_ratio, not both")
    result.settings = implied | result.settings
    return result


def _flattened(keywords: Mapping[str, Any], learner: str) -> Iterator[tuple[str, Any]]:
    for typed, value in keywords.items():
        keyword = canonical(typed)
        if keyword in NESTED or (keyword, learner) == ("optimizer_kwargs", "a2c"):
            yield from _flattened(as_mapping(keyword, value), learner)
        else:
            yield keyword, value


def _convert(name: str, value: Any, learner: str) -> dict[str, Any]:
    """The settings that one keyword stands for."""
    if name in ("lr", "cliprange") and callable(value):
        raise InputError(
            f"{name} must be a number, since a function cannot be saved; {name}_schedule='linear' decays it instead"
        )
    if name in ("lr", "cliprange", "cliprange_vf", "vf_stepsize", "kfac_stepsize") and str(value).startswith("lin_"):
        if f"{name}_schedule" not in SETTINGS:
            raise InputError(f"{name} has no schedule: give a number instead of {value}")
        return {name: value.removeprefix("lin_"), f"{name}_schedule": "linear"}
    match name:
        case "net_arch":
            return _net_arch(value)
        case "activation":  # such as tf.nn.relu, or the class LeakyReLU
            spelled = _name_of(value).lower()
            return {name: {"leakyrelu": "leaky_relu", "swish": "silu"}.get(spelled, spelled)}
        case "cliprange_vf" if means(value, -1) or (isinstance(value, int | float) and value < 0):
            return {name: None}
        case "target_entropy" if means(value, "auto"):
            return {name: None}
        case "ent_coeff" if learner == "sac":
            return _temperature(value)
        case "action_noise":
            return _action_noise(value)
        case "replay_buffer_class":
            return {"her": True}  # `is_unmatched` has dealt with every other class
        case "verbose" if isinstance(value, bool):
            return {name: int(value)}
    return {name: value}


def _name_of(value: Any) -> str:
    return str(getattr(value, "__name__", value))


def _net_arch(layout: Any) -> dict[str, Any]:
    """[64, 64], or separate networks as dict(pi=[64], vf=[128]), which may be alone in a list."""
    if isinstance(layout, list | tuple) and any(isinstance(item, Mapping) for item in layout):
        if len(layout) > 1:
            raise InputError("net_arch cannot share only some layers: give sizes, or dict(pi=[...], vf=[...])")
        layout = layout[0]
    if not isinstance(layout, Mapping):
        return {"hidden_sizes": layout}
    if not layout.keys() <= {"pi", "vf", "qf"}:
        raise InputError(f"net_arch takes the keys pi and vf or qf, not {', '.join(map(str, layout))}")
    return {"hidden_sizes": layout.get("pi", ()), "value_hidden_sizes": layout.get("vf", layout.get("qf", ()))}


def _normalize(value: Any, learner: str) -> dict[str, Any]:
    """RL Zoo's switch for VecNormalize, or that wrapper's arguments."""
    is_switch = means(value, True) or means(value, False)
    parts = dict.fromkeys(["norm_obs", "norm_reward"], value) if is_switch else as_mapping("normalize", value)
    observations, rewards = parts.pop("norm_obs", True), parts.pop("norm_reward", True)
    if parts:
        raise InputError(f"normalize takes norm_obs and norm_reward, not {', '.join(parts)}")
    if "off_policy" not in find_algorithm(learner).tags:
        return {"norm_obs": observations, "norm_rew": rewards}
    if not means(rewards, False):
        raise InputError(f"{learner} learns from unscaled rewards: instead of normalize, give norm_obs")
    return {"norm_obs": observations}


def _temperature(value: Any) -> dict[str, Any]:
    """SAC's `ent_coef`: "auto", "auto_0.1" to start from 0.1, or a number that stays."""
    if means(value, "auto"):
        return {"tune_temperature": True}
    if str(value).startswith("auto_"):
        return {"initial_temperature": value.removeprefix("auto_"), "tune_temperature": True}
    return {"initial_temperature": value, "tune_temperature": False}


def _action_noise(value: Any) -> dict[str, Any]:
    """RL Zoo's `noise_type`, or one of stable-baselines' noise objects."""
    kind = {"NormalActionNoise": "normal", "OrnsteinUhlenbeckActionNoise": "ou"}.get(type(value).__name__)
    if kind is None:
        return {"action_noise": "ou" if means(value, "ornstein-uhlenbeck") else value}
    if np.any(value._mu) or np.ptp(value._sigma):
        raise InputError("action_noise must have mean 0 and one sigma for all entries; give noise_std instead")
    return {"action_noise": kind, "noise_std": float(np.max(value._sigma))}
