"""What a bonus remembers of each episode."""

from typing import Any

import numpy as np


def memories_by_row(current: list[dict[Any, Any]], ended: np.ndarray) -> list[dict[Any, Any]]:
    """The dict of each row's episode, for [T, N] endings. `current` moves on to the episodes under way after them."""
    rows = []
    for endings in ended:
        rows += current
        for env in np.flatnonzero(endings):
            current[env] = {}
    return rows
