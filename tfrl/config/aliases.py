"""The Python API's keyword arguments, which may be spelled as stable-baselines 2 or 3 spells them."""

from collections.abc import Mapping
from typing import Any

from tfrl.core.errors import InputError, suggest

ALIASES = {
    "n_steps": "nsteps_per_seg",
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
}
LEARNER_ALIASES = {
    "trpo": {
        "ent_coef": "entcoeff",
        "learning_rate": "vf_stepsize",
        "batch_size": "vf_batch_size",
        "n_critic_updates": "vf_iters",
        "cg_max_steps": "cg_iters",
        "target_kl": "max_kl",
    },
    "a2c": {"alpha": "rms_decay", "epsilon": "rms_epsilon", "rms_prop_eps": "rms_epsilon"},
    "acktr": {"ent_coef": "entcoeff", "learning_rate": "kfac_stepsize", "kfac_update": "kfac_period"},
    **{name: {"n_steps": "n_step"} for name in ("dqn", "ddpg", "sac")},
}
# These count in other units there, so a mere change of name would train something else.
RECOUNTED = {
    "gradient_steps": "replay_ratio, the gradient steps for each agent step",
    "target_update_interval": "target_period, which counts gradient steps",
    "target_network_update_freq": "target_period, which counts gradient steps",
}
POLICY_ALIASES = {"layers": "hidden_sizes", "act_fun": "activation", "activation_fn": "activation"}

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
    name = getattr(name, "__name__", name)
    if name not in POLICIES:
        raise InputError(f"policy must be one of {', '.join(POLICIES)}, not {name!r}{suggest(str(name), POLICIES)}")
    return POLICIES[name]


def from_keywords(keywords: Mapping[str, Any], policy_kwargs: Mapping[str, Any], learner: str) -> dict[str, Any]:
    """Keyword arguments and the contents of `policy_kwargs`, under the settings' own names."""
    aliases = ALIASES | POLICY_ALIASES | LEARNER_ALIASES.get(learner, {})
    settings: dict[str, Any] = {}
    for keyword, value in [*keywords.items(), *policy_kwargs.items()]:
        if keyword in RECOUNTED:
            raise InputError(f"instead of {keyword}, give {RECOUNTED[keyword]}")
        name = aliases.get(keyword, keyword)
        for each, converted in (_net_arch(value) if name == "net_arch" else {name: _convert(name, value)}).items():
            if each in settings:
                raise InputError(f"{keyword} sets {each}, which is given twice")
            settings[each] = converted
    return settings


def _convert(name: str, value: Any) -> Any:
    if name == "activation" and callable(value):  # such as tf.nn.relu, or the class LeakyReLU
        spelled = getattr(value, "__name__", repr(value)).lower()
        return {"leakyrelu": "leaky_relu", "swish": "silu"}.get(spelled, spelled)
    if name in ("lr", "cliprange") and callable(value):
        raise InputError(
            f"{name} must be a number, since a function cannot be saved; {name}_schedule='linear' decays it"
        )
    if name == "cliprange_vf" and isinstance(value, int | float) and value < 0:
        return None
    return value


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
