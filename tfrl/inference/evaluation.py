"""Playing whole episodes without learning.

Episode i is the first episode of evaluation environment i. So a result depends on the seed alone, not on the number of
ranks, and short episodes do not count more than long ones.
"""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tfrl.config.catalog import SettingsSource
from tfrl.config.environment import EnvSettings
from tfrl.config.resolve import merge, resolve_env
from tfrl.core.data import Episode, Metrics, Step, Trajectory
from tfrl.core.randomness import stream
from tfrl.core.spaces import require_same_spaces
from tfrl.envs import EnvBatch, env_tags, make_batch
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
        return cls(model, resolve_env(layers, env_tags(merge(layers), source)), seed, source, deterministic)

    def evaluate(self, episodes: int, world: World | None = None) -> list[Episode]:
        """With a `world`, its ranks share the episodes, and each gets all the results."""
        world = world or SoloWorld()
        mine: list[Episode] = []
        for indices in _groups(share(episodes, world.rank, world.size)):
            returns, lengths = np.zeros(len(indices)), np.zeros(len(indices), dtype=int)
            metrics: list[Metrics] = [{} for _ in indices]
            with self._envs(indices) as envs:
                for _, _, step, is_playing in self._play(envs, indices):
                    for env, reported in step.episode_metrics.items():
                        metrics[env] |= reported if is_playing[env] else {}
                    returns += np.where(is_playing, step.reward, 0.0)
                    lengths += is_playing
            rows = zip(returns.tolist(), lengths.tolist(), metrics, strict=True)
            mine += [Episode(total, length, 0.0, reported) for total, length, reported in rows]
        return [episode for its in world.gather(mine) for episode in its]

    def record(self, episodes: int) -> list[Trajectory]:
        trajectories = []
        for indices in _groups(range(episodes)):
            steps: list[list[tuple[Any, ...]]] = [[] for _ in indices]
            with self._envs(indices) as envs:
                for observations, actions, step, is_playing in self._play(envs, indices):
                    for env in np.flatnonzero(is_playing):
                        steps[env].append((observations[env], actions[env], step.reward[env]))
            trajectories += [Trajectory(*map(np.array, zip(*each, strict=True))) for each in steps]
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

    @contextlib.contextmanager
    def _envs(self, indices: Sequence[int], pictures: bool = False) -> Iterator[EnvBatch]:
        envs = make_batch(self.settings, indices, self.seed, evaluation=True, source=self.source, pictures=pictures)
        with contextlib.closing(envs):
            require_same_spaces(self.model, envs)
            yield envs

    def _play(
        self, envs: EnvBatch, indices: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Step, np.ndarray]]:
        """Yields observations, actions, their result, and which environments were still in their first episode."""
        policy = self.model.policy
        streams = [stream(self.seed, "evaluation actions", index) for index in indices]
        observations, is_playing = envs.reset(), np.ones(len(indices), dtype=bool)
        carry = policy.first_carry(len(indices))
        for _ in range(MAX_EPISODE_STEPS):
            noise = None if self.deterministic else np.concatenate([policy.noise(each, 1) for each in streams])
            actions, carry = policy.act(observations, carry, noise)
            step = envs.step(actions)
            yield observations, actions, step, is_playing
            observations, is_playing = step.observation, is_playing & ~step.ended
            if not is_playing.any():
                return
        logging.getLogger("tfrl").warning(f"an episode was cut at {MAX_EPISODE_STEPS:,} steps; set max_episode_steps")


def _groups(indices: range) -> list[range]:
    return [indices[start : start + _ENVS_AT_ONCE] for start in range(0, len(indices), _ENVS_AT_ONCE)]
