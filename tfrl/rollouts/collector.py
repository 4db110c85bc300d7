"""Collecting segments with a policy."""

from dataclasses import dataclass

import numpy as np

from tfrl.core.data import PhysicsState, Segment
from tfrl.core.randomness import Key
from tfrl.job.progress import Stopwatch
from tfrl.policies.actors import ScoringPolicy, make_actor
from tfrl.rollouts.observation_log import ObservationLog
from tfrl.rollouts.runner import EnvRunner, require_finite_actions


@dataclass(frozen=True)
class Rollout:
    segment: Segment
    trail: list[PhysicsState]  # one for each step, or none


class Collector:
    def __init__(self, runner: EnvRunner, policy: ScoringPolicy, frame_stack: int) -> None:
        self._runner, self._frame_stack = runner, frame_stack
        self._actor = make_actor(policy)

    def collect(self, key: Key, noise: np.ndarray, stopwatch: Stopwatch) -> Rollout:
        """A segment with a step for each row of `noise`."""
        runner = self._runner
        log = ObservationLog(runner.envs.observation_space, runner.observation, len(noise), self._frame_stack)
        self._actor.start()

        records, trail, carries, last_carries = [], [], [runner.carry], []
        privileged = []
        for t, draws in enumerate(noise):
            stopwatch.switch("act")
            actions, executed, carry = self._actor.act(runner.observation, runner.carry, draws)
            step = runner.step(executed, carry, stopwatch)
            log.add(t, step)
            privileged.append(step.privileged)
            carries.append(runner.carry)
            last_carries += [carry[env : env + 1] for env in sorted(step.last_observations)]
            trail += [step.physics_state] if step.physics_state else []
            records.append((actions, executed, step.reward, step.terminated, step.truncated))

        actions, executed, rewards, terminated, truncated = map(np.array, zip(*records, strict=True))
        (observations, next_rows), by_row = log.finish(), np.concatenate(carries + last_carries)
        with stopwatch.part("act"):
            observations, log_probs, values = self._actor.score(observations, by_row, actions)
        require_finite_actions(log_probs)
        segment = Segment(
            observations, values, next_rows, actions, executed, log_probs, rewards, terminated, truncated, key, by_row
        )
        segment.privileged.update({name: np.array([each[name] for each in privileged]) for name in privileged[0]})
        return Rollout(segment, trail)
