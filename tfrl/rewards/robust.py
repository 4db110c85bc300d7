"""The robust Dynamic Bottleneck, which is curious only about what the agent controls or is rewarded for.

    o ── encoder ──> φ(o) ── Dynamic Bottleneck ──> q(z | φ(o), a)

The encoder is the policy's, or one of its own that learns control features. No gradient of the bottleneck reaches it,
or it would learn the video, which is easy to predict.

The information that z holds about a transition is its posterior's KL from the marginal of z. The paper's prior N(0, I)
only bounds that, and rewards extreme transitions however often they recur. So the bonus takes the KL from a mixture of
recent posteriors. It is joined with how far the transition's motion m lies from the episode's earlier ones:

    m = (φ(o′), φ(o′) − φ(o))        bonus = log(1 + KL · meanᵢ ‖m − mᵢ‖)        over the 3 nearest

The logarithm keeps the rare frame whose background fools the encoder from outweighing all the others.
"""

import dataclasses
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.curiosity import BottleneckSettings
from tfrl.core.data import Metrics, Segment, State, flat
from tfrl.nets.observations import ObservationReader
from tfrl.nets.steps import Steps
from tfrl.ops.marginal import Marginal
from tfrl.ops.reservoir import Reservoir
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.bottleneck import DynamicBottleneck
from tfrl.rewards.control_features import ControlFeatures
from tfrl.rewards.policy_features import PolicyFeatures
from tfrl.runtime.graphs import Compiled

NEIGHBOURS = 3
REMEMBERED = 250  # an episode's latest motions
MIXED = 1024  # transitions, whose posteriors stand for the marginal
AGEING = 0.03  # per update, of their keys in [0, 1). Old ones must give way, since the features drift
SOFTNESS = 25.0  # in nats. Less tells new states better, but lets the background's noise in and explores less far


class RobustBottleneck(Bonus):
    name = "rdb"
    Settings = BottleneckSettings
    chunk_size = 1024  # so that many steps of an episode are compared with its memory at once

    def build(self) -> None:
        is_shared = self.settings.rdb_features == "policy"
        self.control = PolicyFeatures(self.context) if is_shared else ControlFeatures(self.context, self.action_size)
        vectors = ObservationReader(spaces.Box(-np.inf, np.inf, (self.control.size,)), "mlp", standardized=False)
        self.bottleneck = DynamicBottleneck(dataclasses.replace(self.context, reader=vectors))
        self._posterior = Compiled(
            lambda features, actions: tuple(self.bottleneck.posterior([self.bottleneck.encode((features,)), actions])),
            any_batch=True,
        )
        self._remember(Reservoir())

    def features(self, observations: np.ndarray) -> np.ndarray:
        return self.control(self.reader.arrays(observations))

    def reward(self, steps: Steps) -> np.ndarray:
        episodes: dict[int, list[int]] = {}
        for row, memory in enumerate(steps.memories):
            episodes.setdefault(id(memory), []).append(row)
        firsts = [rows[0] for rows in episodes.values()]  # each other observation was the next one of an earlier row
        after, starts = self.control(steps.next_inputs), self.control(tuple(each[firsts] for each in steps.inputs))
        before, distances = np.empty_like(after), np.empty(len(steps))
        for rows, start in zip(episodes.values(), starts, strict=True):
            before[rows] = [start, *after[rows[:-1]]]
            distances[rows] = _episodic_distances(steps.memories[rows[0]], before[rows], after[rows])
        means, stds = self._posterior(before, steps.action_vectors)
        return np.log1p(self._marginal.divergences(means, stds, SOFTNESS) * distances)

    def update(self, segment: Segment) -> Metrics:
        features, metrics = self.control.update(segment)
        metrics |= self.bottleneck.update(dataclasses.replace(segment, observations=features))

        rows = np.column_stack([features[: segment.size], self.context.maker.vectors(flat(segment.executed))])
        keys = flat(segment.key.per_env("rdb marginal", lambda random: random.random(segment.steps)))
        aged = Reservoir(self._recent.rows, self._recent.keys + AGEING)
        self._remember(aged.offered(rows, keys, MIXED, self.world))
        return metrics

    def _remember(self, recent: Reservoir) -> None:
        """Rows are features and actions, so that their posteriors follow the model. With none, the prior stands in."""
        self._recent, origin = recent, np.zeros((1, self.settings.db_latent_size))
        members = self._posterior(*np.hsplit(recent.rows, [self.control.size])) if len(recent) else (origin, origin + 1)
        self._marginal = Marginal(*members)

    def state(self) -> State:
        recent = dataclasses.asdict(self._recent)
        return {"control": self.control.state(), "bottleneck": self.bottleneck.state(), "recent": recent}

    def load_state(self, state: State) -> None:
        self.control.load_state(state["control"])
        self.bottleneck.load_state(state["bottleneck"])
        self._remember(Reservoir.from_state(state["recent"]))


def _episodic_distances(memory: dict[Any, Any], before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For consecutive steps of one episode, the mean distance from the nearest earlier motions, which they then join.

    The features may have been trained since the last of those. It ended where the first step begins, so the change
    of that one place moves them all, and drift does not count as motion.
    """
    size = before.shape[1]
    seen = memory.get("seen", _motions(before[:1], before[:1]))
    drift = np.concatenate([before[0] - seen[-1, :size], np.zeros(size, np.float32)])
    motions = np.concatenate([seen + drift, _motions(before, after)])
    memory["seen"] = motions[-REMEMBERED:]

    centred = (motions - motions[-1]).astype(np.float64)
    lengths = np.square(centred).sum(axis=1)
    squares = lengths[len(seen) :, None] + lengths - 2 * centred[len(seen) :] @ centred.T
    ages = np.arange(len(seen), len(motions))[:, None] - np.arange(len(motions))
    nearest = np.sort(np.where((ages > 0) & (ages <= REMEMBERED), np.abs(squares), np.inf))[:, :NEIGHBOURS]
    return np.mean(np.sqrt(nearest), axis=1, where=np.isfinite(nearest))


def _motions(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where each step ends and how it got there. Without the second part, no speed would be new."""
    return np.concatenate([after, after - before], axis=1)
