"""Starting a new model from another agent's weights.

A layer is taken if it has the same shapes there, and all that it reads was taken too. Optimisers, reward statistics and
a bonus's memory describe the old task, so they start afresh.
"""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.policy import PolicySettings
from tfrl.config.settings.transfer import TransferSettings
from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.core.spaces import space_from_state
from tfrl.model.model import Model
from tfrl.policies.teacher import TeacherNetwork
from tfrl.runtime.backend import keras

_WITHOUT_ACTIONS = ("torso", "value")  # and an actor-critic's LSTM; other layers read or give actions


def transfer(donor: State, model: Model) -> str:
    """Loads what fits of a saved agent into a new model, and returns a line that says what that was."""
    settings, state = model.config[TransferSettings], model.state()
    taken, new = _take_policy(donor, model, state["policy"])
    if settings.freeze_encoder and f"{next(iter(state['policy']))}/torso" not in taken:
        raise InputError(
            f"freeze_encoder needs all of the encoder, but that of {settings.init_from} has other shapes; "
            "give the same observations, encoder, conv_channels, feature_size, layernorm and hidden_sizes"
        )
    if "curious" in model.config.tags:
        name = model.bonus.name
        networks = _with_networks(state[name], donor["model"].get(name))
        (taken if networks else new).append(name)
        state[name] = networks or state[name]
    if not taken:
        raise InputError(f"no weights of {settings.init_from} fit: its observations or its first layer differ")
    if donor["model"].get("foreground", {}).get("is_active"):
        state["foreground"] = _taken_foreground(donor, model)
        taken.append("foreground")
    statistics = _statistics(donor, model, state["reader"]["inputs"])
    if any(statistics):
        taken.append("the observations' statistics")
    state["reader"]["inputs"] = [saved or own for saved, own in zip(statistics, state["reader"]["inputs"], strict=True)]
    origins = donor["model"]["reader"].get("origins", {})
    state["reader"]["origins"] = {
        str(at): origins[str(at)] for at, each in enumerate(statistics) if each and str(at) in origins
    }
    targets = state[model.learner_name].get("targets", {})
    targets |= {role: state["policy"][role] for role in targets}
    model.load_state(state)
    model.seen_clips |= donor["seen_clips"]
    _warn_of_other_activation(donor, model)
    frozen = "; the encoder is frozen" if settings.freeze_encoder else ""
    return f"from {settings.init_from}: {', '.join(taken)}; new: {', '.join(new) or 'nothing'}{frozen}"


def _take_policy(donor: State, model: Model, state: State) -> tuple[list[str], list[str]]:
    """Writes into the policy's `state`. Returns the names of the networks that were taken, and of the others."""
    saved, actions = donor["model"]["policy"], space_from_state(donor["action_space"])
    saved_encoder = next(saved[role]["torso"] for role in ("actor", "encoder", "q") if "torso" in saved.get(role, {}))
    has_same_actions = _action_layout(actions) == _action_layout(model.action_space)
    has_encoder = _fits(model.policy.encoder.get_weights(), saved_encoder)
    taken: list[str] = []
    new: list[str] = []
    for role, networks in model.policy.networks.items():
        theirs = saved.get(role, {})
        goes_on = has_encoder and theirs.keys() == networks.layers.keys()
        for name, layer in networks.layers.items():
            own, label = state[role][name], f"{role}/{name}"
            if isinstance(layer, TeacherNetwork):  # it solved the old task
                count = 0
            elif name == "torso":
                weights = theirs.get(name, saved_encoder)
                count = _fitting_count(layer, weights)
                goes_on &= _fits(own, weights)
            else:
                ignores_actions = name in _WITHOUT_ACTIONS or (name == "lstm" and role != "q")
                weights = theirs.get(name, [])
                goes_on &= (has_same_actions or ignores_actions) and _fits(own, weights)
                count = len(own) if goes_on else 0
            own[:count] = weights[:count]
            if 0 < count < len(own):
                taken.append(f"{label} (its first {count} of {len(own)} arrays)")
            elif own:
                (taken if count else new).append(label)
    return taken, new


def _fitting_count(torso: keras.Model, saved: Sequence[np.ndarray]) -> int:
    """How many of the torso's arrays belong to the leading layers that fit."""
    count = 0
    for layer in torso.layers:
        if not _fits(layer.weights, saved[count : count + len(layer.weights)]):
            break
        count += len(layer.weights)
    return count


def _fits(own: Sequence[Any], saved: Sequence[Any]) -> bool:
    return [tuple(each.shape) for each in own] == [np.shape(each) for each in saved]


def _taken_foreground(donor: State, model: Model) -> State:
    """It is fitted and checked again when training starts, since the new task may have things of its own."""
    if model.foreground is None:
        origin = model.config[TransferSettings].init_from
        raise InputError(f"the weights of {origin} read frames through a learned foreground; give foreground auto")
    return model.foreground.state() | {name: donor["model"]["foreground"][name] for name in ("network", "is_active")}


def _action_layout(space: spaces.Space) -> tuple[Any, ...]:
    return isinstance(space, spaces.Box), isinstance(space, spaces.MultiBinary), space.shape, spaces.flatdim(space)


def _with_networks(own: State, saved: Any) -> State | None:
    """A bonus's state with all of the saved one's weights and colour gates, or None unless it has some and all fit."""
    found = []

    def merged(own: Any, saved: Any, key: str = "") -> Any:
        if isinstance(own, dict):
            theirs = saved if isinstance(saved, dict) else {}
            return {name: merged(part, theirs.get(name), name) for name, part in own.items()}
        if key == "gates" and own:
            found.append(len(own) == len(saved or ()) and all(map(_has_same_shapes, own, saved)))
        elif isinstance(own, list) and own and all(isinstance(each, np.ndarray) for each in own):
            found.append(_fits(own, saved or []))
        else:
            return own
        return saved

    state: State = merged(own, saved)
    return state if found and all(found) else None


def _has_same_shapes(own: State, saved: State) -> bool:
    return own.keys() == saved.keys() and all(np.size(own[name]) == np.size(saved[name]) for name in own)


def _statistics(donor: State, model: Model, own: Sequence[State]) -> list[State | None]:
    """For each input, the donor's statistics if they have its shape. The weights were trained behind them."""
    saved = donor["model"]["reader"]["inputs"]
    found: list[State | None] = []
    will_warm_up = model.config[PolicySettings].warmup_steps > 0
    for source, mine, theirs in zip(model.reader.inputs, own, [*saved, *[None] * len(own)], strict=False):
        if theirs is None:
            found.append(None)
            continue
        is_measured = bool(theirs) and theirs["values"]["count"] > 0
        is_unscaled = source.is_image and not is_measured
        if bool(mine) and will_warm_up if is_unscaled else mine.keys() != theirs.keys():
            needed = "norm_obs false" if not is_measured else "norm_obs true"
            needed += f" and whiten {str('products' in theirs).lower()}" if is_measured and source.is_image else ""
            origin = model.config[TransferSettings].init_from
            raise InputError(f"the weights of {origin} read observations that were scaled another way; give {needed}")
        has_shape = is_measured and all(np.shape(mine[name]["mean"]) == np.shape(theirs[name]["mean"]) for name in mine)
        found.append(theirs if has_shape else None)
    return found


def _warn_of_other_activation(donor: State, model: Model) -> None:
    then, now = donor["settings"]["activation"], model.config[PolicySettings].activation
    if then != now and model.world.rank == 0:
        logging.getLogger("tfrl").warning(f"init_from's dense layers were trained with activation {then}, not {now}")
