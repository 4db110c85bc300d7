"""How much memory a job will need, worked out before it takes any."""

import itertools
import logging
import math
import os
import re
from pathlib import Path

import numpy as np
from gymnasium import spaces

from tfrl.config.algorithms import PPOSettings
from tfrl.config.curiosity import CuriositySettings
from tfrl.config.environment import EnvSettings
from tfrl.config.off_policy import QSettings, ReplaySettings
from tfrl.config.policy import PolicySettings
from tfrl.config.resolve import Config
from tfrl.config.run import RunSettings
from tfrl.core.errors import InputError
from tfrl.core.spaces import leaves
from tfrl.envs.dmc.ids import FIXED_MODELS, split_id
from tfrl.job.layout import Layout
from tfrl.job.validation import target_settings
from tfrl.world import World
from tfrl.world.machine import control_group_files, neighbours

GB = 1e9
_LIBRARIES = 0.75 * GB  # one rank's own part of TensorFlow, MuJoCo, numba and the compiled graphs
_SIMULATOR = 0.5e6
_MODEL = 12e6  # of a control task, where each environment needs its own
_SLOT = 60  # of a replay, apart from its observation
_COPIES_OF_WEIGHTS = 8  # the weights, Adam's two slots, and gradients on their way through the all-reduce
_COPIES_OF_INPUTS = 3  # a minibatch, its successors and one being built; networks take them in small pieces


def memory_per_rank(config: Config, layout: Layout, observation_bytes: int) -> dict[str, float]:
    """Bytes by use."""
    sizes, samples = config[PolicySettings], layout.most_local_envs * layout.steps
    passes = (
        config[PPOSettings].minibatch_count(layout.total_envs * layout.steps) if PPOSettings in config.sections else 1
    )
    widths = [sizes.feature_size if "pixels" in config.tags else 1, *sizes.hidden_sizes]
    weights, widest = sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths)), max(widths)
    weights += 8 * sizes.lstm_size * (widths[-1] + sizes.lstm_size)
    if "pixels" in config.tags:
        flattened = ((config[EnvSettings].image_size or 84) // 11) ** 2 * sizes.conv_channels[-1]
        weights += flattened * sizes.feature_size * (1 + ("curious" in config.tags))
        widest = max(widest, flattened)
    if "acktr" in config.tags:  # the Kronecker factors and their eigenvectors
        weights += 2 * widest**2
    stack = config[EnvSettings].frame_stack if "pixels" in config.tags else 1
    update = samples / passes * (_COPIES_OF_INPUTS * observation_bytes + 12 * sum(widths))
    if {"db", "cdb"} & config.tags:  # InfoNCE compares this rank's samples with all ranks'
        pieces = config[CuriositySettings].curiosity_minibatches or 1
        update += 3 * 4 * (samples / pieces) * (layout.total_envs * layout.steps / pieces)
    replay = {}
    if "replay" in config.tags:  # a learner rank holds it all, which is spread here over the ranks that share its host
        slots = min(config[ReplaySettings].buffer_size, config[RunSettings].num_timesteps) / layout.ranks
        replay["replay"] = slots * (observation_bytes / stack + 8 * sizes.lstm_size + _SLOT)
        length = config[QSettings].burn_in + 2 * sizes.sequence_length if "r2d2" in config.tags else 1
        update *= (target_settings(config).batch_size or 1) * length / samples
    return replay | {
        "libraries": _LIBRARIES,
        "environments": layout.most_local_envs * (_simulator_bytes(config) + 3 * observation_bytes),
        "rollout": (samples + 2 * layout.most_local_envs) * layout.segments * (observation_bytes / stack + 200),
        "networks": 4 * _COPIES_OF_WEIGHTS * weights,
        "minibatch": update,
    }


def _simulator_bytes(config: Config) -> float:
    env = config[EnvSettings]
    has_own_model = "dmc" in config.tags and (env.distraction != "none" or split_id(env.env)[0] not in FIXED_MODELS)
    return _MODEL if has_own_model else _SIMULATOR


def observation_bytes(space: spaces.Space) -> int:
    return sum(math.prod(leaf.shape or ()) * np.dtype(leaf.dtype).itemsize for _, leaf in leaves(space))


def guess_observation_bytes(settings: EnvSettings) -> int:
    """What the settings alone can tell, before any environment exists."""
    if settings.obs != "pixels" or settings.image_size is None:
        return 0
    return settings.image_size**2 * settings.frame_stack * (1 if settings.grayscale else 3)


def memory_limit() -> float:
    """This machine's memory, or what a container or Slurm allows of it."""
    limits = [text.strip() for name in ("memory.max", "memory.limit_in_bytes") for text in control_group_files(name)]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


def require_memory(uses: dict[str, float], world: World) -> None:
    """Refuses a job that cannot fit, and warns of one that fits only if other programs make room."""
    ranks = len(neighbours(world.places, world.rank))
    needed = ranks * sum(uses.values())
    if needed > memory_limit():
        largest = max(uses, key=uses.__getitem__)
        raise InputError(
            f"this run needs about {needed / GB:,.1f} GB for {ranks} rank{'s' * (ranks > 1)} on one machine, which "
            f"allows {memory_limit() / GB:,.1f} GB; the largest part is the {largest}, so {_REMEDIES[largest]}"
        )
    if needed > _available():
        logging.getLogger("tfrl").warning(f"this run needs about {needed / GB:,.1f} GB, more than is free right now")


_REMEDIES = {
    "libraries": "start fewer ranks there",
    "environments": "lower num_envs",
    "rollout": "lower num_envs, the steps per iteration, image_size or frame_stack",
    "replay": "lower buffer_size or image_size",
    "networks": "lower feature_size, hidden_sizes or image_size",
    "minibatch": "raise nminibatches, or lower the batch",
}


def _available() -> float:
    try:
        found = re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text())
    except OSError:
        return math.inf
    return 1024 * int(found[1]) if found else math.inf
