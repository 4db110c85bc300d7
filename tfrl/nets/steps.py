"""What a bonus or an auxiliary loss is shown: B steps, as arrays or as tensors."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.core.data import Segment, Table, Transitions, flat
from tfrl.core.errors import InputError, suggest
from tfrl.envs.spaces import observation_dtype
from tfrl.nets.augmentation import Augmenter
from tfrl.nets.inputs import as_vectors
from tfrl.nets.observations import Reader
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled

_REMEDIES = {
    "states": "; give privileged states",
    "masks": "; give privileged masks",
    "augmented_inputs": "; an auxiliary loss has them, given images and some augmentations",
    "later_features": "; an auxiliary loss has them, under an on-policy learner",
    "memories": "; only a bonus's reward has them",
}


class Steps:
    """Each field has a row for each step, and is made when it is first read, so the others cost nothing.

    observations, next_observations   raw; the next one is the true last one where an episode ended
    inputs, next_inputs               the same as tfrl's encoders take them
    augmented_inputs                  `inputs` with the `augmentations` of the run; only an auxiliary loss has them
    actions, action_vectors           as executed; the same as [B, A] floats, one-hot for categories
    rewards, ended, envs              the environment's reward, whether the episode ended, the env's global index
    memories                          a dict that belongs to the step's episode
    later_inputs, reach               the observation `horizon` steps on, or as many as its episode and segment allow
    later_actions, later_rewards      what lay between, [B, horizon, ...], with zeros beyond the reach
    later_features                    the bonus's standardised features after each of those steps, [B, horizon, F]
    states, masks                     the task's state vector and the body's pixels, with the `privileged` setting
    """

    def __init__(self, size: int, makers: Mapping[str, Callable[[], Any]]) -> None:
        self._size, self.makers = size, makers

    def __len__(self) -> int:
        return self._size

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self.makers:
            hint = _REMEDIES.get(name) or suggest(name, self.makers)
            raise InputError(f"these steps have no {name}{hint} (they have {', '.join(self.makers)})")
        setattr(self, name, self.makers[name]())
        return vars(self)[name]

    def including(self, **makers: Callable[[], Any]) -> "Steps":
        return Steps(self._size, {**self.makers, **makers})


class StepMaker:
    """Makes `Steps` for one agent's observations and actions."""

    def __init__(
        self,
        reader: Reader,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        augmentations: Sequence[str] = (),
    ) -> None:
        self._reader, self._observation_space, self._action_space = reader, observation_space, action_space
        self.augmenter = Augmenter(reader, augmentations) if augmentations else None
        self.vectors = Compiled(lambda actions: as_vectors(action_space, actions), any_batch=True)

    def of_arrays(self, observations: np.ndarray, actions: np.ndarray, next_observations: np.ndarray) -> Steps:
        """Steps that stand alone, each in an episode of its own."""
        rows = np.arange(len(actions))
        return self._between(observations, rows, actions, next_observations, rows).including(
            rewards=lambda: np.zeros(len(rows), np.float32),
            ended=lambda: np.zeros(len(rows), bool),
            envs=lambda: rows,
            memories=lambda: [{} for _ in rows],
        )

    def of_replay(self, steps: Transitions, random: np.random.Generator) -> Steps:
        """The next observation is `n_step` on, and the reward the discounted sum up to there."""
        rows = np.arange(len(steps.actions))
        between = self._between(steps.observations, rows, steps.actions, steps.next_observations, rows)
        if augmenter := self.augmenter:
            between = between.including(augmented_inputs=lambda: augmenter.of_arrays(steps.observations, random))
        return between.including(rewards=lambda: steps.returns.astype(np.float32), ended=lambda: steps.discounts == 0)

    def of_segment(self, segment: Segment, rows: np.ndarray, horizon: int = 1) -> Steps:
        table, envs = segment.observations, len(segment.key.envs)
        steps = self._between(table, rows, flat(segment.executed)[rows], table, flat(segment.next_rows)[rows])
        if augmenter := self.augmenter:
            steps = steps.including(augmented_inputs=lambda: augmenter.of_segment(segment, rows))

        @functools.cache
        def window() -> tuple[np.ndarray, np.ndarray]:
            """The rows of each step's window, [B, horizon], and which of them lie within reach."""
            ahead = rows[:, None] + envs * np.arange(horizon)
            within = np.minimum(ahead, segment.size - 1)
            ended = flat(segment.ended)[within]
            return within, (ahead < segment.size) & (np.cumsum(ended, axis=1) - ended == 0)

        def later(values: np.ndarray) -> np.ndarray:
            within, is_reached = window()
            return np.where(is_reached.reshape(*is_reached.shape, *[1] * (values.ndim - 1)), values[within], 0)

        def reach() -> np.ndarray:
            return window()[1].sum(axis=1)

        if (features := segment.features) is not None:
            steps = steps.including(later_features=lambda: later(features[flat(segment.next_rows)]))
        return steps.including(
            rewards=lambda: flat(segment.rewards)[rows].astype(np.float32),
            ended=lambda: flat(segment.ended)[rows],
            envs=lambda: np.asarray(segment.key.envs)[rows % envs],
            reach=reach,
            later_inputs=lambda: self._reader.take(table, flat(segment.next_rows)[rows + envs * (reach() - 1)]),
            later_actions=lambda: later(self.vectors(flat(segment.executed))),
            later_rewards=lambda: later(flat(segment.rewards).astype(np.float32)),
            **{name: functools.partial(flat(values).take, rows, 0) for name, values in segment.privileged.items()},
        )

    def example(self, horizon: int = 1, privileged: Mapping[str, tuple[int, ...]] | None = None) -> Steps:
        """Two steps of zeros, which show a function the shapes that it will get from a segment."""
        space, actions = self._observation_space, np.stack([copy.deepcopy(self._action_space).sample()] * 2)
        observations = np.zeros((2, *(space.shape or ())), observation_dtype(space))
        steps = self.of_arrays(observations, actions, observations)
        if self.augmenter:
            steps = steps.including(augmented_inputs=steps.makers["inputs"])
        types = {"states": np.float32, "masks": bool}
        return steps.including(
            reach=lambda: np.ones(2, np.int64),
            later_inputs=steps.makers["inputs"],
            later_actions=lambda: np.repeat(steps.action_vectors[:, None], horizon, axis=1),
            later_rewards=lambda: np.zeros((2, horizon), np.float32),
            **{
                name: functools.partial(np.zeros, (2, *shape), types[name])
                for name, shape in (privileged or {}).items()
            },
        )

    def _between(
        self, before: Table, rows: np.ndarray, actions: np.ndarray, after: Table, next_rows: np.ndarray
    ) -> Steps:
        makers = {
            "observations": lambda: before[rows],
            "next_observations": lambda: after[next_rows],
            "inputs": lambda: self._reader.take(before, rows),
            "next_inputs": lambda: self._reader.take(after, next_rows),
            "actions": lambda: actions,
            "action_vectors": lambda: self.vectors(actions),
        }
        return Steps(len(rows), makers)


class StepFunction:
    """A function of steps as tensors, and the fields that it turns out to need. Trying it once builds its layers."""

    def __init__(self, name: str, function: Callable[[Steps], Mapping[str, tf.Tensor]], example: Steps) -> None:
        self._function, self._names = function, [field for field in example.makers if field != "memories"]
        tried = Steps(2, {field: functools.partial(_tensors, example, field) for field in self._names})
        terms = function(tried)
        if not isinstance(terms, Mapping) or "loss" not in terms:
            raise InputError(f'{name}: loss must return a dict with the key "loss", not {type(terms).__name__}')
        for key, term in terms.items():
            if tuple(term.shape) != (2,):
                raise InputError(f"{name}: {key} must have one number for each step, but 2 steps gave {term.shape}")
        self._names = [field for field in self._names if field in vars(tried)]

    def reads(self, field: str) -> bool:
        return field in self._names

    def arguments(self, steps: Steps, without: Sequence[str] = ()) -> tuple[Any, ...]:
        return tuple(_arrays(getattr(steps, name)) for name in self._names if name not in without)

    def __call__(self, arguments: Sequence[Any], **given: Any) -> dict[str, tf.Tensor]:
        """`given` are the fields that `arguments` was told to go without."""
        fields = dict(zip([name for name in self._names if name not in given], arguments, strict=True)) | given
        steps = Steps(tf.nest.flatten(fields)[0].shape[0], {})
        vars(steps).update(fields)
        return dict(self._function(steps))


def _arrays(values: Any) -> Any:
    """Structured observations become a tuple of their parts, and doubles become floats."""
    if isinstance(values, tuple):
        return values
    if values.dtype.names:
        return tuple(_arrays(values[name]) for name in values.dtype.names)
    return np.ascontiguousarray(values, np.float32 if values.dtype == np.float64 else None)


def _tensors(steps: Steps, field: str) -> Any:
    return tf.nest.map_structure(tf.constant, _arrays(getattr(steps, field)))
