"""A run's checkpoints and its summary, also when something fails."""

import contextlib
import dataclasses
import signal
import time
from collections.abc import Iterator

from tfrl.config.settings.off_policy import ReplaySettings
from tfrl.config.settings.run import RunSettings
from tfrl.core.data import State
from tfrl.core.errors import RunError
from tfrl.job.console import say
from tfrl.job.job import Job
from tfrl.job.progress import Stopwatch
from tfrl.job.provenance import saved_sources, summarized
from tfrl.job.resuming import Run, warn_inexact
from tfrl.job.signals import StopRequest
from tfrl.model.model import Model
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.training.replay_files import ReplayFiles
from tfrl.training.rounds.round import Round
from tfrl.world import PeerFailed


class Checkpointer:
    """All ranks call each method together. Without a `run`, nothing is written."""

    def __init__(self, job: Job, model: Model, round: Round, run: Run | None) -> None:
        self._job, self._model, self._world, self._round, self._run = job, model, job.world, round, run
        self._directory = run.directory if run else None
        self._replay_files = ReplayFiles(Checkpoints(run.path).replay_folder, job.world) if run else None
        self._saved_at, self._saved_iteration = time.monotonic(), model.progress.iteration
        self._is_outside_training = False
        self.under_way: Stopwatch | None = None  # that of an iteration which has not been counted yet
        self.evaluated_on: dict[str, str] = {}  # what each evaluation shows, by the start of its columns

    @property
    def _settings(self) -> RunSettings:
        return self._model.config[RunSettings]

    @property
    def is_due(self) -> bool:
        """By this rank's clock."""
        return 0 < self._settings.save_minutes < (time.monotonic() - self._saved_at) / 60

    def resume(self, checkpoint: State, replay: list[State | None]) -> None:
        model, world = self._model, self._world
        model.restore(checkpoint)
        model.load_attributes(checkpoint["attributes"])
        say(self._job, f"resuming at step {model.progress.timesteps:,}")
        self._round.empty_replay()
        is_whole = True
        if self._replay_files and self._round.replay:
            is_whole = self._replay_files.load(self._round.replay, replay)
        if not all(world.gather(is_whole)) and model.progress.timesteps:
            warn_inexact("the checkpoint lacks the replay of some environments, which fills anew")
        if not all(world.gather(self._round.load_env_states(checkpoint["envs"]))):
            warn_inexact("some environments could not be restored and start new episodes")
        elif checkpoint["ranks"] == world.size and checkpoint["devices"] != model.devices:
            warn_inexact(f"the run computed on {checkpoint['devices']} and now has {model.devices}")
        self._saved_at, self._saved_iteration = time.monotonic(), model.progress.iteration

    def save(self) -> None:
        if self._run:
            self.summarize(None)
            self._write(has_episodes=True)

    def keep_if_best(self, score: float, success: float = 0.0) -> None:
        if self._model.progress.improves_on_best(score, success) and self._directory:
            self._directory.checkpoints.save_best(self._model.snapshot())

    def summarize(self, stopped: str | None, digests: list[str] | None = None) -> None:
        progress, digests = self._model.progress, digests or self.agreed_digests()
        if not (self._run and self._directory):
            return
        checkpoint, sources, ranks = self._run.checkpoint, self._job.sources, self._world.size
        if checkpoint and checkpoint["progress"]["iteration"] == progress.iteration:  # this job has no part in it yet
            sources, ranks = saved_sources(checkpoint), checkpoint["ranks"]
        self._directory.summarize(
            {
                "timesteps": progress.timesteps,
                "frames": progress.frames,
                "ranks": ranks,
                "episode_return": progress.episode_return,
                "stopped": stopped,
                "wall_time": progress.wall_time,
                "steps_per_second": progress.steps_per_second,
                "weights_sha256": digests,
                "environment": self._job.envs.description,
                "evaluated_on": self.evaluated_on,
                "sources": summarized(sources),
                **dataclasses.asdict(self._run.history),
            }
        )

    def agreed_digests(self) -> list[str]:
        """Raises unless all ranks hold the same weights."""
        digests = self._world.gather(self._model.digest())
        strays = [rank for rank, digest in enumerate(digests) if digest != digests[0]]
        if strays:
            raise RunError(
                f"the weights of rank {strays[0]} differ from rank 0's at step {self._model.progress.timesteps:,}; "
                "do all hosts have the same packages, and does each plug-in keep the same state on every rank?"
            )
        return digests

    @contextlib.contextmanager
    def outside_training(self) -> Iterator[None]:
        """Marks work between iterations, whose failure spoils nothing that a checkpoint holds."""
        self._is_outside_training = True
        yield
        self._is_outside_training = False

    @contextlib.contextmanager
    def saving_on_failure(self, stop: StopRequest) -> Iterator[None]:
        """Writes a checkpoint if a callback, an evaluation or an environment fails, and then lets the error go on.

        An environment fails between gradient steps, so the model is whole, though the episodes under way are lost.
        """
        try:
            yield
        except PeerFailed:
            self._save_after_failure()
            self._world.gather(None)  # where the failing rank's error reaches this one
            raise RunError("another rank has failed") from None
        except BaseException as error:
            is_whole = self.under_way.last_part == "env" if self.under_way else self._is_outside_training
            must_quit_at_once = isinstance(error, KeyboardInterrupt) and stop.signal_number == signal.SIGINT
            if self._run and is_whole and not must_quit_at_once and self._world.announce_failure(error):
                self._save_after_failure()
            raise

    def _save_after_failure(self) -> None:
        progress = self._model.progress
        has_episodes = all(self._world.gather(self.under_way is None))
        if progress.iteration != self._saved_iteration:  # which is exact, and so the better one
            self._write(has_episodes)
        self.summarize("error", self._world.gather(self._model.digest()))
        say(self._job, f"saved at step {progress.timesteps:,}, before the failure")

    def _write(self, has_episodes: bool) -> None:
        model, world, settings, job = self._model, self._world, self._settings, self._job
        if not settings.eval_freq:
            self.keep_if_best(model.progress.episode_return)
        by_rank = world.collect((self._round.env_states() if has_episodes else [], model.attributes()))
        saves_replay = "replay" not in model.config.tags or model.config[ReplaySettings].save_replay
        rings: list[State] = []
        if saves_replay and self._replay_files and self._round.replay:
            own = self._replay_files.save(self._round.replay, model.progress.timesteps)
            rings = [ring for its in world.collect(own) for ring in its]
        if self._run and self._directory:
            is_own_length = settings.num_timesteps != job.config[RunSettings].num_timesteps  # as from `learn`
            state = model.snapshot() | {
                "ranks": world.size,
                "devices": model.devices,
                "sources": job.sources,
                "history": dataclasses.asdict(self._run.history),
                "presets": job.presets,
                "chosen": sorted(job.chosen.union(["num_timesteps"] if is_own_length else [])),
                "envs": [state for states, _ in by_rank for state in states],
                "rank_attributes": [attributes for _, attributes in by_rank],
                "replay": rings,
                "replay_files": [name for ring in rings for name, _, _ in ring["files"]],
            }
            period = settings.save_freq if settings.save_period else 0
            self._directory.save(model.progress.timesteps, state, keep=settings.keep_checkpoints, period=period)
        self._saved_at, self._saved_iteration = time.monotonic(), model.progress.iteration
