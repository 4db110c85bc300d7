"""A loss whose samples are spread over the ranks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfrl.backend import Compiled, keras, tf
from tfrl.data import Metrics
from tfrl.errors import RunError
from tfrl.optim.flat import FlatVariables
from tfrl.world import World

Terms = dict[str, tf.Tensor]
"""One number per sample, [B], under each name. "loss" is minimised, and the others are only reported."""


class Objective:
    """The mean of a per-sample loss over all ranks' samples, as if one process held them all.

    Each rank packs the sums of its gradients and terms, and its number of samples, into one vector, so a step costs
    one all-reduce and ranks may hold different numbers of samples. MPI stays outside the compiled graph.
    """

    def __init__(
        self,
        name: str,
        terms: Callable[..., Terms],
        variables: Sequence[keras.Variable],
        world: World,
        *,
        xla: bool = False,
    ) -> None:
        self.name = name
        self.parameters = FlatVariables(variables)
        self._terms = terms
        self._world = world
        self._term_names: list[str] = []
        self._sums = Compiled(self._local_sums, xla=xla)
        self._sums_and_gradient = Compiled(self._local_sums_and_gradient, xla=xla)

    def evaluate(self, *inputs: Any) -> Metrics:
        """The mean of each term."""
        return self._means(self._world.sum(self._sums(*inputs)))

    def gradient(self, *inputs: Any) -> tuple[np.ndarray, Metrics]:
        """The gradient of the mean loss, and the mean of each term. Both are finite, or every rank raises."""
        totals = self._world.sum(self._sums_and_gradient(*inputs))
        metrics = self._means(totals[self.parameters.size :])
        if not np.isfinite(totals).all():
            culprits = [name for name, value in metrics.items() if not np.isfinite(value)] or ["gradient"]
            raise RunError(
                f"non-finite {', '.join(culprits)} in the {self.name} update; try a smaller step size, "
                "or --eager to inspect the loss"
            )
        return totals[: self.parameters.size] / totals[-1], metrics

    def _means(self, totals: np.ndarray) -> Metrics:
        return dict(zip(self._term_names, (totals[:-1] / totals[-1]).tolist(), strict=True))

    def _local_sums(self, *inputs: Any) -> tf.Tensor:
        return self._pack(self._terms(*inputs))

    def _local_sums_and_gradient(self, *inputs: Any) -> tf.Tensor:
        with tf.GradientTape() as tape:
            terms = self._terms(*inputs)
        return tf.concat([self.parameters.gradient(tape, terms["loss"]), self._pack(terms)], axis=0)

    def _pack(self, terms: Terms) -> tf.Tensor:
        self._term_names = list(terms)
        sums = [tf.reduce_sum(tf.cast(term, tf.float32)) for term in terms.values()]
        return tf.stack([*sums, tf.cast(tf.size(terms["loss"]), tf.float32)])


def average(steps: Sequence[Metrics]) -> Metrics:
    """Each metric's mean over the steps that report it."""
    names = dict.fromkeys(name for step in steps for name in step)
    return {name: float(np.mean([step[name] for step in steps if name in step])) for name in names}
