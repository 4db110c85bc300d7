"""How much memory a job will need, worked out before it takes any."""

import itertools
import logging
import math
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.config.resolve import Config
from tfrl.config.settings.algorithms import PPOSettings
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.config.settings.run import RolloutSettings
from tfrl.core.errors import InputError
from tfrl.core.spaces import HasSpaces, is_image, leaves
from tfrl.envs.batch import model_bytes
from tfrl.job.layout import Layout
from tfrl.world import SoloWorld, World
from tfrl.world.machine import control_group_files, neighbours

GB = 1e9
LEARNERS_REPLAY = "learner's replay"  # rank 0 holds it all, and the estimate gives each rank an equal share
_LIBRARIES = 0.75 * GB  # one rank's own part of TensorFlow, MuJoCo, numba and the compiled graphs
_WORKER = 0.1 * GB  # a process that steps environments
_SIMULATOR = 1e6  # with a control task's own model, but not its textures
_LARGEST_POOL = 2**30  # of background frames
_STEP = 200  # of a rollout, apart from its observation and action
_SLOT = 60  # the same for a replay
_WEIGHT = 32  # with Adam's two slots, and gradients on their way through the all-reduce
_LSTM_STEP = 1e6  # of an unrolled graph
_NETWORKS = 0.15 * GB  # a margin for activations, and for the layers that no setting sizes
_FOREGROUND_PIXEL = 40_000  # for each pixel of a frame: the first episodes, their labels and their mattes
_WIDTHS = ("feature_size", "lstm_size", "db_hidden_size", "db_latent_size", "hidden_size_adversary")


class PlannedWorld(SoloWorld):
    """Stands for ranks that will start elsewhere, so this machine's memory is no limit. It has no collectives."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size


def memory_per_rank(
    config: Config, layout: Layout, observation_bytes: int, envs: HasSpaces | None = None
) -> dict[str, float]:
    """Bytes by use. Without `envs`, actions count as one number."""
    values, count = config.values(), layout.most_local_envs
    frame = observation_bytes / values.get("frame_stack", 1)
    actions = spaces.flatdim(envs.action_space) if envs else 1
    samples = count * layout.steps
    if "replay" in config.tags:
        samples = (values["batch_size"] or 1) * values.get("sequence_length", 1)
    elif PPOSettings in config.sections:
        samples //= config[PPOSettings].minibatch_count(layout.total_envs * layout.steps)
    step = frame + 16 * actions + _STEP + (2 * observation_bytes if "state" in config.tags else frame)
    uses = {
        "libraries": _LIBRARIES,
        "environments": _environments(config, layout, observation_bytes),
        "rollout": count * (layout.steps + 2) * layout.segments * (step + 16 * values.get("lstm_size", 0)),
        "networks": _networks(values, _vector_size(config, envs) if envs else 0),
        "minibatch": samples * (3 * observation_bytes + 40 * values.get("n_step", 1)),
    }
    shared, each = model_bytes(envs)
    if shared or each:
        uses["meshes and textures"] = shared * max(1, config[EnvSettings].env_workers) + each * count
    if "replay" in config.tags:  # slots take memory only once they are written
        run = max(values["num_timesteps"], layout.total_envs * layout.steps * layout.segments)
        slots = min(max(values["buffer_size"], 2 * layout.steps * layout.total_envs), run)
        kept = frame
        if keeps_small_frames(config):
            kept *= math.prod(min(1, values["encoder_size"] / side) for side in config[EnvSettings].frame_shape if side)
        slot = kept + 4 * actions + 8 * values.get("lstm_size", 0) + _SLOT
        uses[LEARNERS_REPLAY if layout.acting_ranks < layout.ranks else "replay"] = slots * slot / layout.ranks
    if "gsde" in config.tags:  # a matrix for each step, and the draws that they repeat
        uses["noise"] = 8 * count * layout.steps * (1, *values["hidden_sizes"])[-1] * actions
    if "db_latent_size" in values:  # InfoNCE compares this rank's samples with all ranks'
        steps = layout.steps * (layout.segments if "off_policy" in config.tags else 1) / values["curiosity_minibatches"]
        remembered = values.get("cdb_memory", 0) * (_vector_size(config, envs) + 1000 if envs else 0)
        uses["bottleneck"] = 12 * (count * layout.total_envs * steps**2 + remembered)
    if "foreground" in config.tags:
        uses["foreground"] = _FOREGROUND_PIXEL * frame / 3
    if "demonstrations" in config.tags:  # as they are read, and as they are kept
        uses["demonstrations"] = 2 * _unpacked_bytes(Path(values["expert_dataset"]).expanduser())
    return uses


def keeps_small_frames(config: Config) -> bool:
    """Whether the replay holds frames at the encoder's size. An auxiliary loss may read the environment's."""
    return {"dbac", "patches", "pixels"} <= config.tags and "auxiliary" not in config.tags


def _environments(config: Config, layout: Layout, observation_bytes: int) -> float:
    env, count = config[EnvSettings], layout.most_local_envs
    workers = min(count, env.env_workers * config[RolloutSettings].nlumps)
    pool = 0
    if "img_source" in EnvSettings.applicable(config.tags) and env.uses_pool:
        pool = min(_LARGEST_POOL, env.total_frames * max(env.frame_shape) ** 2 * (3 if env.pool_in_color else 1))
    return count * (_SIMULATOR + 3 * observation_bytes) + workers * _WORKER + pool


def _networks(values: Mapping[str, Any], inputs: int) -> float:
    """Roughly, from the widths alone. It is to catch a slip of some zeros, and is no description of any network."""
    hidden = values["hidden_sizes"]
    chains: list[Sequence[int]] = [(inputs, *hidden), (inputs, *(values.get("value_hidden_sizes") or hidden))]
    chains += [[4 * channels for channels in values.get("conv_channels", ())]]
    chains += [[2 * values[name]] * 2 for name in _WIDTHS if name in values]
    chains += [[width] * 2 for width in hidden if values["algo"] == "acktr"]  # its Kronecker factors
    weights = sum(before * after for chain in chains for before, after in itertools.pairwise(chain))
    unrolled = values.get("sequence_length", 0) + values.get("burn_in", 0)
    return _NETWORKS + _WEIGHT * weights * values.get("ensemble_size", 1) + _LSTM_STEP * unrolled


def _vector_size(config: Config, envs: HasSpaces) -> int:
    parts = [part for _, part in leaves(envs.observation_space) if not is_image(part, config[PolicySettings].torso)]
    return sum(int(spaces.flatdim(part)) for part in parts)


def _unpacked_bytes(path: Path) -> int:
    """Of an .npz file. Whatever is wrong with it is for its reader to say."""
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (OSError, ValueError, zipfile.BadZipFile):
        return 0


def observation_bytes(space: spaces.Space) -> int:
    return sum(math.prod(leaf.shape or ()) * np.dtype(leaf.dtype).itemsize for _, leaf in leaves(space))


def guess_observation_bytes(settings: EnvSettings) -> int:
    """What the settings alone can tell, before any environment exists."""
    if settings.obs != "pixels" or settings.image_size is None:
        return 0
    return math.prod(settings.frame_shape) * settings.frame_stack * (1 if settings.grayscale else 3)


def memory_limit() -> float:
    """This machine's memory, or what a container or Slurm allows of it."""
    limits = [text.strip() for name in ("memory.max", "memory.limit_in_bytes") for text in control_group_files(name)]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


def require_memory(uses: dict[str, float], world: World) -> None:
    """Refuses a job that cannot fit, and warns of one that fits only if other programs make room."""
    if isinstance(world, PlannedWorld):
        return
    here = neighbours(world.places, world.rank)
    ranks, holders = len(here), {LEARNERS_REPLAY: world.size if 0 in here else 0}
    uses = {use: size * holders.get(use, ranks) for use, size in uses.items()}
    needed = sum(uses.values())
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
    "environments": "lower num_envs, env_workers or total_frames",
    "meshes and textures": "lower num_envs or env_workers, or shrink the model's",
    "rollout": "lower num_envs, the steps per iteration, image_size or frame_stack",
    "replay": "lower buffer_size or image_size",
    LEARNERS_REPLAY: "lower buffer_size or image_size",
    "networks": "lower the settings that size them, such as hidden_sizes, feature_size, lstm_size or image_size",
    "noise": "lower the last of hidden_sizes or the steps per iteration, or turn use_sde off",
    "bottleneck": "raise curiosity_minibatches, or lower the batch, db_latent_size or cdb_memory",
    "demonstrations": "give a smaller expert_dataset",
    "foreground": "lower image_size, or set foreground to none",
    "minibatch": "raise nminibatches, or lower the batch",
}


def _available() -> float:
    try:
        found = re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text())
    except OSError:
        return math.inf
    return 1024 * int(found[1]) if found else math.inf
