"""Stable-baselines' keywords that count in other units than tfrl's settings, so that a new name would not be enough.

There, `gradient_steps` follow every `train_freq` steps of all environments together. So

    replay_ratio = gradient_steps / (train_freq × environments)
"""

from collections.abc import Mapping, Sequence
from typing import Any

from tfrl.config.catalog import SettingsSource
from tfrl.config.fields import Setting
from tfrl.config.resolve import merge
from tfrl.core.errors import InputError

_PACE = ("train_freq", "gradient_steps")
_TARGET = ("target_update_interval", "target_network_update_freq")
COUNTED = {"dqn": (*_PACE, *_TARGET), "ddpg": _PACE, "sac": _PACE, "trpo": ("n_steps",)}
_EACH_STEP = -1  # as `gradient_steps`: as many as there were agent steps


def read_count(keyword: str, value: Any) -> int:
    if keyword == "train_freq" and isinstance(value, list | tuple):
        if len(value) != 2 or getattr(value[1], "value", value[1]) != "step":
            raise InputError(
                f"train_freq cannot be {value!r}, since tfrl learns between steps and not episodes; "
                "give a number of steps instead, with gradient_steps=-1 for one gradient step for each"
            )
        value = value[0]
    count = int(Setting(keyword, int, None, "").parse(value))
    if count < 1 and (keyword, count) != ("gradient_steps", _EACH_STEP):
        raise InputError(f"{keyword} must be at least 1, not {count}")
    return count


def recount(
    layers: Sequence[tuple[SettingsSource, Mapping[str, int]]], learner: str, base: Sequence[SettingsSource]
) -> list[SettingsSource]:
    """The layers, with what each one's counts mean for the whole run put just before it."""
    final = merge([*base, *(layer for layer, _ in layers)])
    counts = {keyword: count for _, its in layers for keyword, count in its.items()}
    envs = final.get("num_envs") or final.get("envs_per_process") or 1  # as in the script's one process
    period = envs * counts.get("train_freq", final.get("nsteps_per_seg", 4 if learner == "dqn" else 1))
    steps = counts.get("gradient_steps", 1)

    pace = {"replay_ratio": 1.0 if steps == _EACH_STEP else steps / period}
    layers = _with_meaning(layers, _PACE, pace)
    if "n_steps" in counts:
        layers = _with_meaning(layers, ["n_steps"], {"timesteps_per_batch": counts["n_steps"] * envs})
    for keyword in counts.keys() & _TARGET:
        if counts.keys().isdisjoint(_PACE):
            raise InputError(
                f"instead of {keyword}, give target_period, which counts gradient steps; or give train_freq as well"
            )
        # However short the interval, the target stands still during the gradient steps that follow each other.
        ratio = merge([layer for layer, _ in layers])["replay_ratio"]
        layers = _with_meaning(
            layers, [keyword], {"target_period": max(1, round(ratio * max(counts[keyword], period)))}
        )
    return [layer for layer, _ in layers]


def _with_meaning(
    layers: Sequence[tuple[SettingsSource, Mapping[str, int]]], keywords: Sequence[str], meaning: Mapping[str, Any]
) -> Sequence[tuple[SettingsSource, Mapping[str, int]]]:
    places = [place for place, (_, counts) in enumerate(layers) if not counts.keys().isdisjoint(keywords)]
    if not places:
        return layers
    return [*layers[: places[-1]], (SettingsSource.parse(meaning, "preset"), {}), *layers[places[-1] :]]
