"""An episode with the agent's attention, values and bonuses, and how much of that attention is on the body."""

import collections
import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.observations import DEPTH_SUFFIX
from tfrl.core.spaces import require_same_spaces
from tfrl.envs import EnvBatch, make_batch
from tfrl.inference.saliency import SPOT_SD, Moment, Saliency
from tfrl.model.model import Model

NEAR = 2 * SPOT_SD  # of a side: a spot this far from the body still blurs it
Transition = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # a `Moment` without the bonus's memory


@dataclass(frozen=True)
class Explanation:
    curves: dict[str, np.ndarray]  # "value" and any "bonus", for every step
    steps: list[int]  # those that the rest has an entry for
    frames: np.ndarray  # uint8 [K, H, W, 3]
    maps: dict[str, np.ndarray]  # "policy", "value" and any "bonus", [K, H, W]
    bodies: np.ndarray | None = None  # bool [K, H, W]: where the body is in any frame of the stack
    kept: np.ndarray | None = None  # the frames as the foreground shows them to the agent

    @functools.cached_property
    def shares(self) -> dict[str, dict[str, float | None]]:
        """Under "on_body" and "near_body": that region's share of the picture, and of each map's attention.

        Every frame counts alike. A share is None for an output that no spot changed.
        """
        if self.bodies is None:
            return {}
        reach = max(1, round(NEAR * self.bodies.shape[1]))
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
        near = np.stack([cv2.dilate(body.astype(np.uint8), disc) for body in self.bodies]) > 0
        maps = {"picture": np.ones(near.shape), **self.maps}
        return {
            region: {name: _share(each, masks) for name, each in maps.items()}
            for region, masks in {"on_body": self.bodies, "near_body": near}.items()
        }


def explain_episode(
    model: Model, settings: EnvSettings, seed: int, most_steps: int, count: int, image: str = ""
) -> Explanation:
    """Plays the first evaluation episode with the most likely actions, and maps `count` of its steps."""
    saliency, transitions, bodies = Saliency(model, image), [], []
    settings, torso = dataclasses.replace(settings, env_workers=0), model.config[PolicySettings].torso
    envs = make_batch(settings, [0], seed, evaluation=True, torso=torso)
    with contextlib.closing(envs):
        require_same_spaces(model, envs)
        find_body = _body_finder(envs, saliency.key)
        observation, carry = envs.reset(), model.policy.first_carry(1)
        stack: collections.deque[np.ndarray] = collections.deque(maxlen=model.frame_stack)
        for _ in range(most_steps):
            if find_body:
                stack.append(find_body())
                bodies.append(np.any(stack, axis=0))
            action, next_carry = model.policy.act(model.shown(observation), carry)
            step = envs.step(action)
            reached = step.last_observations[0][None] if step.ended[0] else step.observation
            transitions.append((observation, carry, action, reached))
            observation, carry = step.observation, next_carry
            if step.ended[0]:
                break
    explanation = explain(saliency, transitions, count)
    return dataclasses.replace(explanation, bodies=np.array(bodies)[explanation.steps] if bodies else None)


def explain_observations(model: Model, saliency: Saliency, observations: np.ndarray, count: int) -> Explanation:
    """For two or more observations in a row, with the actions that the policy would most likely take there now."""
    transitions, carry = [], model.policy.first_carry(1)
    for time in range(len(observations) - 1):
        observation = observations[time : time + 1]
        action, next_carry = model.policy.act(model.shown(observation), carry)
        transitions.append((observation, carry, action, observations[time + 1 : time + 2]))
        carry = next_carry
    return explain(saliency, transitions, count)


def explain(saliency: Saliency, transitions: Sequence[Transition], count: int) -> Explanation:
    """Maps `count` evenly spread steps, or all if there are fewer."""
    count = min(count, len(transitions))
    steps = [(2 * place + 1) * len(transitions) // (2 * count) for place in range(count)]
    memory: dict[object, object] = {}
    levels, frames, kept, maps = [], [], [], []
    for time, transition in enumerate(transitions):
        moment = Moment(*transition, copy.deepcopy(memory) if time in steps else {})
        levels.append(saliency.levels(moment, memory))
        if time in steps:
            frames.append(saliency.frame(moment.observation))
            kept.append(saliency.kept(moment.observation))
            maps.append(saliency.maps(moment))
    curves = {name: np.array([each[name] for each in levels]) for name in levels[-1]}
    by_name = {name: np.stack([each[name] for each in maps]) for name in maps[-1]}
    return Explanation(curves, steps, np.stack(frames), by_name, kept=None if kept[0] is None else np.array(kept))


def _body_finder(envs: EnvBatch, key: str) -> Callable[[], np.ndarray] | None:
    """Without the floor, even in a scene that shows one."""
    own: Any = envs
    if not hasattr(own, "sensors"):
        return None
    camera = own.sensors.names.index(key.removesuffix(DEPTH_SUFFIX)) if key else 0
    return lambda: own.view.mask([0], camera, scenery="none")[0]


def _share(maps: np.ndarray, masks: np.ndarray) -> float | None:
    totals, within = maps.sum(axis=(1, 2)), (maps * masks).sum(axis=(1, 2))
    return float(np.mean(within[totals > 0] / totals[totals > 0])) if totals.any() else None
