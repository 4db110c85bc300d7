"""What tfrl needs to know about Gymnasium's spaces, and how a saved agent records them."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Protocol, TypeGuard

import numpy as np
from gymnasium import spaces

from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.core.images import ArrangedBox, ImageLayout, looks_like_image

Path = tuple[str, ...]
Nested = spaces.Dict | spaces.Tuple
MOST_ACTIONS = 4096
_SIMPLE = {kind.__name__: kind for kind in (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)}


class HasSpaces(Protocol):
    observation_space: spaces.Space
    action_space: spaces.Space


def parts_of(space: Nested) -> dict[str, spaces.Space]:
    """The spaces directly inside, by their fields' names in a structured array. A Tuple's are "0", "1" and so on."""
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return {str(place): part for place, part in enumerate(space.spaces)}


def leaves(space: spaces.Space, path: Path = ()) -> Iterator[tuple[Path, spaces.Space]]:
    """The simple spaces inside a space, each with the keys that lead to it, in the order of `tf.nest.flatten`."""
    if isinstance(space, Nested):
        parts = parts_of(space)
        for key in sorted(parts) if isinstance(space, spaces.Dict) else parts:
            yield from leaves(parts[key], (*path, key))
    else:
        yield path, space


def map_leaves(change: Callable[[spaces.Space], spaces.Space], space: spaces.Space) -> spaces.Space:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, map_leaves(change, part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple([map_leaves(change, part) for part in space.spaces])
    return change(space)


def select(observations: np.ndarray, path: Path) -> np.ndarray:
    """The part of structured observations that one of `leaves` describes."""
    for key in path:
        observations = observations[key]
    return observations


def is_image(space: spaces.Space, torso: str) -> TypeGuard[spaces.Box]:
    """Whether convolutions read this simple space, under the `torso` setting."""
    if torso == "mlp" or not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3):
        return False
    return torso == "cnn" or (space.dtype == np.uint8 and looks_like_image(space.shape))


def space_tags(observation_space: spaces.Space, action_space: spaces.Space, torso: str) -> set[str]:
    """The tags "images", "continuous" and "goals", where they hold."""
    has_images = any(is_image(leaf, torso) for _, leaf in leaves(observation_space))
    if torso == "cnn" and not has_images:
        raise InputError(f"a CNN policy needs images, but the observations are {observation_space}; use MlpPolicy")
    keys = observation_space.keys() if isinstance(observation_space, spaces.Dict) else ()
    holding = {
        "images": has_images,
        "continuous": isinstance(action_space, spaces.Box),
        "goals": "achieved_goal" in keys and "desired_goal" in keys,
    }
    return {tag for tag, holds in holding.items() if holds}


def category_sizes(space: spaces.Discrete | spaces.MultiDiscrete) -> list[int]:
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()


def require_bounds(space: spaces.Box, user: str) -> None:
    if not space.is_bounded():
        raise InputError(f"{user} needs actions with a finite range, not {space}")


def action_table(space: spaces.Space, bins: int = 2) -> np.ndarray:
    """Every action, [A, ...]. Each entry of a Box takes `bins` evenly spaced values."""
    if isinstance(space, spaces.Box):
        require_bounds(space, "Q-learning")
        values = [np.linspace(low, high, bins) for low, high in zip(space.low.flat, space.high.flat, strict=True)]
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = category_sizes(space)
        values = [start + np.arange(size) for start, size in zip(np.ravel(space.start), sizes, strict=True)]
    else:
        values = [np.arange(2)] * spaces.flatdim(space)
    if (count := math.prod(map(len, values))) > MOST_ACTIONS:
        remedy = "lower action_bins, or use sac" if isinstance(space, spaces.Box) else "use ppo"
        raise InputError(f"Q-learning takes at most {MOST_ACTIONS:,} actions, but {space} has {count:,}; {remedy}")
    return np.array(list(itertools.product(*values))).astype(space.dtype).reshape(count, *(space.shape or ()))


def outline(space: spaces.Space) -> str:
    """What of a space a network depends on. An agent can move between environments with the same outlines."""
    if isinstance(space, spaces.Dict):
        return f"Dict({', '.join(f'{key}: {outline(space[key])}' for key in sorted(space.spaces))})"
    if isinstance(space, spaces.Tuple):
        return f"Tuple({', '.join(map(outline, space.spaces))})"
    if isinstance(space, spaces.Discrete):
        return str(spaces.Discrete(int(space.n), start=int(space.start)))  # whatever its type of integer
    return f"Box{space.shape}" if isinstance(space, spaces.Box) else str(space)


def require_same_spaces(agent: HasSpaces, env: HasSpaces) -> None:
    pairs = {
        "observations": (agent.observation_space, env.observation_space),
        "actions": (agent.action_space, env.action_space),
    }
    for what, (needed, found) in pairs.items():
        if outline(needed) != outline(found):
            raise InputError(f"the agent's {what} are {outline(needed)}, but this env's are {outline(found)}")


def space_state(space: spaces.Space) -> State:
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "spaces": {key: space_state(part) for key, part in space.items()}}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "spaces": [space_state(part) for part in space.spaces]}
    if isinstance(space, ArrangedBox):
        layout = {"shape": list(space.layout.shape), "channels_first": space.layout.channels_first}
        return {"kind": "ArrangedBox", "low": space.low, "high": space.high, **layout}
    if isinstance(space, spaces.Box):
        return {"kind": "Box", "low": space.low, "high": space.high}
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
    assert isinstance(space, spaces.MultiBinary)
    return {"kind": "MultiBinary", "n": space.n}


def space_from_state(state: State) -> spaces.Space:
    arguments = {name: value for name, value in state.items() if name != "kind"}
    if state["kind"] == "Dict":
        return spaces.Dict({key: space_from_state(part) for key, part in state["spaces"].items()})
    if state["kind"] == "Tuple":
        return spaces.Tuple([space_from_state(part) for part in state["spaces"]])
    if state["kind"] == "ArrangedBox":
        return ArrangedBox(state["low"], state["high"], ImageLayout(tuple(state["shape"]), state["channels_first"]))
    if state["kind"] == "Box":
        arguments["dtype"] = state["low"].dtype
    return _SIMPLE[state["kind"]](**arguments)
