"""The algorithms. A learner sees batches, never environments or files, and no learner inherits from another."""

from typing import Protocol

from tfrl.data import Batch, Metrics, Stateful


class Learner(Stateful, Protocol):
    def update(self, batch: Batch, fraction_done: float) -> Metrics:
        """Improves the policy on all ranks' batches. `fraction_done` is how far the run has come, for schedules."""
