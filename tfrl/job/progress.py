"""How far a run has come, and where its time goes."""

import collections
import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tfrl.core.data import Episode, Metrics, State
from tfrl.core.endings import heartbeat

RECENT_EPISODES = 100


@dataclass
class Progress:
    iteration: int = 0  # never reset, since random streams are keyed by it
    timesteps: int = 0
    frames: int = 0
    episodes: int = 0
    wall_time: float = 0.0
    timed_steps: int = 0  # without each process's first iteration, which compiles graphs
    timed_seconds: float = 0.0
    best_return: float | None = None
    best_success: float = 0.0  # the success rate that came with it, for a task that reports one
    recent_returns: list[float] = field(default_factory=list)
    recent_lengths: list[int] = field(default_factory=list)

    def add_episodes(self, episodes: Sequence[Episode]) -> None:
        self.episodes += len(episodes)
        self.recent_returns = [*self.recent_returns, *(each.total_reward for each in episodes)][-RECENT_EPISODES:]
        self.recent_lengths = [*self.recent_lengths, *(each.length for each in episodes)][-RECENT_EPISODES:]

    def forget_episodes(self) -> None:
        """For a new run directory, whose records are of its own episodes."""
        self.episodes, self.best_return, self.recent_returns, self.recent_lengths = 0, None, [], []
        self.best_success = 0.0

    def improves_on_best(self, score: float, success: float = 0.0) -> bool:
        """Notes a score, and says whether it is the best so far. The success rate counts first."""
        has_best = self.best_return is not None
        if math.isnan(score) or (has_best and (success, score) <= (self.best_success, self.best_return)):
            return False
        self.best_return, self.best_success = score, success
        return True

    @property
    def episode_return(self) -> float:
        return _mean(self.recent_returns)

    @property
    def episode_length(self) -> float:
        return _mean(self.recent_lengths)

    @property
    def steps_per_second(self) -> float:
        return self.timed_steps / self.timed_seconds if self.timed_seconds else math.nan

    def state(self) -> State:
        return dataclasses.asdict(self)


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else math.nan


class Stopwatch:
    """Times one iteration and its named parts. `offset` is the run's wall time when it starts."""

    def __init__(self, offset: float = 0.0) -> None:
        self._offset = offset
        self._start = self._since = time.perf_counter()
        self._current: str | None = None
        self.last_part: str | None = None  # the one under way, or else the one before
        self._parts: dict[str, float] = collections.defaultdict(float)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    @property
    def wall_time(self) -> float:
        return self._offset + self.elapsed

    def switch(self, name: str | None) -> None:
        """Ends the part under way, and starts another or none."""
        now = time.perf_counter()
        if self._current:
            self._parts[self._current] += now - self._since
        self._current, self._since, self.last_part = name, now, name or self.last_part
        heartbeat.beat()

    @contextlib.contextmanager
    def part(self, name: str) -> Iterator[None]:
        self.switch(name)
        yield
        self.switch(None)

    def shares(self) -> Metrics:
        total = self.elapsed
        shares = {f"time/{name}": seconds / total for name, seconds in self._parts.items()}
        return shares | {"time/other": 1 - sum(shares.values())}
