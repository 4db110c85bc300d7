"""Collecting segments with a policy."""

from dataclasses import dataclass

import numpy as np

from tfrl.data import Segment, Whereabouts
from tfrl.nets.explorers import ScoringPolicy, make_explorer
from tfrl.randomness import Key
from tfrl.training.observation_log import ObservationLog
from tfrl.training.progress import Stopwatch
from tfrl.training.stepping import Stepper, require_finite_actions


@dataclass(frozen=True)
class Rollout:
    segment: Segment
    trail: list[Whereabouts]  # one for each step, or none


class Collector:
    def __init__(self, stepper: Stepper, policy: ScoringPolicy, frame_stack: int) -> None:
        self._stepper, self._frame_stack = stepper, frame_stack
        self._explorer = make_explorer(policy)

    def collect(self, key: Key, noise: np.ndarray, stopwatch: Stopwatch) -> Rollout:
        """A segment with a step for each row of `noise`."""
        stepper = self._stepper
        log = ObservationLog(stepper.envs.observation_space, stepper.observation, len(noise), self._frame_stack)
        self._explorer.start()

        records, trail, carries, last_carries = [], [], [stepper.carry], []
        for t, draws in enumerate(noise):
            stopwatch.switch("act")
            actions, executed, carry = self._explorer.act(stepper.observation, stepper.carry, draws)
            step = stepper.step(executed, carry, stopwatch)
            log.add(t, step)
            carries.append(stepper.carry)
            last_carries += [carry[env : env + 1] for env in sorted(step.last_observations)]
            trail += [step.whereabouts] if step.whereabouts else []
            records.append((actions, executed, step.reward, step.terminated, step.truncated))

        actions, executed, rewards, terminated, truncated = map(np.array, zip(*records, strict=True))
        (observations, next_rows), by_row = log.finish(), np.concatenate(carries + last_carries)
        with stopwatch.part("act"):
            log_probs, values = self._explorer.score(observations, by_row, actions)
        require_finite_actions(log_probs)
        segment = Segment(
            observations, values, next_rows, actions, executed, log_probs, rewards, terminated, truncated, key, by_row
        )
        return Rollout(segment, trail)
