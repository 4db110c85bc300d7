"""The robust Dynamic Bottleneck, which is curious only about what the agent controls or is paid for.

    o ── control features ──> φ(o) ── Dynamic Bottleneck ──> KL(q(z | φ(o), a) ‖ N(0, I))

No gradient of the bottleneck reaches the features, or they would learn the video, which is easy to predict. The KL says
how unusual a transition is for the run. It is joined with how far the transition leads from where its episode has been:

    bonus = √KL · meanᵢ ‖φ(o′) − φᵢ‖        over the 3 nearest of the episode's observations so far
"""

import dataclasses

import numpy as np
from gymnasium import spaces

from tfrl.config.curiosity import BottleneckSettings, CuriositySettings
from tfrl.core.data import Metrics, Segment, State
from tfrl.nets.observations import ObservationReader
from tfrl.nets.steps import Steps
from tfrl.ops.minibatches import epochs
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.bottleneck import DynamicBottleneck
from tfrl.rewards.control_features import ControlFeatures, window_count

NEIGHBOURS = 3
REMEMBERED = 250  # an episode's latest observations


class RobustBottleneck(Bonus):
    name = "rdb"
    Settings = BottleneckSettings

    def build(self) -> None:
        self.control = ControlFeatures(self.context, self.action_size)
        vectors = ObservationReader(spaces.Box(-np.inf, np.inf, (self.control.size,)), "mlp", standardized=False)
        self.bottleneck = DynamicBottleneck(dataclasses.replace(self.context, reader=vectors))

    def features(self, observations: np.ndarray) -> np.ndarray:
        return self.control(self.reader.arrays(observations))

    def reward(self, steps: Steps) -> np.ndarray:
        before, after = self.control(steps.inputs), self.control(steps.next_inputs)
        distances = np.empty(len(steps))
        for row, memory in enumerate(steps.memories):
            seen = memory.get("seen", before[row : row + 1])
            distances[row] = np.sqrt(np.sort(np.square(seen - after[row]).sum(axis=1))[:NEIGHBOURS]).mean()
            memory["seen"] = np.concatenate([seen[1 - REMEMBERED :], after[row : row + 1]])
        kl = self.bottleneck.reward(steps.including(inputs=lambda: (before,)))
        return np.sqrt(np.maximum(kl, 0)) * distances

    def update(self, segment: Segment) -> Metrics:
        count = self.context.config[CuriositySettings].curiosity_minibatches or 1
        windows = epochs(segment.key, window_count(segment.steps), count, self.name, len(self.epochs))
        metrics = self.control.train(segment, windows, self.step_size)
        features = self.control.remeasured(segment.observations, segment.size)
        return metrics | self.bottleneck.update(dataclasses.replace(segment, observations=features))

    def state(self) -> State:
        return {"control": self.control.state(), "bottleneck": self.bottleneck.state()}

    def load_state(self, state: State) -> None:
        self.control.load_state(state["control"])
        self.bottleneck.load_state(state["bottleneck"])
