"""The training loop.

Every branch here that leads to a collective depends only on values that all ranks share. What only one rank knows (a
signal, its clock, a callback's answer) goes through `_vote` first, and its errors through the `Checkpointer`.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.run import RunSettings
from tfrl.core.data import Metrics, average
from tfrl.core.errors import InputError
from tfrl.inference.evaluation import Evaluator
from tfrl.inference.scenes import evaluated_backgrounds, scene_metrics
from tfrl.job.console import ProgressBar, say
from tfrl.job.job import Job
from tfrl.job.progress import Progress, Stopwatch
from tfrl.job.resuming import Run
from tfrl.job.signals import StopRequest
from tfrl.model.model import Model
from tfrl.nets.custom import refuse_training_noise
from tfrl.ops.schedules import crossed
from tfrl.runtime.backend import eagerly
from tfrl.training.checkpointing import Checkpointer
from tfrl.training.rounds.round import Outcome, Round, prefixed
from tfrl.training.teaching import hand_over, require_teaching, teachers_run, untrained_teacher
from tfrl.training.visuals import Visuals

AGREEMENT_PERIOD = 20  # iterations between checks that all ranks hold the same weights

Callback = Callable[[Metrics], bool]
"""Gets each iteration's row of metrics on every rank. False on any rank stops them all."""


@dataclass(frozen=True)
class Ending:
    reason: str  # "finished", "signal" or "callback"
    signal_number: int = 0


def make_round(job: Job, model: Model) -> Round:
    """The algorithm's way to spend an iteration."""
    return job.config.algorithm.call("round", job, model)


class Trainer:
    """Trains a model on a job. It can train again, and the environments then carry on where they were."""

    def __init__(self, job: Job, model: Model) -> None:
        self._job, self._model, self._world = job, model, job.world
        self._round = make_round(job, model)
        self._has_started = self._has_compiled = False

    @property
    def _settings(self) -> RunSettings:
        return self._model.config[RunSettings]

    def train(
        self, run: Run | None, stop: StopRequest, callback: Callback | None = None, log_interval: int | None = None
    ) -> Ending:
        """Trains until the model has taken `num_timesteps` steps. Without a `run`, nothing is written."""
        if run is None and self._model.config.values().get("track", "none") != "none":
            raise InputError("track sends what a run directory holds, so it needs a logdir or tensorboard_log")
        self._directory = run.directory if run else None
        self._checkpoints = checkpoints = Checkpointer(self._job, self._model, self._round, run)
        with self._world.watch(self._settings.stall_timeout), eagerly(self._settings.eager):
            self._start(run)
            progress, target = self._model.progress, self._settings.num_timesteps
            if run and run.checkpoint and progress.timesteps >= target:
                return self._leave_finished(is_whole=progress.timesteps >= run.checkpoint["settings"]["num_timesteps"])
            self._open_logs(run)
            self._train_teacher(run, stop)
            ending, _ = self._vote(stop, wants_more=True)
            bar = ProgressBar(self._job, target, log_interval)
            with contextlib.closing(bar), checkpoints.saving_on_failure(stop):
                while ending is None:
                    before = progress.timesteps
                    row = self._iterate()
                    with checkpoints.outside_training():
                        wants_more = callback is None or callback(row)
                    ending, is_time_to_save = self._vote(stop, wants_more)
                    with checkpoints.outside_training():  # a paused pager can stall it
                        bar.update(row, is_last=ending is not None)
                    if ending or is_time_to_save or crossed(before, progress.timesteps, self._settings.save_freq):
                        checkpoints.save()
            checkpoints.summarize(ending.reason)
        return ending

    def restart(self) -> None:
        """Makes the next `train` count from 0 and start new episodes."""
        self._model.progress = Progress(iteration=self._model.progress.iteration)
        self._has_started = False

    def _start(self, run: Run | None) -> None:
        model, checkpoint = self._model, run.checkpoint if run else None
        say(self._job, f"{'compute':<12} {model.devices} on rank 0")
        replay = checkpoint.pop("replay") if checkpoint else []
        if checkpoint and not (self._has_started and checkpoint["progress"]["iteration"] == model.progress.iteration):
            self._checkpoints.resume(checkpoint, replay)
        else:
            model.restore(self._world.broadcast(model.snapshot()))
            if run and not checkpoint:
                model.progress.forget_episodes()
            if not model.progress.iteration:
                require_teaching(model)
                refuse_training_noise(model.policy.encoder)
            if not self._has_started:
                self._round.start()
        self._has_started = True
        model.seen_clips |= set(self._job.sources["training"].values())
        if self._settings.eval_freq:
            self._checkpoints.evaluated_on = evaluated_backgrounds(self._evaluator())

    def _leave_finished(self, is_whole: bool) -> Ending:
        """Its records stay as they are. One that is not `is_whole` has a later stage, which a script will ask for."""
        if self._world.broadcast(is_whole and self._directory is not None and not self._directory.says_finished()):
            self._checkpoints.summarize("finished")
        if self._directory:
            self._directory.track(self._model.config.values())
        return Ending("finished")

    def _open_logs(self, run: Run | None) -> None:
        evaluated_on = self._checkpoints.evaluated_on
        for columns, shown in evaluated_on.items():
            say(self._job, f"{columns:<12} on {shown}")
        if run and self._directory:
            self._directory.begin(self._model.config.values(), self._job.backgrounds, evaluated_on, run.checkpoint)
            self._visuals = Visuals(self._directory.events, self._model)
        if run and not run.checkpoint:
            self._checkpoints.save()
        else:
            self._checkpoints.summarize(None)

    def _train_teacher(self, run: Run | None, stop: StopRequest) -> None:
        """A signal that stops the teacher is still there for the vote that follows."""
        if (network := untrained_teacher(self._model)) is None:
            return
        say(self._job, "training the teacher, which sees states")
        with teachers_run(self._job, run) as (job, teacher, its_run):
            ending = Trainer(job, teacher).train(its_run, stop)
        if ending.reason == "finished":
            hand_over(teacher, network, self._model)

    def _iterate(self) -> Metrics:
        progress, settings = self._model.progress, self._settings
        before, stopwatch = progress.timesteps, Stopwatch(progress.wall_time)
        self._checkpoints.under_way, self._has_started = stopwatch, False  # if it fails, new episodes must start
        outcome = self._round.iterate(progress.iteration, before / settings.num_timesteps, stopwatch)
        row = self._advance(outcome, stopwatch)
        self._checkpoints.under_way, self._has_started = None, True
        if progress.iteration % AGREEMENT_PERIOD == 0:
            self._checkpoints.agreed_digests()
        is_last = progress.timesteps >= settings.num_timesteps
        try:
            if settings.eval_freq and (is_last or crossed(before, progress.timesteps, settings.eval_freq)):
                row |= self._evaluate()
        finally:  # the iteration has been counted, so a checkpoint after a failed evaluation needs its row
            if self._directory:
                self._directory.log(row, list(outcome.stats.episodes.values()))
                self._visuals.log(outcome, before, progress.timesteps)
            progress.wall_time = stopwatch.wall_time
        return row

    def _advance(self, outcome: Outcome, stopwatch: Stopwatch) -> Metrics:
        """Counts an iteration, and returns its row of progress.csv."""
        progress, seconds = self._model.progress, stopwatch.elapsed
        steps, episodes = outcome.stats.steps, list(outcome.stats.episodes.values())
        progress.iteration += 1
        progress.timesteps += steps
        progress.frames += outcome.stats.frames
        progress.add_episodes(episodes)
        if self._has_compiled:
            progress.timed_steps += steps
            progress.timed_seconds += seconds
        self._has_compiled = True
        return {
            "timesteps": progress.timesteps,
            "frames": progress.frames,
            "wall_time": stopwatch.wall_time,
            "steps_per_second": steps / seconds,
            "episode_return": progress.episode_return,
            "episode_length": progress.episode_length,
            "episodes": progress.episodes,
            **outcome.metrics,
            **{f"episode/{name}": mean for name, mean in average([each.metrics for each in episodes]).items()},
            **stopwatch.shares(),
        }

    def _vote(self, stop: StopRequest, wants_more: bool) -> tuple[Ending | None, bool]:
        """Whether and why all ranks stop now, and whether the clock asks for a checkpoint."""
        votes = self._world.gather((stop.signal_number, wants_more, self._checkpoints.is_due))
        signals, wishes, clocks = zip(*votes, strict=True)
        ending = None
        if self._model.progress.timesteps >= self._settings.num_timesteps:
            ending = Ending("finished", max(signals))
        elif any(signals):
            ending = Ending("signal", max(signals))
        elif not all(wishes):
            ending = Ending("callback")
        return ending, any(clocks)

    def _evaluator(self) -> Evaluator:
        return Evaluator(self._model, self._model.config[EnvSettings], self._settings.seed, self._job.eval_source)

    def _evaluate(self) -> Metrics:
        evaluator, count = self._evaluator(), self._settings.eval_episodes
        with self._checkpoints.outside_training():
            episodes = evaluator.evaluate(count, self._world)
            scenes = scene_metrics(evaluator, count, self._world)
        score = float(np.mean([episode.total_reward for episode in episodes]))
        means = average([{"episode_length": each.length, **each.metrics} for each in episodes])
        self._checkpoints.keep_if_best(score, means.get("success", 0.0))
        return prefixed("eval", {"episode_return": score, **means, **scenes})
