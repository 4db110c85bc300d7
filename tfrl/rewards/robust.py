"""The robust Dynamic Bottleneck, which is curious only about what the agent controls or is paid for.

    o ── control features ──> φ(o) ── Dynamic Bottleneck ──> q(z | φ(o), a)

No gradient of the bottleneck reaches the features, or they would learn the video, which is easy to predict.

The information that z holds about a transition is its posterior's KL from the marginal of z. The paper's prior N(0, I)
only bounds that, and pays for extreme transitions however often they recur. So the bonus takes the KL from a mixture of
recent posteriors. It is joined with how far the transition's motion m lies from the episode's earlier ones:

    m = (φ(o′), φ(o′) − φ(o))        bonus = log(1 + KL · meanᵢ ‖m − mᵢ‖)        over the 3 nearest

The logarithm keeps the rare frame whose background fools the encoder from outweighing all the others.
"""

import dataclasses

import numpy as np
from gymnasium import spaces

from tfrl.config.curiosity import BottleneckSettings, CuriositySettings
from tfrl.core.data import Metrics, Segment, State, flat
from tfrl.nets.observations import ObservationReader
from tfrl.nets.steps import Steps
from tfrl.ops.marginal import Marginal
from tfrl.ops.minibatches import epochs
from tfrl.ops.reservoir import Reservoir
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.bottleneck import DynamicBottleneck
from tfrl.rewards.control_features import ControlFeatures, window_count
from tfrl.runtime.graphs import Compiled

NEIGHBOURS = 3
REMEMBERED = 250  # an episode's latest motions
MIXED = 1024  # transitions, whose posteriors stand for the marginal
AGEING = 0.03  # per update, of their tickets in [0, 1). Old ones must give way, since the features drift
SOFTNESS = 25.0  # in nats. Less tells new states better, but lets the background's noise in and explores less far


class RobustBottleneck(Bonus):
    name = "rdb"
    Settings = BottleneckSettings

    def build(self) -> None:
        self.control = ControlFeatures(self.context, self.action_size)
        vectors = ObservationReader(spaces.Box(-np.inf, np.inf, (self.control.size,)), "mlp", standardized=False)
        self.bottleneck = DynamicBottleneck(dataclasses.replace(self.context, reader=vectors))
        self._posterior = Compiled(
            lambda features, actions: tuple(self.bottleneck.posterior([self.bottleneck.encode((features,)), actions])),
            any_batch=True,
        )
        self._remember(Reservoir())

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
        means, stds = self._posterior(before, steps.action_vectors)
        return np.log1p(self._marginal.divergences(means, stds, SOFTNESS) * distances)

    def update(self, segment: Segment) -> Metrics:
        count = self.context.config[CuriositySettings].curiosity_minibatches or 1
        windows = epochs(segment.key, window_count(segment.steps), count, self.name, len(self.epochs))
        metrics = self.control.train(segment, windows, self.step_size)
        features = self.control.remeasured(segment.observations, segment.size)
        metrics |= self.bottleneck.update(dataclasses.replace(segment, observations=features))

        rows = np.column_stack([features[: segment.size], self.context.maker.vectors(flat(segment.executed))])
        tickets = flat(segment.key.per_env("rdb marginal", lambda random: random.random(segment.steps)))
        aged = Reservoir(self._recent.rows, self._recent.tickets + AGEING)
        self._remember(aged.offered(rows, tickets, MIXED, self.world))
        return metrics

    def _remember(self, recent: Reservoir) -> None:
        """Rows are features and actions, so that their posteriors follow the model. With none, the prior stands in."""
        self._recent, origin = recent, np.zeros((1, self.settings.db_latent_size))
        members = self._posterior(*np.hsplit(recent.rows, [self.control.size])) if len(recent) else (origin, origin + 1)
        self._marginal = Marginal(*members)

    def state(self) -> State:
        recent = dataclasses.asdict(self._recent)
        return {"control": self.control.state(), "bottleneck": self.bottleneck.state(), "recent": recent}

    def load_state(self, state: State) -> None:
        self.control.load_state(state["control"])
        self.bottleneck.load_state(state["bottleneck"])
        self._remember(Reservoir(**state["recent"]))


def _motion(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where a step ends and how it got there, as one row. Without the second part, no speed would be new."""
    return np.concatenate([after, after - before])[None]
