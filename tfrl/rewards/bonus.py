"""The base of every bonus, so that bonuses differ only in their method."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.config.resolve import Config
from tfrl.config.settings.curiosity import CuriositySettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.data import Metrics, Segment, State, average
from tfrl.core.errors import InputError
from tfrl.nets.inputs import vector_size
from tfrl.nets.observations import ObservationReader, Reader
from tfrl.nets.parts import Part
from tfrl.nets.steps import StepFunction, StepMaker, Steps
from tfrl.nets.weights import Networks
from tfrl.ops.minibatches import minibatches
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective, Terms
from tfrl.policies.policy import Policy
from tfrl.rewards import CHUNK_SIZE
from tfrl.rewards.networks import make_encoder
from tfrl.runtime.backend import keras, tf
from tfrl.runtime.graphs import Compiled
from tfrl.world import World


@dataclass(frozen=True)
class Context:
    config: Config
    reader: ObservationReader  # the policy's own
    maker: StepMaker
    action_space: spaces.Space
    world: World
    xla: bool  # which speeds up small networks and minibatches, but takes seconds to compile
    policy: Callable[[], Policy]  # which is made after the bonus, so not for `build`


class Bonus(Part):
    """A reward for exploring. Give `reward`, or for one that learns `build` and `loss`; the rest is done here.

    What `state` returns must be the same on every rank. What belongs to an episode goes into `steps.memories`.
    """

    encoder: Any = None
    chunk_size = CHUNK_SIZE
    reward_term = "loss"  # the key of `loss` that is the reward, unless `reward` is given
    own_discount: float | None = None  # gives the bonus a value head of its own, whose returns run across episodes
    policy_reader: Reader | None = None  # what the policy sees, if the bonus decides that

    def __init__(self, context: Context) -> None:
        super().__init__(context.config)
        self.context, self.reader, self.world = context, context.reader, context.world
        self.action_space, self.action_size = context.action_space, vector_size(context.action_space)
        self.feature_size = context.config[PolicySettings].feature_size
        self._adam: Adam | None = None
        self._features = Compiled(self.encode, any_batch=True)
        self.build()
        if type(self).loss is not Bonus.loss:
            self._loss = StepFunction(self.name, self.loss, context.maker.example())
            self._adam = self.make_adam(self._loss, Networks(**self.layers()).variables)
            self._reward = Compiled(lambda *arguments: self._loss(arguments)[self.reward_term], any_batch=True)
        elif type(self).reward is Bonus.reward:
            raise InputError(f"the bonus {self.name} needs a method reward(steps) or loss(steps)")

    # What a bonus says

    def build(self) -> None:
        """Sets layers as attributes. They are seeded, trained and saved."""

    def reward(self, steps: Steps) -> np.ndarray:
        """The unscaled reward of each of B steps, which come in the order of time."""
        return self._reward(*self._loss.arguments(steps))

    def loss(self, steps: Steps) -> Mapping[str, tf.Tensor]:
        """One number for each step under each key, of which "loss" is minimised. The steps are tensors."""
        raise NotImplementedError

    def update(self, segment: Segment) -> Metrics:
        """Trains on all ranks' segments."""
        if self._adam is None:
            return {}
        steps = (self.context.maker.of_segment(segment, rows) for rows in self.all_minibatches(segment))
        return self.descend([self._loss.arguments(each)] for each in steps)

    def features(self, observations: np.ndarray) -> np.ndarray:
        """What the bonus knows of raw observations, [B, F]: by default, what `encode` gives."""
        if self.encoder is None:
            return np.zeros((len(observations), 0), np.float32)
        return self._features(self.reader.arrays(observations))

    def state(self) -> State:
        adam = {"adam": self._adam.state()} if self._adam else {}
        return {"networks": Networks(**self.layers()).state()} | adam

    def load_state(self, state: State) -> None:
        Networks(**self.layers()).load_state(state["networks"])
        if self._adam:
            self._adam.load_state(state["adam"])

    # What it may use

    def make_encoder(self) -> keras.Model:
        """A new network of the policy's shape, with `feature_size` outputs. Set it as `encoder`."""
        return make_encoder(self.reader.inputs, self.context.config[PolicySettings])

    def encode(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        """The `encoder`'s features of `steps.inputs` or `steps.next_inputs`."""
        return self.encoder(self.reader(inputs))

    def make_adam(self, terms: Callable[..., Terms], variables: Sequence[keras.Variable]) -> Adam:
        return Adam(Objective(self.name, terms, variables, self.world, xla=self.context.xla))

    @property
    def step_size(self) -> float:
        return self.context.config[CuriositySettings].curiosity_lr or 0.0

    @property
    def epochs(self) -> range:
        return range(self.context.config[CuriositySettings].curiosity_epochs or 0)

    def minibatches(self, segment: Segment, epoch: int) -> list[np.ndarray]:
        count = self.context.config[CuriositySettings].curiosity_minibatches or 1
        return minibatches(segment.key, segment.steps, count, self.name, epoch)

    def all_minibatches(self, segment: Segment) -> list[np.ndarray]:
        return [rows for epoch in self.epochs for rows in self.minibatches(segment, epoch)]

    def descend(self, arguments: Iterable[Sequence[Any]]) -> Metrics:
        """A step of the bonus's Adam for each minibatch's arguments. Returns the mean metrics."""
        assert self._adam is not None
        with self._adam.sharded():
            return average([self._adam.step(*each, step_size=self.step_size) for each in arguments])
