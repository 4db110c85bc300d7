"""Playing whole episodes without learning.

Episode i is the first episode of evaluation environment i. So a result depends on the seed alone, not on the number of
ranks, and short episodes do not count more than long ones. An instance plays them one after another, and a `VectorEnv`
as many at a time as it has environments.
"""

import contextlib
import functools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium.vector import VectorEnv

from tfrl.config.catalog import SettingsSource
from tfrl.config.resolve import merge, resolve_env
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.data import Episode, Metrics, Step, Trajectory
from tfrl.core.endings import heartbeat
from tfrl.core.randomness import stream
from tfrl.core.spaces import require_same_spaces
from tfrl.envs import EnvBatch, env_tags, make_batch
from tfrl.envs.backgrounds.held_out import describe_backgrounds
from tfrl.envs.gym.making import is_factory
from tfrl.envs.gym.prepared import settings_if_prepared
from tfrl.envs.scenes import is_drawn_by_tfrl
from tfrl.model.model import Model
from tfrl.world import SoloWorld, World, share

MAX_EPISODE_STEPS = 100_000  # for tasks with no time limit
_ENVS_AT_ONCE = 16


@dataclass(frozen=True)
class Evaluator:
    model: Model
    settings: EnvSettings
    seed: int
    source: Any = None
    deterministic: bool = True

    @classmethod
    def from_layers(
        cls, model: Model, layers: Sequence[SettingsSource], seed: int, source: Any = None, deterministic: bool = True
    ) -> Self:
        settings = _settings_if_prepared(model, source) or resolve_env(layers, env_tags(merge(layers), source))
        evaluator = cls(model, settings, seed, source, deterministic)
        _ = evaluator.backgrounds  # which refuses clips that are not held out
        return evaluator

    def evaluate(self, episodes: int, world: World | None = None) -> list[Episode]:
        """With a `world`, its ranks share the episodes, and each gets all the results."""
        world = world or SoloWorld()
        mine: list[Episode] = []
        for indices in self._groups(share(episodes, world.rank, world.size)):
            with self._envs(indices) as envs:
                returns, lengths = np.zeros(envs.num_envs), np.zeros(envs.num_envs, dtype=int)
                metrics: list[Metrics] = [{} for _ in range(envs.num_envs)]
                for _, _, step, is_playing in self._play(envs, indices):
                    for env, reported in step.episode_metrics.items():
                        metrics[env] |= reported if is_playing[env] else {}
                    returns += np.where(is_playing, step.reward, 0.0)
                    lengths += is_playing
            rows = list(zip(returns.tolist(), lengths.tolist(), metrics, strict=True))[: len(indices)]
            mine += [Episode(total, length, 0.0, reported, self.backgrounds) for total, length, reported in rows]
        return [episode for its in world.gather(mine) for episode in its]

    def record(self, episodes: int) -> list[Trajectory]:
        trajectories = []
        for indices in self._groups(range(episodes)):
            steps: list[list[tuple[Any, ...]]] = [[] for _ in indices]
            endings: list[tuple[Any, ...]] = [() for _ in indices]
            with self._envs(indices) as envs:
                for observations, actions, step, is_playing in self._play(envs, indices):
                    for env in np.flatnonzero(is_playing).tolist():
                        steps[env].append((observations[env], actions[env], step.reward[env]))
                        endings[env] = step.last_observations.get(env, step.observation[env]), step.terminated[env]
            for its_steps, ending in zip(steps, endings, strict=True):
                seen, taken, rewards = map(np.array, zip(*its_steps, strict=True))
                trajectories.append(Trajectory(seen, taken, rewards, *ending))
        return trajectories

    def film(self, size: int, most_frames: int) -> list[np.ndarray]:
        """Pictures of the first episode."""
        pictures: list[np.ndarray] = []
        with self._envs([0], pictures=True) as envs:
            for _, _, step, _ in self._play(envs, [0]):
                if len(pictures) == most_frames or (pictures and step.ended[0]):  # it shows the next episode by now
                    break
                pictures.append(envs.picture(0, size))
        return pictures

    @functools.cached_property
    def backgrounds(self) -> str:
        """Words that can follow "a score on", or none for an env that tfrl does not draw."""
        is_drawn = self.source is None and is_drawn_by_tfrl(self.settings)
        return describe_backgrounds(self.settings, self.model.seen_clips) if is_drawn else ""

    @functools.cached_property
    def _played_settings(self) -> EnvSettings:
        return _settings_if_prepared(self.model, self.source) or self.settings

    def _groups(self, indices: range) -> list[range]:
        """The episodes that are played at the same time."""
        if isinstance(self.source, VectorEnv):
            size = self.source.num_envs
        else:
            size = _ENVS_AT_ONCE if self.source is None or is_factory(self.source) else 1
        return [indices[start : start + size] for start in range(0, len(indices), size)]

    @contextlib.contextmanager
    def _envs(self, indices: Sequence[int], pictures: bool = False) -> Iterator[EnvBatch]:
        if isinstance(self.source, VectorEnv):
            indices = range(indices[0], indices[0] + self.source.num_envs)
        settings, torso = self._played_settings, self.model.config[PolicySettings].torso
        envs = make_batch(
            settings, indices, self.seed, evaluation=True, source=self.source, pictures=pictures, torso=torso
        )
        with contextlib.closing(envs):
            require_same_spaces(self.model, envs)
            yield envs

    def _play(
        self, envs: EnvBatch, indices: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Step, np.ndarray]]:
        """Yields observations, actions, their result, and which environments were still in their first episode."""
        policy = self.model.policy
        streams = [stream(self.seed, "evaluation actions", indices[0] + env) for env in range(envs.num_envs)]
        observations, is_playing = envs.reset(), np.arange(envs.num_envs) < len(indices)
        carry = policy.first_carry(envs.num_envs)
        for _ in range(MAX_EPISODE_STEPS):
            noise = None if self.deterministic else np.concatenate([policy.noise(each, 1) for each in streams])
            actions, carry = policy.act(self.model.shown(observations), carry, noise)
            step = envs.step(actions)
            heartbeat.beat()
            yield observations, actions, step, is_playing
            observations, is_playing = step.observation, is_playing & ~step.ended
            if not is_playing.any():
                return
        logging.getLogger("tfrl").warning(f"an episode was cut at {MAX_EPISODE_STEPS:,} steps; set max_episode_steps")


def _settings_if_prepared(model: Model, source: Any) -> EnvSettings | None:
    config = model.config
    return settings_if_prepared(source, config[EnvSettings], model.observation_space, config[PolicySettings].torso)
