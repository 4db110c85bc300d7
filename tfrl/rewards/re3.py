"""Random encoders for efficient exploration (Seo et al. 2021).

Under a fixed random encoder φ, the distance to the k-th nearest of the past estimates the entropy of the states:

    bonus = log(1 + ‖φ(o′) − φₖ‖)
"""

import dataclasses

import numpy as np

from tfrl.core.data import Metrics, Segment, State, flat
from tfrl.nets.steps import Steps
from tfrl.ops.neighbours import Neighbours
from tfrl.ops.reservoir import Reservoir
from tfrl.rewards import in_chunks
from tfrl.rewards.bonus import Bonus

NEIGHBOUR = 3
REMEMBERED = 8192  # features, in a uniform sample of the past


class RE3(Bonus):
    def build(self) -> None:
        self.encoder = self.make_encoder()
        self._memory = Reservoir()

    def reward(self, steps: Steps) -> np.ndarray:
        if not len(self._memory):
            return np.zeros(len(steps), np.float32)
        return np.log1p(self._past.distances(self._features(steps.next_inputs), NEIGHBOUR).max(axis=1))

    def update(self, segment: Segment) -> Metrics:
        table, reached = segment.observations, flat(segment.next_rows)
        features = in_chunks(lambda rows: self._features(self.reader.take(table, reached[rows])), segment.size)
        keys = flat(segment.key.per_env("re3 memory", lambda random: random.random(segment.steps)))
        self._remember(self._memory.offered(features, keys, REMEMBERED, self.world))
        return {}

    def _remember(self, memory: Reservoir) -> None:
        self._memory = memory
        if len(memory):
            self._past = Neighbours(memory.rows)

    def state(self) -> State:
        return super().state() | {"memory": dataclasses.asdict(self._memory)}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self._remember(Reservoir.from_state(state["memory"]))
