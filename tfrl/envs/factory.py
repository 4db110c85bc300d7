"""Choosing the batch that settings ask for."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.core.spaces import outline
from tfrl.envs.batch import EnvBatch, EpisodeSeeds
from tfrl.envs.dmc.ids import is_simulated
from tfrl.envs.gym.batch import GymBatch
from tfrl.envs.gym.ids import adopt_spec, portable_spec
from tfrl.envs.gym.making import Source, copies_of, from_id, from_source, is_factory
from tfrl.envs.gym.mujoco_ids import is_filmed
from tfrl.envs.gym.vector import VectorBatch
from tfrl.envs.layouts import ArrangedBatch, arranged_space
from tfrl.envs.workers import WorkerBatch


def make_batch(
    settings: EnvSettings,
    indices: Sequence[int],
    seed: int,
    *,
    evaluation: bool = False,
    source: Source | None = None,
    pictures: bool = False,
    torso: str = "mlp",
    staggered: bool = False,
) -> EnvBatch:
    """The environments with these global indices. Each behaves the same in whichever batch or process it lives.

    `evaluation` gives other episodes, and the held-out backgrounds. `source` is used in place of `settings.env`.
    `pictures` prepares for calls of `picture`, which Gymnasium's environments must know of when they are made.
    The images that `torso` convolves get their channels last. `staggered` spreads the control suite's episodes, which
    all have one length, over their phases.

    An instance is itself the first environment, and the others are copies of it. Evaluation plays one episode on it.
    """
    if len(indices) == 0:
        raise InputError("a batch needs at least one environment")
    batch = _make_batch(settings, indices, seed, evaluation, source, pictures, staggered)
    if settings.obs == "pixels" and not isinstance(batch, VectorBatch):  # frames are arranged before they are stacked
        return batch
    space = arranged_space(batch.observation_space, settings, torso)
    return batch if outline(space) == outline(batch.observation_space) else ArrangedBatch(batch, space)


def _make_batch(
    settings: EnvSettings,
    indices: Sequence[int],
    seed: int,
    evaluation: bool,
    source: Source | None,
    pictures: bool,
    staggered: bool,
) -> EnvBatch:
    seeds = [EpisodeSeeds(seed, index, evaluation) for index in indices]
    if isinstance(source, gymnasium.vector.VectorEnv):
        return VectorBatch(settings, source, seeds)
    is_instance = source is not None and not is_factory(source)
    has_workers = settings.env_workers and not (is_instance and evaluation)
    if has_workers:
        spec = None if source is not None or is_simulated(settings.env) else portable_spec(settings.env)
        options = {
            "seed": seed,
            "evaluation": evaluation,
            "source": copies_of(source),
            "pictures": pictures,
            "staggered": staggered,
        }
        build = functools.partial(_make_in_worker, dataclasses.replace(settings, env_workers=0), spec, options)
        return WorkerBatch(build, indices, settings.env_workers)
    if source is None and is_simulated(settings.env):
        from tfrl.envs.dmc.batch import DmcBatch  # loads MuJoCo and numba, which other environments do not need

        return DmcBatch(settings, indices, seed, evaluation, staggered)
    if source is None and is_filmed(settings):
        from tfrl.envs.gym.filmed import FilmedBatch

        return FilmedBatch(settings, seeds, evaluation)
    if source is None:
        return GymBatch(settings, [from_id(settings, pictures) for _ in indices], seeds)
    envs = from_source(source, settings, len(indices), borrow=is_instance)
    return GymBatch(settings, envs, seeds, source if is_instance else None, restarts=not (is_instance and evaluation))


def _make_in_worker(
    settings: EnvSettings, spec: EnvSpec | None, options: dict[str, Any], indices: list[int]
) -> EnvBatch:
    if spec is not None:
        adopt_spec(settings.env, spec)
    return make_batch(settings, indices, **options)
