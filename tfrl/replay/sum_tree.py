"""Drawing from a changing distribution in logarithmic time (Schaul et al. 2016)."""

import numpy as np

from tfrl.runtime.kernels import entry_point


class SumTree:
    """Node i holds the sum of nodes 2i and 2i + 1. Sums are made anew at each change, so no error builds up."""

    def __init__(self, size: int) -> None:
        first_leaf = 1 << max(size - 1, 0).bit_length()
        self._nodes = np.zeros(2 * first_leaf)
        self.leaves = self._nodes[first_leaf : first_leaf + size]  # for reading only

    @property
    def total(self) -> float:
        return float(self._nodes[1])

    def assign(self, places: np.ndarray, weights: np.ndarray | float) -> None:
        """If a place is named twice, its last weight counts."""
        _assign(self._nodes, np.ascontiguousarray(places, np.int64), np.full(len(places), weights, np.float64))

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The places at which the running sum passes these fractions of the total. None has a weight of 0."""
        places = np.empty(len(fractions), np.int64)
        _find(self._nodes, fractions * self.total, places)
        return places


@entry_point
def _assign(nodes: np.ndarray, places: np.ndarray, weights: np.ndarray) -> None:
    for each in range(len(places)):
        node = len(nodes) // 2 + places[each]
        nodes[node] = weights[each]
        while node > 1:
            node //= 2
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]


@entry_point
def _find(nodes: np.ndarray, sums: np.ndarray, places: np.ndarray) -> None:
    for each in range(len(sums)):
        node, rest = 1, sums[each]
        while node < len(nodes) // 2:
            node *= 2
            if rest >= nodes[node] and nodes[node + 1] > 0:  # rounding could otherwise lead into an empty branch
                rest -= nodes[node]
                node += 1
        places[each] = node - len(nodes) // 2
