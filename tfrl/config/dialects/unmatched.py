"""Stable-baselines' keywords that match no setting: which are harmless, and what to use instead of the others."""

import contextlib
import logging
import reprlib
from typing import Any

from tfrl.config.values import convert
from tfrl.core.errors import InputError

# They say how stable-baselines stores, places or reports things, and not what it learns.
_HARMLESS = {"device", "_init_setup_model", "stats_window_size", "optimize_memory_usage", "monitor_kwargs"}
_HARMLESS |= {"print_system_info", "force_reset", "copy_info_dict", "online_sampling", "monitor_wrapper"}

# Details in which tfrl has one way: the value that describes it, if one does, and that way.
_DETAILS: dict[str, tuple[Any, str]] = {
    "ortho_init": (True, "weights start orthogonal"),
    "share_features_extractor": (None, "the algorithm and shared_torso decide what actor and critic share"),
    "enable_critic_lstm": (True, "the critic reads an LSTM too"),
    "shared_lstm": (None, "shared_torso decides what actor and critic share"),
    "line_search_shrinking_factor": (None, "the line search has its own steps"),
    "line_search_max_iter": (None, "the line search has its own steps"),
}

_OWN_TORSO = "pass a Keras model as policy_kwargs={'torso': ...}"
_OWN_ENV = "pass a function that makes the env, or register it and name it as module:Id"
_OWN_OPTIMIZER = "leave it out, and set the step size with lr"
_OWN_BUFFER = "leave it out; the only other buffers are those of her and prioritized"
# The values that ask for what tfrl does anyway, and what to do instead of any other.
_REFUSED: dict[str, tuple[tuple[Any, ...], str]] = {
    "gradient_steps": ((), "give replay_ratio, the gradient steps for each agent step"),
    "target_update_interval": ((), "give target_period, which counts gradient steps"),
    "target_network_update_freq": ((), "give target_period, which counts gradient steps"),
    "features_extractor_class": ((None, "FlattenExtractor", "NatureCNN", "CombinedExtractor"), _OWN_TORSO),
    "cnn_extractor": ((None, "nature_cnn"), _OWN_TORSO),
    "normalize_images": ((True,), "give images as uint8, and choose with norm_obs whether they are standardised"),
    "n_lstm_layers": ((1,), "widen the one LSTM with lstm_size"),
    "env_wrapper": ((None, "AtariWrapper"), _OWN_ENV),
    "vec_env_wrapper": ((None,), _OWN_ENV),
    "callback": ((None,), "pass a callback to learn"),
    "create_eval_env": ((False,), "give eval_freq"),
    "custom_objects": ((None,), "give the settings that change as keywords"),
    "optimizer_class": ((None, "Adam"), _OWN_OPTIMIZER),
    "optimizer_kwargs": ((None,), _OWN_OPTIMIZER),
    "use_rms_prop": ((True,), "leave it out, since A2C always uses RMSprop"),
    "rollout_buffer_class": ((None, "RolloutBuffer", "DictRolloutBuffer"), _OWN_BUFFER),
    "rollout_buffer_kwargs": ((None,), _OWN_BUFFER),
    "replay_buffer_class": ((None, "ReplayBuffer", "DictReplayBuffer"), _OWN_BUFFER),
    "handle_timeout_termination": ((True,), "have the env terminate where it truncates"),
    "goal_selection_strategy": (("future",), "use future, with her_goals"),
    "sub_sampling_factor": ((1,), "lower cg_iters"),
    "param_noise": ((None, False), "explore with epsilon_end or action_noise"),
    "use_sde_at_warmup": ((False,), "leave it out, since the first actions are uniformly random"),
}
_REFUSED_BY_LEARNER: dict[str, dict[str, tuple[tuple[Any, ...], str]]] = {
    "a2c": {"optimizer_class": ((None, "RMSprop", "RMSpropTFLike"), _OWN_OPTIMIZER)},
    "ddpg": {"n_critics": ((1,), "use SAC, which has two critics")},
    "sac": {
        "n_critics": ((2,), "leave it out, since SAC always has two critics"),
        "use_sde": ((False,), "leave it out, since SAC explores with its own Gaussian; PPO and A2C have gSDE"),
    },
}


def is_unmatched(keyword: str, value: Any, learner: str) -> bool:
    """Whether to pass over a keyword. Raises for one that asks for what tfrl cannot do."""
    if keyword in _DETAILS:
        described, way = _DETAILS[keyword]
        if not means(value, described):
            logging.getLogger("tfrl").warning(f"{keyword} has no effect: in tfrl, {way}")
        return True
    refused = _REFUSED | _REFUSED_BY_LEARNER.get(learner, {})
    if keyword not in refused or (keyword == "replay_buffer_class" and means(value, "HerReplayBuffer")):
        return keyword in _HARMLESS
    accepted, advice = refused[keyword]
    values = value if isinstance(value, list) else [None if isinstance(value, dict) and not value else value]
    if not all(any(means(each, known) for known in accepted) for each in values):
        raise InputError(f"instead of {keyword}={reprlib.repr(getattr(value, '__name__', value))}, {advice}")
    return True


def means(value: Any, known: Any) -> bool:
    """Whether a Python value, or a file's text for one, is `known`. A class goes by its name, without its module."""
    if known is None or isinstance(known, str):
        name = getattr(value, "__name__", value)
        return (name is None or isinstance(name, str)) and str(name).rpartition(".")[2].lower() == str(known).lower()
    with contextlib.suppress(ValueError):
        return bool(convert(value, type(known)) == known)
    return False
