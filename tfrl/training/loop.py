"""The training loop.

Every branch here that leads to a collective depends only on values that all ranks share. What only one rank knows (a
signal, its clock, a callback's answer) goes through `_vote` first, and its errors through `_saving_on_failure`.
"""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tfrl.config.environment import EnvSettings
from tfrl.config.off_policy import ReplaySettings
from tfrl.config.run import RunSettings
from tfrl.core.data import Metrics, State, average
from tfrl.core.errors import InputError, RunError
from tfrl.inference.evaluation import Evaluator
from tfrl.inference.scenes import scene_metrics
from tfrl.job.console import ProgressBar, say
from tfrl.job.job import Job
from tfrl.job.progress import Progress, Stopwatch
from tfrl.job.resuming import Run, warn_inexact
from tfrl.job.signals import StopRequest
from tfrl.model.model import Model
from tfrl.nets.custom import refuse_training_noise
from tfrl.ops.schedules import crossed
from tfrl.runtime.backend import eagerly
from tfrl.training.rounds.choice import make_round
from tfrl.training.rounds.round import Outcome, prefixed
from tfrl.training.teaching import hand_over, require_teaching, teachers_run, untrained_teacher
from tfrl.training.visuals import Visuals
from tfrl.world import Rallied

AGREEMENT_PERIOD = 20  # iterations between checks that all ranks hold the same weights

Callback = Callable[[Metrics], bool]
"""Gets each iteration's row of metrics on every rank. False on any rank stops them all."""


@dataclass(frozen=True)
class Ending:
    reason: str  # "finished", "signal" or "callback"
    signal_number: int = 0


class Trainer:
    """Trains a model on a job. It can train again, and the environments then carry on where they were."""

    def __init__(self, job: Job, model: Model) -> None:
        self._job, self._model, self._world = job, model, job.world
        self._round = make_round(job, model)
        self._has_started = self._has_compiled = self._failed_outside_training = False
        self._under_way: Stopwatch | None = None  # that of an iteration which has not been counted yet

    @property
    def _settings(self) -> RunSettings:
        return self._model.config[RunSettings]

    def train(
        self, run: Run | None, stop: StopRequest, callback: Callback | None = None, log_interval: int | None = None
    ) -> Ending:
        """Trains until the model has taken `num_timesteps` steps. Without a `run`, nothing is written."""
        if run is None and self._model.config.values().get("track", "none") != "none":
            raise InputError("track sends what a run directory holds, so it needs a logdir or tensorboard_log")
        self._run, self._directory = run, run.directory if run else None
        with self._world.watch(self._settings.stall_timeout), eagerly(self._settings.eager):
            self._start(run.checkpoint if run else None)
            progress, target = self._model.progress, self._settings.num_timesteps
            if run and run.checkpoint and run.checkpoint["settings"]["num_timesteps"] > target <= progress.timesteps:
                return Ending("finished")  # an earlier stage of a script that has come further: leave its files alone
            self._open_logs()
            self._train_teacher(stop)
            ending, _ = self._vote(stop, wants_more=True)
            with contextlib.closing(ProgressBar(self._job, target, log_interval)) as bar, self._saving_on_failure(stop):
                while ending is None:
                    before = progress.timesteps
                    row = self._iterate()
                    with self._leaving_state_alone():
                        wants_more = callback is None or callback(row)
                    ending, is_time_to_save = self._vote(stop, wants_more)
                    with self._leaving_state_alone():  # a paused pager can stall it
                        bar.update(row, is_last=ending is not None)
                    if ending or is_time_to_save or crossed(before, progress.timesteps, self._settings.save_freq):
                        self._checkpoint()
            self._summarize(ending.reason)
        return ending

    def restart(self) -> None:
        """Makes the next `train` count from 0 and start new episodes."""
        self._model.progress = Progress(iteration=self._model.progress.iteration)
        self._has_started = False

    def _start(self, checkpoint: State | None) -> None:
        model = self._model
        say(self._job, f"{'compute':<12} {model.devices} on rank 0")
        is_in_memory = (
            self._has_started and checkpoint and checkpoint["progress"]["iteration"] == model.progress.iteration
        )
        replay = checkpoint.pop("replay") if checkpoint else []
        if checkpoint and not is_in_memory:
            model.restore(checkpoint)
            say(self._job, f"resuming at step {model.progress.timesteps:,}")
            if not all(self._world.gather(self._round.load_replay_states(replay))) and model.progress.timesteps:
                warn_inexact("the checkpoint lacks the replay of some environments, which fills anew")
            if not all(self._world.gather(self._round.load_env_states(checkpoint["envs"]))):
                warn_inexact("some environments could not be restored and start new episodes")
            elif checkpoint["ranks"] == self._world.size and checkpoint["devices"] != model.devices:
                warn_inexact(f"the run computed on {checkpoint['devices']} and now has {model.devices}")
        else:
            model.restore(self._world.broadcast(model.snapshot()))
            if not model.progress.iteration:
                require_teaching(model)
                refuse_training_noise(model.policy.encoder)
            if not self._has_started:
                self._round.start()
        self._has_started = True
        self._saved_at, self._saved_iteration = time.monotonic(), model.progress.iteration

    def _open_logs(self) -> None:
        if self._run and self._directory:
            self._directory.begin(self._model.config.values(), self._job.backgrounds, self._run.checkpoint)
            self._visuals = Visuals(self._directory.events, self._model)
        if self._run and not self._run.checkpoint:
            self._checkpoint()
        else:
            self._summarize(None)

    def _train_teacher(self, stop: StopRequest) -> None:
        """A signal that stops the teacher is still there for the vote that follows."""
        if (network := untrained_teacher(self._model)) is None:
            return
        say(self._job, "training the teacher, which sees states")
        with teachers_run(self._job, self._run) as (job, teacher, run):
            ending = Trainer(job, teacher).train(run, stop)
        if ending.reason == "finished":
            hand_over(teacher, network, self._model)

    def _iterate(self) -> Metrics:
        progress, settings = self._model.progress, self._settings
        before, stopwatch = progress.timesteps, Stopwatch(progress.wall_time)
        self._under_way = stopwatch
        outcome = self._round.iterate(progress.iteration, before / settings.num_timesteps, stopwatch)
        row, self._under_way = self._advance(outcome, stopwatch), None
        if progress.iteration % AGREEMENT_PERIOD == 0:
            self._agreed_digests()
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

    @contextlib.contextmanager
    def _leaving_state_alone(self) -> Iterator[None]:
        """Marks work between iterations whose failure spoils nothing that a checkpoint holds."""
        self._failed_outside_training = True
        yield
        self._failed_outside_training = False

    @contextlib.contextmanager
    def _saving_on_failure(self, stop: StopRequest) -> Iterator[None]:
        """Writes a checkpoint if a callback, an evaluation or an environment fails, and then lets the error go on.

        An environment fails between gradient steps, so the model is whole, though the episodes under way are lost.
        """
        self._under_way, self._failed_outside_training = None, False
        try:
            yield
        except Rallied:
            self._save_after_failure()
            self._world.gather(None)  # where the failing rank's error reaches this one
            raise RunError("another rank has failed") from None
        except BaseException as error:
            is_whole = self._under_way.last_part == "env" if self._under_way else self._failed_outside_training
            must_quit_at_once = isinstance(error, KeyboardInterrupt) and stop.signal_number == signal.SIGINT
            if self._run and is_whole and not must_quit_at_once and self._world.rally(error):
                self._save_after_failure()
            raise
        finally:
            self._has_started &= self._under_way is None

    def _save_after_failure(self) -> None:
        progress = self._model.progress
        has_episodes = all(self._world.gather(self._under_way is None))
        if progress.iteration != self._saved_iteration:  # which is exact, and so the better one
            self._save(has_episodes)
        self._summarize("error", self._world.gather(self._model.digest()))
        say(self._job, f"saved at step {progress.timesteps:,}, before the failure")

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
        minutes = self._settings.save_minutes
        is_time_to_save = 0 < minutes < (time.monotonic() - self._saved_at) / 60
        signals, wishes, clocks = zip(
            *self._world.gather((stop.signal_number, wants_more, is_time_to_save)), strict=True
        )
        ending = None
        if self._model.progress.timesteps >= self._settings.num_timesteps:
            ending = Ending("finished", max(signals))
        elif any(signals):
            ending = Ending("signal", max(signals))
        elif not all(wishes):
            ending = Ending("callback")
        return ending, any(clocks)

    def _evaluate(self) -> Metrics:
        settings = self._settings
        evaluator = Evaluator(self._model, self._model.config[EnvSettings], settings.seed, self._job.eval_source)
        with self._leaving_state_alone():
            episodes = evaluator.evaluate(settings.eval_episodes, self._world)
            scenes = scene_metrics(evaluator, settings.eval_episodes, self._world)
        score = float(np.mean([episode.total_reward for episode in episodes]))
        self._keep_if_best(score)
        means = average([{"episode_length": each.length, **each.metrics} for each in episodes])
        return prefixed("eval", {"episode_return": score, **means, **scenes})

    def _keep_if_best(self, score: float) -> None:
        if self._model.progress.improves_on_best(score) and self._directory:
            self._directory.checkpoints.save_best(self._model.snapshot())

    def _checkpoint(self) -> None:
        if self._run:
            self._summarize(None)
            self._save(has_episodes=True)

    def _save(self, has_episodes: bool) -> None:
        model, settings = self._model, self._settings
        if not settings.eval_freq:
            self._keep_if_best(model.progress.episode_return)
        episodes = self._world.collect(self._round.env_states() if has_episodes else [])
        envs = [state for states in episodes for state in states]
        saves_replay = "replay" not in model.config.tags or model.config[ReplaySettings].save_replay
        own = self._round.replay_states() if saves_replay else []
        others = self._world.collect(own if self._world.rank else [])  # rank 0's is written without a copy
        if self._run and self._directory:
            replay = [state for states in (own, *others) for state in states]
            circumstances = {"ranks": self._world.size, "devices": model.devices, "backgrounds": self._job.backgrounds}
            circumstances |= {"contents": self._run.contents, "presets": self._job.presets}
            is_own_length = settings.num_timesteps != self._job.config[RunSettings].num_timesteps  # as from `learn`
            circumstances["chosen"] = sorted(self._job.chosen.union(["num_timesteps"] if is_own_length else []))
            self._directory.save(
                model.progress.timesteps,
                model.snapshot() | circumstances | {"envs": envs} | ({"replay": replay} if replay else {}),
                keep=settings.keep_checkpoints,
                period=settings.save_freq if settings.save_period else 0,
            )
        self._saved_at, self._saved_iteration = time.monotonic(), model.progress.iteration

    def _summarize(self, stopped: str | None, digests: list[str] | None = None) -> None:
        progress, digests = self._model.progress, digests or self._agreed_digests()
        if self._directory:
            self._directory.summarize(
                {
                    "timesteps": progress.timesteps,
                    "frames": progress.frames,
                    "ranks": self._world.size,
                    "episode_return": progress.episode_return,
                    "stopped": stopped,
                    "wall_time": progress.wall_time,
                    "steps_per_second": progress.steps_per_second,
                    "weights_sha256": digests,
                }
            )

    def _agreed_digests(self) -> list[str]:
        digests = self._world.gather(self._model.digest())
        strays = [rank for rank, digest in enumerate(digests) if digest != digests[0]]
        if strays:
            raise RunError(
                f"the weights of rank {strays[0]} differ from rank 0's at step {self._model.progress.timesteps:,}; "
                "do all hosts have the same kind of processor and the same packages?"
            )
        return digests
