"""The records that pass between environments, rewards and learners. Arrays are time-major: [T steps, N envs, ...].

An observation is always one array. For a `Dict` space it is a structured array with a field per key, so that code
which only stores and indexes observations never needs to know.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from tfrl.core.randomness import Key

State = dict[str, Any]
"""What `state()` returns and `load_state()` takes: dicts and lists of arrays, numbers, strings and None."""

Metrics = dict[str, float]


class Stateful(Protocol):
    def state(self) -> State: ...

    def load_state(self, state: State) -> None: ...


class Table(Protocol):
    """Rows of observations: an array, or something that builds the rows that are asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


@dataclass(frozen=True)
class PhysicsState:
    """Where a step left N simulations, before any reset. It is for measuring exploration; no agent sees it."""

    poses: np.ndarray  # [N, D], positions and then velocities
    cells: np.ndarray  # [N] int, of a grid over poses


@dataclass(frozen=True)
class Step:
    """One step of N environments. An environment whose episode ended has already been reset."""

    observation: np.ndarray  # [N, ...]; where an episode ended, the first observation of the next one
    reward: np.ndarray  # [N] float64, the environment's own, summed over skipped frames
    terminated: np.ndarray  # [N] bool: the task ended, and nothing follows
    truncated: np.ndarray  # [N] bool: a time limit cut the episode short
    frames: np.ndarray  # [N] int, the control steps that this step took
    last_observations: dict[int, np.ndarray] = field(default_factory=dict)  # true last one of each ended episode
    episode_metrics: dict[int, Metrics] = field(default_factory=dict)  # what else an ended episode has to report
    physics_state: PhysicsState | None = None  # only control-suite tasks know
    lost_lives: list[int] = field(default_factory=list)  # the Atari games in which this step cost a life
    abandoned: list[int] = field(default_factory=list)  # episodes cut short to stagger them, which count in no score
    privileged: dict[str, np.ndarray] = field(default_factory=dict)  # [N, ...] of the observation that was answered

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated

    @staticmethod
    def join(steps: Sequence["Step"]) -> "Step":
        """The steps of consecutive groups of environments as one."""
        starts = itertools.accumulate((len(step.reward) for step in steps[:-1]), initial=0)
        arrays = [(step.observation, step.reward, step.terminated, step.truncated, step.frames) for step in steps]
        observation, reward, terminated, truncated, frames = map(np.concatenate, zip(*arrays, strict=True))
        known = [(step.physics_state.poses, step.physics_state.cells) for step in steps if step.physics_state]
        physics_state = PhysicsState(*map(np.concatenate, zip(*known, strict=True))) if known else None
        joined = Step(observation, reward, terminated, truncated, frames, physics_state=physics_state)
        joined.privileged.update(
            {name: np.concatenate([step.privileged[name] for step in steps]) for name in steps[0].privileged}
        )
        for start, step in zip(starts, steps, strict=True):
            joined.last_observations.update({start + env: last for env, last in step.last_observations.items()})
            joined.lost_lives.extend(start + env for env in step.lost_lives)
            joined.abandoned.extend(start + env for env in step.abandoned)
            joined.episode_metrics.update({start + env: metrics for env, metrics in step.episode_metrics.items()})
        return joined


@dataclass(frozen=True)
class Episode:
    """One finished episode, with the environment's own return."""

    total_reward: float
    length: int
    time: float  # seconds of training when it ended
    metrics: Metrics = field(default_factory=dict)
    backgrounds: str = ""  # what an evaluation showed behind the task, where tfrl draws it


@dataclass(frozen=True)
class Segment:
    """T steps of this rank's N environments.

    Each observation is stored once, in a table of R rows. Row t·N + n is what env n saw before step t, for t up to and
    including T. The true last observations of ended episodes follow. A *row* below T·N therefore also names a step,
    and indexes any [T, N, ...] array after `flat`.
    """

    observations: Table  # [R, ...]
    values: np.ndarray  # [R, S], one column per reward stream
    next_rows: np.ndarray  # [T, N], the row of the observation that each step really led to
    actions: np.ndarray  # [T, N, ...] as sampled, which is what log-probabilities score
    executed: np.ndarray  # [T, N, ...] as the environment received them: clipped or squashed
    log_probs: np.ndarray  # [T, N]
    rewards: np.ndarray  # [T, N], the environment's own
    terminated: np.ndarray  # [T, N]
    truncated: np.ndarray  # [T, N]
    key: Key
    carries: np.ndarray  # [R, C], what the policy remembered when it met each observation
    privileged: dict[str, np.ndarray] = field(default_factory=dict)  # [T, N, ...]; empty without that setting
    features: np.ndarray | None = None  # [R, F], the bonus's, standardised; only if an auxiliary loss reads them

    @property
    def steps(self) -> int:
        return len(self.rewards)

    @property
    def size(self) -> int:
        return self.rewards.size

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated


@dataclass(frozen=True)
class RewardStream:
    """Rewards that have a value head of their own."""

    name: str
    rewards: np.ndarray  # [T, N]
    discount: float
    episodic: bool  # False lets returns run on into the next episode


@dataclass(frozen=True)
class Batch:
    """What an on-policy learner trains on. Arrays are indexed by the segment's rows."""

    segment: Segment
    advantages: np.ndarray  # [T·N], summed over reward streams
    returns: np.ndarray  # [T·N, S], the targets of the value heads
    weights: np.ndarray | None = None  # [T·N] with a mean of 1 over all ranks, if some steps do not count


class Window(NamedTuple):
    """H steps of one episode, from each of B samples on."""

    inputs: Any  # [B, H + 1, ...]: their observations, and then the reader's arrays; the last one repeats past the end
    actions: Any  # [B, H, ...]
    rewards: Any  # [B, H]
    terminal: Any  # [B, H], 1 where the step ended the episode for good
    valid: Any  # [B, H], 1 where the episode has the step, and 0 past its end
    previous_rewards: Any = ()  # [B], where asked for: those of the steps before, and 0 at an episode's start


@dataclass(frozen=True)
class Transitions:
    """What an off-policy learner trains on. A target is `returns` + `discounts` · the next observation's value."""

    observations: np.ndarray  # [B, ...]
    actions: np.ndarray  # [B, ...], as the policy chose them
    returns: np.ndarray  # [B], the discounted sum of up to n rewards
    discounts: np.ndarray  # [B], γ to the power of those steps, or 0 after a termination
    next_observations: np.ndarray  # [B, ...]
    window: Window | None = None


@dataclass(frozen=True)
class Sequences:
    """The same for a learner with a memory: L steps, with observations from before and after them."""

    observations: np.ndarray  # [B, burn-in + L + n, ...]; where the episode has none, its nearest
    first_carry: np.ndarray  # [B, C], what the actor remembered at the first of them
    starts: np.ndarray  # [B, burn-in + L + n], where the carry is zero
    actions: np.ndarray  # [B, burn-in + L + n]
    returns: np.ndarray  # [B, L]
    discounts: np.ndarray  # [B, L]
    reaches: np.ndarray  # [B, L], the steps from each to its next observation; 0 beyond the episode's end


@dataclass(frozen=True)
class Trajectory:
    """One episode of L steps."""

    observations: np.ndarray  # [L, ...], each the one that its action answered
    actions: np.ndarray  # [L, ...]
    rewards: np.ndarray | None = None
    last_observation: np.ndarray | None = None  # what the last action led to
    terminated: bool = False


class Outcomes(NamedTuple):
    """What makes demonstrated steps whole transitions."""

    rewards: np.ndarray  # [steps]
    terminal: np.ndarray  # [steps] bool
    is_last: np.ndarray  # [steps] bool, of its episode
    last_observations: np.ndarray  # [episodes, ...]


@dataclass(frozen=True)
class Demonstrations:
    """An expert's steps, checked against the spaces of an environment."""

    observations: np.ndarray  # [steps, ...]
    actions: np.ndarray  # [steps, ...]
    episodes: int
    outcomes: Outcomes | None = None  # only for a learner with a replay


def average(steps: Sequence[Metrics]) -> Metrics:
    """Each metric's mean over the steps that report it."""
    names = dict.fromkeys(name for step in steps for name in step)
    return {name: float(np.mean([step[name] for step in steps if name in step])) for name in names}


def flat(array: np.ndarray) -> np.ndarray:
    """[T, N, ...] as [T·N, ...]."""
    return array.reshape(-1, *array.shape[2:])
