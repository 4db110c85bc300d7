"""Ways to turn places in a store into what a learner trains on."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfrl.core.data import Sequences, Transitions, Window
from tfrl.replay.store import Store

MAX_SHARE = 0.9  # of the largest error in a sequence's priority; the rest is the mean (Kapturowski et al. 2019)


class Extent(NamedTuple):
    """The slots that a sample reads, where its episode has them."""

    before: int
    after: int
    stride: int = 1  # samples start at every so many steps of an episode


@dataclass(frozen=True)
class NStepTransform:
    """R = Σₖ γᵏ·rₖ over n steps, or as many as the episode has left. Only a termination stops the bootstrap."""

    n: int
    discount: float

    @property
    def extent(self) -> Extent:
        return Extent(0, self.n)

    def read(self, store: Store, places: np.ndarray, random: np.random.Generator) -> Transitions | Sequences:
        return self.transitions(store, places)

    def transitions(self, store: Store, places: np.ndarray) -> Transitions:
        returns, discounts, reaches = self.sums(store, places)
        later = store.observations(store.shifted(places, reaches))
        return Transitions(store.observations(places), store["action"][places], returns, discounts, later)

    def sums(self, store: Store, places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The returns, the discounts of the values that follow them, and the steps to those values."""
        reaches = np.minimum(store.ahead(places), self.n)
        steps = store.shifted(places[..., None], np.arange(self.n))
        is_taken = np.arange(self.n) < reaches[..., None]
        discounts = np.where(is_taken, self.discount * ~store["terminal"][steps], 1.0).cumprod(axis=-1)
        rewards = store["reward"][steps] * is_taken
        returns = rewards[..., 0] + (rewards[..., 1:] * discounts[..., :-1]).sum(axis=-1)
        return returns.astype(np.float32), discounts[..., -1].astype(np.float32), reaches

    def errors(self, store: Store, places: np.ndarray) -> np.ndarray:
        """By the values that the actors saw: those of the action taken, and of the best one."""
        returns, discounts, reaches = self.sums(store, places)
        later = store["best_value"][store.shifted(places, reaches)]
        return np.abs(returns + discounts * later - store["value"][places])


@dataclass(frozen=True)
class WindowTransform(NStepTransform):
    """Each transition with the `horizon` steps that start there."""

    horizon: int
    with_observations: bool = True
    with_previous_rewards: bool = False

    @property
    def extent(self) -> Extent:
        return Extent(int(self.with_previous_rewards), max(self.n, self.horizon))

    def read(self, store: Store, places: np.ndarray, random: np.random.Generator) -> Transitions:
        offsets, ahead = np.arange(self.horizon + 1), store.ahead(places)[:, None]
        within = store.shifted(places[:, None], np.minimum(offsets, ahead))
        seen = store.observations(within) if self.with_observations else ()
        steps = store.shifted(places[:, None], np.minimum(offsets[:-1], ahead - 1))
        valid = (offsets[:-1] < ahead).astype(np.float32)
        window = Window(
            seen, store["action"][steps], valid * store["reward"][steps], valid * store["terminal"][steps], valid
        )
        if self.with_previous_rewards:
            previous = (store.ages[places] > 0) * store["reward"][store.shifted(places, -1)]
            window = window._replace(previous_rewards=previous)
        return dataclasses.replace(self.transitions(store, places), window=window)


@dataclass(frozen=True)
class SequenceTransform(NStepTransform):
    """Sequences of n-step transitions within one episode. A place names the first step to learn from."""

    burn_in: int
    length: int
    stride: int

    @property
    def extent(self) -> Extent:
        return Extent(self.burn_in, self.length + self.n - 1, self.stride)

    def read(self, store: Store, places: np.ndarray, random: np.random.Generator) -> Sequences:
        offsets, ages = np.arange(-self.burn_in, self.length + self.n), store.ages[places][:, None]
        window = store.shifted(places[:, None], np.clip(offsets, -ages, store.ahead(places)[:, None]))
        steps = window[:, self.burn_in : self.burn_in + self.length]
        seen = store.observations(window), store["carry"][window[:, 0]], offsets <= -ages
        return Sequences(*seen, store["action"][window], *self.sums(store, steps))

    def errors(self, store: Store, places: np.ndarray) -> np.ndarray:
        offsets, ahead = np.arange(self.length), store.ahead(places)[:, None]
        is_real = offsets < ahead
        errors = super().errors(store, store.shifted(places[:, None], np.minimum(offsets, ahead))) * is_real
        return MAX_SHARE * errors.max(axis=1) + (1 - MAX_SHARE) * errors.sum(axis=1) / is_real.sum(axis=1)


@dataclass(frozen=True)
class HindsightTransform(NStepTransform):
    """Single steps, of which k in k + 1 get a goal that their episode reached later (Andrychowicz et al. 2017).

    Goals are drawn at each reading, so an episode's last steps are relabelled as often as its first.
    """

    goals: int
    reward: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of achieved and desired goals

    def read(self, store: Store, places: np.ndarray, random: np.random.Generator) -> Transitions:
        steps = self.transitions(store, places)
        chosen = np.flatnonzero(random.random(len(places)) < self.goals / (self.goals + 1))
        if not len(chosen):
            return steps
        later = store.shifted(places[chosen], random.integers(1, store.ahead(places[chosen]) + 1))
        goals, returns = store["observation"]["achieved_goal"][later], steps.returns.copy()
        steps.observations["desired_goal"][chosen] = steps.next_observations["desired_goal"][chosen] = goals
        returns[chosen] = self.reward(steps.next_observations["achieved_goal"][chosen], goals)
        return dataclasses.replace(steps, returns=returns)
