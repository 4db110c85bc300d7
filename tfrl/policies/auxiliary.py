"""Losses that train a policy's encoder beside the learner's own."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tfrl.config.resolve import Config
from tfrl.nets.parts import Part
from tfrl.nets.steps import StepFunction, StepMaker, Steps
from tfrl.nets.weights import Networks
from tfrl.runtime.backend import tf

Encode = Callable[[Any], tf.Tensor]

_PREPARED = {name: name for name in ("inputs", "next_inputs", "later_inputs", "augmented_inputs")}
_PREPARED |= {"observations": "inputs", "next_observations": "next_inputs"}


class AuxiliaryLoss(Part):
    """Subclasses set their layers as attributes in `build`, and give `loss`. Each key is logged as <name>/<key>."""

    horizon = 1  # the steps that the `later_` fields span

    def __init__(self, config: Config, policy: Any, action_size: int, state_size: int) -> None:
        super().__init__(config)
        self.policy = policy
        self.action_size, self.state_size = action_size, state_size  # the widths of `action_vectors` and `states`

    def build(self, feature_size: int) -> None:
        """`feature_size` is the width of what `encode` gives."""

    def loss(self, steps: Steps, encode: Encode) -> Mapping[str, tf.Tensor]:
        """One number for each step under each key, of which "loss" is minimised.

        `encode` is the policy's reader and torso. It takes raw observations or a field of inputs.
        """
        raise NotImplementedError


class AuxiliaryLosses:
    """All of a run's, as a learner takes them. The steps' own observations pass through the encoder only once."""

    def __init__(
        self, losses: Sequence[AuxiliaryLoss], weight: float, maker: StepMaker, example: Callable[[int], Steps]
    ) -> None:
        self.maker, self.losses, self._weight = maker, losses, weight
        self._functions = []
        for loss in losses:
            loss.build(loss.policy.encoder.output_shape[-1])
            self._functions.append(StepFunction(loss.name, functools.partial(_terms_of, loss), example(loss.horizon)))
        self.networks = Networks(
            **{f"{loss.name} {name}": layer for loss in losses for name, layer in loss.layers().items()}
        )

    def read(self, field: str) -> bool:
        """Whether any of them uses this field of its steps."""
        return any(function.reads(field) for function in self._functions)

    def arguments(self, steps_of: Callable[[int], Steps], without: Sequence[str] = ("inputs",)) -> tuple[Any, ...]:
        """`steps_of` gives a minibatch's steps for a horizon. The learner has its own copy of the fields `without`."""
        pairs = zip(self.losses, self._functions, strict=True)
        return tuple(function.arguments(steps_of(loss.horizon), without) for loss, function in pairs)

    def terms(self, arguments: Sequence[Any], **given: Any) -> dict[str, tf.Tensor]:
        terms: dict[str, tf.Tensor] = {}
        for loss, function, own in zip(self.losses, self._functions, arguments, strict=True):
            terms |= {f"{loss.name}/{key}": term for key, term in function(own, **given).items()}
        return {"loss": self._weight * tf.add_n([terms[f"{loss.name}/loss"] for loss in self.losses]), **terms}


def _terms_of(loss: AuxiliaryLoss, steps: Steps) -> Mapping[str, tf.Tensor]:
    def encode(observations: Any) -> tf.Tensor:
        field = next((name for name, value in vars(steps).items() if value is observations), "")
        if field in _PREPARED:
            return loss.policy.encode(getattr(steps, _PREPARED[field]))
        return loss.policy.encode(loss.policy.reader.arrays_in_graph(tf.nest.flatten(observations)))

    return loss.loss(steps, encode)
