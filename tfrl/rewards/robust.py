"""The robust Dynamic Bottleneck, which is curious only about what the agent controls or is paid for.

    o ── control features ──> φ(o) ── Dynamic Bottleneck ──> KL(q(z | φ(o), a) ‖ N(0, I))

No gradient of the bottleneck reaches the features, or they would learn the video, which is easy to predict. The KL says
how unusual a transition is for the run. It is joined with how far its motion m lies from the episode's earlier ones:

    m = (φ(o′), φ(o′) − φ(o))        bonus = log(1 + KL · meanᵢ ‖m − mᵢ‖)        over the 3 nearest

The logarithm keeps the rare frame whose background fools the encoder from outweighing all the others.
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
REMEMBERED = 250  # an episode's latest motions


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
        after = self.control(steps.next_inputs)
        before, distances = np.empty_like(after), np.empty(len(steps))
        for row, memory in enumerate(steps.memories):
            if "seen" not in memory:  # only an episode's first observation was not the next one of an earlier step
                (first,) = self.control(tuple(each[row : row + 1] for each in steps.inputs))
                memory["seen"] = _motion(first, first)
            seen = memory["seen"]
            before[row] = seen[-1, : self.control.size]
            motion = _motion(before[row], after[row])
            distances[row] = np.sqrt(np.sort(np.square(seen - motion).sum(axis=1))[:NEIGHBOURS]).mean()
            memory["seen"] = np.concatenate([seen[1 - REMEMBERED :], motion])
        kl = self.bottleneck.reward(steps.including(inputs=lambda: (before,)))
        return np.log1p(np.maximum(kl, 0) * distances)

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


def _motion(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where a step ends and how it got there, as one row. Without the second part, no speed would be new."""
    return np.concatenate([after, after - before])[None]
