"""Actions that take effect late, as they do over a real robot's link."""

import collections
from typing import Any

import numpy as np


class ActionDelay:
    """For one environment. An episode's first action also fills the wait, since no action is neutral for a servo."""

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self.pending: collections.deque[Any] = collections.deque()

    def restart(self, pending: Any = ()) -> None:
        self.pending = collections.deque(pending)

    def exchange(self, action: Any) -> Any:
        """Takes a new action, and gives the one that is due."""
        if not self._steps:
            return action
        action = action.copy() if isinstance(action, np.ndarray) else action
        self.pending.extend([action] * (self._steps + 1 - len(self.pending)))
        return self.pending.popleft()
