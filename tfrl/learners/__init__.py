"""The algorithms. A learner sees batches, never environments or files, and no algorithm inherits from another."""

from typing import Any, Protocol

import numpy as np

from tfrl.core.data import Batch, Metrics, Stateful


class Learner(Stateful, Protocol):
    def update(self, batch: Batch, fraction_done: float) -> Metrics:
        """Improves the policy on all ranks' batches. `fraction_done` is how far the run has come, for schedules."""


class Central(Stateful, Protocol):
    """A learner whose steps rank 0 takes alone. The other ranks follow its weights."""

    @property
    def steps(self) -> int:
        """The gradient steps that led to this rank's weights."""

    def position(self) -> Any: ...

    def adopt(self, position: Any) -> None: ...


class AsynchronousLearner(Central, Protocol):
    def gradient(self, batch: Any) -> np.ndarray:
        """What this rank's batch says of the weights that this rank holds."""

    def apply(self, gradient: np.ndarray, fraction_done: float) -> Metrics:
        """Takes a step along any rank's gradient."""
