"""What a trainer may ask of a group of environments."""

from collections.abc import Sequence
from typing import Protocol

import gymnasium
import numpy as np

from tfrl.core.data import State, Step
from tfrl.core.randomness import stream


class EnvBatch(Protocol):
    """Environments that step together and start their next episode in the step that ends the last."""

    num_envs: int
    observation_space: gymnasium.Space  # of one environment
    action_space: gymnasium.Space
    description: str  # one line for people
    files: list[str]  # the background files in use
    exact: bool  # whether the last `load_state` restored every environment

    def reset(self) -> np.ndarray:
        """Starts an episode everywhere and returns the observations, [N, ...]."""

    def step(self, actions: np.ndarray) -> Step:
        """Takes actions within the space's bounds. Later steps leave the returned arrays alone."""

    def picture(self, index: int, size: int) -> np.ndarray:
        """One environment for people to watch, uint8 [H, W, 3], with `size` pixels on its longer side."""

    def state(self) -> list[State | None]:
        """An entry per environment, which is None if it cannot be restored."""

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        """Continues from entries of any batch of the same settings and returns the observations.

        An environment that cannot be restored starts a new episode.
        """

    def close(self) -> None: ...


def model_bytes(batch: object) -> tuple[int, int]:
    """What MuJoCo models and their renderers take for each process, and for each environment, if the batch knows."""
    return getattr(batch, "model_bytes", (0, 0))


class EpisodeSeeds:
    """One environment's sequence of seeds. All that is random in an episode follows from that episode's seed."""

    def __init__(self, seed: int, index: int, evaluation: bool) -> None:
        self._random = stream(seed, "evaluation episodes" if evaluation else "episodes", index)
        self.current: int | None = None

    def next(self) -> int:
        # Some environments pass their seed to libraries that take a signed 32-bit integer.
        self.current = int(self._random.integers(2**31))
        return self.current

    def state(self) -> State:
        return {"random": self._random.bit_generator.state, "current": self.current}

    def load_state(self, state: State) -> int:
        """Returns the seed of the episode that was under way."""
        self._random.bit_generator.state = state["random"]
        self.current = int(state["current"])
        return self.current
