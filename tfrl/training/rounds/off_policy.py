"""One iteration of off-policy training: act for a few steps, store them, and learn from what is stored."""

import contextlib
import math
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from tfrl.config.settings.off_policy import ReplaySettings
from tfrl.config.settings.run import RolloutSettings, RunSettings
from tfrl.core.data import Metrics, average
from tfrl.core.randomness import stream
from tfrl.job.job import Job
from tfrl.job.progress import Stopwatch
from tfrl.job.validation import target_settings
from tfrl.learners import AsynchronousLearner
from tfrl.learners.replay_learner import ReplayLearner
from tfrl.model.model import Model
from tfrl.ops.holds import run_starts
from tfrl.policies.behaviour import BehaviourPolicy
from tfrl.replay.sampling import Replay
from tfrl.replay.store import Slots
from tfrl.rollouts.exploration import draw_perturbations, scheduled_randomness
from tfrl.rollouts.intrinsic_rewards import IntrinsicRewards
from tfrl.rollouts.replay_writer import Recorder
from tfrl.training.rounds.expert import ExpertReplay
from tfrl.training.rounds.replays import make_replay
from tfrl.training.rounds.round import Outcome, Round, prefixed
from tfrl.world import Roles, share

_FEWEST_SHARDED_STEPS = 4  # in a row, which make up for gathering the shares of Adam's slots afterwards


@dataclass
class Iteration:
    """An iteration under way."""

    fraction_done: float
    stopwatch: Stopwatch
    random: np.random.Generator  # for this rank's samples
    noise: np.ndarray  # [T, N, ...], for this rank's actions
    stored: int  # the steps that all ranks' replays have been given
    intrinsic: IntrinsicRewards | None
    updates: list[Metrics] = field(default_factory=list)


class OffPolicyRound(Round):
    """Every rank keeps its own environments' past and draws its share of each batch. Gradients are all-reduced."""

    replay: Replay

    def __init__(self, job: Job, model: Model) -> None:
        super().__init__(job, model)
        self._policy, self._learner = cast(BehaviourPolicy, model.policy), cast(ReplayLearner, model.learner)
        self._recorder = Recorder(self._runner, self._policy, job.config, model.frame_stack)
        self.empty_replay()
        self._expert = None
        if job.expert:
            reading = job.config.algorithm.call("replay", job, self._learner.horizon)
            self._expert = ExpertReplay(job, model, reading, self._recorder.as_kept)
        self._learning_starts = job.config[ReplaySettings].learning_starts if "replay" in job.config.tags else 0

    def run(self, iteration: int, fraction_done: float, stopwatch: Stopwatch) -> Outcome:
        model, world, recorder = self._model, self._world, self._recorder
        stored = int(world.sum(self.replay.steps.sum()))
        randomness = self._randomness(fraction_done, stored)
        noise = self._draw_noise(iteration, randomness) if self._job.env_indices else None
        random = stream(self._seed, "replay", iteration, world.rank)
        intrinsic = None
        if model.reward_models:
            intrinsic = IntrinsicRewards(
                self._runner, model.mixer, self._key(iteration), len(randomness), model.frame_stack
            )
        metrics = self._learn(Iteration(fraction_done, stopwatch, random, cast(np.ndarray, noise), stored, intrinsic))
        metrics |= {"gradient_steps": self._learner.steps, "random_actions": float(randomness.mean())}
        metrics = prefixed(model.learner_name, metrics)
        if intrinsic:
            metrics |= self._train_reward_models(intrinsic.segment(), stopwatch)

        vectors, recorder.vectors = recorder.vectors, []
        model.reader.measure(map(np.concatenate, [vectors] if vectors else []), world, images=False)
        recent = np.array(recorder.recent) if model.reader.has_images and 0 in self._job.env_indices else None
        if self._job.layout.acting_ranks < world.size:
            recent = next((each for each in world.collect(recent) if each is not None), None)
        recorder.recent.clear()
        stats = self._runner.take_stats().pooled(world)
        return Outcome(stats, metrics, lambda count: np.array(recent)[-count:], {})

    def _randomness(self, fraction_done: float, stored: int) -> np.ndarray:
        layout, config = self._job.layout, self._model.config
        taken = np.arange(layout.steps * layout.segments) * layout.total_envs
        fractions_done = fraction_done + taken / config[RunSettings].num_timesteps
        randomness = scheduled_randomness(config, self._policy, fractions_done, layout.total_envs)
        if not self._learner.steps:
            randomness[stored + taken < self._learning_starts] = 1.0
        return randomness

    def _draw_noise(self, iteration: int, randomness: np.ndarray) -> np.ndarray:
        noise = draw_perturbations(self._policy, self._key(iteration), randomness)
        if (longest := self._policy.longest_hold) > 1:
            for place, env in enumerate(self._job.env_indices):
                starts = run_starts(stream(self._seed, "holds", iteration, env), len(noise), longest)
                noise[:, place] = noise[starts, place]
        return noise

    def _learn(self, now: Iteration) -> Metrics:
        """Returns the learner's metrics, alike on all ranks."""
        layout, world = self._job.layout, self._world
        batch_size = len(share(target_settings(self._job.config).batch_size or 0, world.rank, world.size))
        for part in range(layout.segments):
            self._store(now, self._act(now, part))
            self._update(now, layout.steps * layout.total_envs, batch_size)
        return average(now.updates)

    def _act(self, now: Iteration, part: int) -> list[Slots]:
        steps = self._job.layout.steps
        return self._recorder.record(now.noise[part * steps : (part + 1) * steps], now.stopwatch, now.intrinsic)

    def _store(self, now: Iteration, segment: list[Slots]) -> None:
        now.stopwatch.switch("replay")
        for slots in segment:
            self.replay.add(slots)

    def _update(self, now: Iteration, new_steps: int, batch_size: int) -> None:
        """Takes the gradient steps that `replay_ratio` grants for so many more steps in the replay."""
        ratio = self._job.config[ReplaySettings].replay_ratio
        before, after = (math.floor(ratio * max(0, now.stored + n - self._learning_starts)) for n in (0, new_steps))
        now.stored += new_steps
        with self._learner.sharded() if after - before >= _FEWEST_SHARDED_STEPS else contextlib.nullcontext():
            for _ in range(before, after):
                now.stopwatch.switch("replay")
                if self._expert and batch_size:
                    sample = self._expert.mixed(self.replay, batch_size, now.random, now.fraction_done)
                else:
                    sample = self.replay.sample(batch_size, now.random, now.fraction_done)
                now.stopwatch.switch("update")
                metrics, errors = self._learner.update(sample.steps, sample.weights, now.random, now.fraction_done)
                self.replay.update_priorities(sample.places, errors[: len(sample.places)])
                now.updates.append(metrics)
        now.stopwatch.switch(None)

    def _exchange(self, now: Iteration, roles: Roles) -> Metrics:
        layout = self._job.layout
        counts = [layout.segments if layout.envs_of(rank) else 0 for rank in range(layout.ranks)]
        self._world.exchange(roles, counts, self._job.config[RolloutSettings].queue_size)
        return self._follow_rank_zero(average(now.updates))

    def empty_replay(self) -> None:
        self.replay = make_replay(self._job, self._learner.horizon)


class ActorLearnerRound(OffPolicyRound):
    """Actors send their steps to rank 0, which keeps the whole replay and answers with its weights.

    It answers only once it has learned from a segment, and an actor waits while `queue_size` are unanswered. That
    bounds the queues, holds the actors to the replay ratio, and fixes how old their weights are.
    """

    def _learn(self, now: Iteration) -> Metrics:
        batch_size = target_settings(self._job.config).batch_size or 0

        def consume(segment: list[Slots]) -> None:
            self._store(now, segment)
            self._update(now, self._job.layout.steps * len(segment[0].envs), batch_size)

        learner = self._learner
        return self._exchange(now, Roles(lambda part: self._act(now, part), consume, learner.position, learner.adopt))


class AsynchronousQRound(OffPolicyRound):
    """Each rank learns from each of its steps once, and sends the gradient to rank 0, as in A3C."""

    def _learn(self, now: Iteration) -> Metrics:
        learner = cast(AsynchronousLearner, self._learner)

        def produce(part: int) -> tuple[int, np.ndarray]:
            self._store(now, self._act(now, part))
            with now.stopwatch.part("update"):
                return learner.steps, learner.gradient(self.replay.drain(now.random).steps)

        def consume(message: tuple[int, np.ndarray]) -> None:
            made_at, gradient = message
            staleness = learner.steps - made_at
            with now.stopwatch.part("update"):
                now.updates.append(learner.apply(gradient, now.fraction_done) | {"staleness": staleness})

        return self._exchange(now, Roles(produce, consume, learner.position, learner.adopt))
