"""How much memory a job will need, worked out before it takes any."""

import logging
import math
import os
import re
import zipfile
from pathlib import Path

import numpy as np
from gymnasium import spaces

from tfrl.config.resolve import Config
from tfrl.config.settings.algorithms import GAILSettings, PPOSettings
from tfrl.config.settings.curiosity import BottleneckSettings, ControllableSettings, CuriositySettings
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.off_policy import QSettings, ReplaySettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.config.settings.run import RolloutSettings, RunSettings
from tfrl.core.errors import InputError
from tfrl.core.spaces import HasSpaces, leaves
from tfrl.envs.dmc.ids import FIXED_MODELS, split_id
from tfrl.job.layout import Layout
from tfrl.job.network_sizes import Size, Widths, actor_features, policy_size, reward_sizes, target_size
from tfrl.job.validation import target_settings
from tfrl.world import SoloWorld, World
from tfrl.world.machine import control_group_files, neighbours

GB = 1e9
LEARNERS_REPLAY = "learner's replay"  # rank 0 holds it all, and the estimate gives each rank an equal share
_LIBRARIES = 0.75 * GB  # one rank's own part of TensorFlow, MuJoCo, numba and the compiled graphs
_WORKER = 0.1 * GB  # a process that steps environments
_SIMULATOR = 0.5e6
_MODEL = 1e6  # of a control task, without its textures, where each environment needs its own
_LARGEST_POOL = 2**30  # of background frames
_LAYER = 0.5e6  # its objects and its part of the graphs
_LSTM_STEP = 1e6  # of an unrolled graph
_STEP = 200  # of a rollout, apart from what depends on the spaces and the networks
_SLOT = 60  # the same for a replay
_COPIES_OF_WEIGHTS = 8  # the weights, Adam's two slots, and gradients on their way through the all-reduce
_COPIES_OF_UNTRAINED = 3  # the weights, and their way into a checkpoint
_COPIES_OF_INPUTS = 3  # a minibatch, its successors and one being built
_COPIES_OF_UNITS = 3  # before and after the activation, and the gradient
_PIECE_BYTES = 6e6  # of observations, that networks take in one pass
_FOREGROUND_PIXEL = 40_000  # for each pixel of a frame: the first episodes, their labels and their mattes
_SCORED_AT_ONCE = 128  # transitions, by a bonus


class PlannedWorld(SoloWorld):
    """Stands for ranks that will start elsewhere, so this machine's memory is no limit. It has no collectives."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size


def memory_per_rank(
    config: Config, layout: Layout, observation_bytes: int, envs: HasSpaces | None = None
) -> dict[str, float]:
    """Bytes by use. Without `envs`, actions count as one number."""
    widths = Widths.of(config, envs) if envs is not None else Widths.guessed(config, observation_bytes)
    policy, (rewards, untrained) = policy_size(config, widths), reward_sizes(config, widths)
    untrained += target_size(config, widths)
    uses = {
        "libraries": _LIBRARIES,
        "environments": _environments(config, layout, observation_bytes),
        "rollout": _rollout(config, layout, observation_bytes, widths),
        "networks": _networks(config, layout, policy, rewards, untrained) + 48 * widths.observation,  # its statistics
        "minibatch": _minibatch(config, layout, observation_bytes, widths, policy + rewards + untrained),
    }
    if "replay" in config.tags:
        name = LEARNERS_REPLAY if layout.acting_ranks < layout.ranks else "replay"
        uses[name] = _replay(config, layout, observation_bytes, widths) / layout.ranks
    if "gsde" in config.tags:  # a matrix for each step, and the draws that they repeat
        uses["noise"] = layout.most_local_envs * layout.steps * actor_features(config, widths) * widths.actions * 4 * 2
    if BottleneckSettings in config.sections:
        uses["bottleneck"] = _bottleneck(config, layout, widths)
    if "foreground" in config.tags:
        uses["foreground"] = _FOREGROUND_PIXEL * observation_bytes / widths.stack / 3
    if "gail" in config.tags:  # as they are read, and as they are kept
        uses["demonstrations"] = 2 * _unpacked_bytes(Path(config[GAILSettings].expert_dataset).expanduser())
    return uses


def _environments(config: Config, layout: Layout, observation_bytes: int) -> float:
    env, count = config[EnvSettings], layout.most_local_envs
    workers = min(count, env.env_workers * config[RolloutSettings].nlumps)
    pool = 0
    if "img_source" in EnvSettings.applicable(config.tags) and env.uses_pool:
        pool = min(_LARGEST_POOL, env.total_frames * (env.image_size or 0) ** 2 * (3 if env.pool_in_color else 1))
    return count * (_simulator_bytes(config) + 3 * observation_bytes) + workers * _WORKER + pool


def _carry_bytes(config: Config, widths: Widths) -> int:
    sizes = config[PolicySettings]
    states = 2 if "q" in config.tags or sizes.shares_torso else 4
    return 4 * (states * sizes.lstm_size + widths.choices) if sizes.lstm_size else 0


def _rollout(config: Config, layout: Layout, observation_bytes: int, widths: Widths) -> float:
    step = observation_bytes / widths.stack + 16 * (widths.actions + widths.choices) + _STEP
    if "rollout" in config.tags:  # vectors and shrunk images are copied as they are read, in parts and then whole
        step += _carry_bytes(config, widths) + 2 * (widths.shrunk if widths.images else observation_bytes)
    elif "curious" in config.tags:  # the bonus's own copy
        step += observation_bytes / widths.stack
    return layout.most_local_envs * (layout.steps + 2) * layout.segments * step


def _networks(config: Config, layout: Layout, policy: Size, rewards: Size, untrained: Size) -> float:
    numbers = _COPIES_OF_WEIGHTS * (policy + rewards).weights + _COPIES_OF_UNTRAINED * untrained.weights
    if "acktr" in config.tags:  # the Kronecker factors and their eigenvectors
        numbers += 2 * policy.factors
    if "asynchronous" in config.tags:  # gradients or weights that wait in a queue
        numbers += min(config[RolloutSettings].queue_size, layout.segments) * policy.weights
    unrolled = _sequence_steps(config) if "recurrent" in config.tags else 0
    return 4 * numbers + _LAYER * (policy + rewards + untrained).layers + _LSTM_STEP * unrolled


def _sequence_steps(config: Config) -> int:
    length = config[PolicySettings].sequence_length
    return length + config[QSettings].burn_in + config[QSettings].n_step if "r2d2" in config.tags else length


def _minibatch(config: Config, layout: Layout, observation_bytes: int, widths: Widths, networks: Size) -> float:
    """Of the learner or of the bonus, whichever takes more samples at once."""
    samples, sums = float(layout.most_local_envs * layout.steps), 0.0
    if "off_policy" in config.tags:
        targets = target_settings(config)
        if "replay" in config.tags:
            sharing = 1 if "actors" in config.tags else layout.ranks
            samples = (targets.batch_size or 1) / sharing * (_sequence_steps(config) if "r2d2" in config.tags else 1)
        sums = 40 * samples * targets.n_step
    elif PPOSettings in config.sections:
        passes = config[PPOSettings].minibatch_count(layout.total_envs * layout.steps)
        if "curious" in config.tags:
            passes = min(passes, config[CuriositySettings].curiosity_minibatches or 1)
        if "gail" in config.tags:
            passes = min(passes, config[GAILSettings].d_step)
        samples /= passes
    piece = max(layout.most_local_envs, min(samples, 1 + _PIECE_BYTES / max(1, observation_bytes)))
    units = networks.units + widths.observation
    return samples * _COPIES_OF_INPUTS * observation_bytes + piece * 4 * _COPIES_OF_UNITS * units + sums


def _replay(config: Config, layout: Layout, observation_bytes: int, widths: Widths) -> float:
    """Over all ranks. Slots take memory only once they are written."""
    kept = max(config[ReplaySettings].buffer_size, 2 * layout.steps * layout.total_envs)
    slots = min(kept, max(config[RunSettings].num_timesteps, layout.total_envs * layout.steps * layout.segments))
    actions = 4 * widths.actions if "control" in config.tags else 0
    return slots * (observation_bytes / widths.stack + actions + _carry_bytes(config, widths) + _SLOT)


def _bottleneck(config: Config, layout: Layout, widths: Widths) -> float:
    steps = layout.steps * (layout.segments if "off_policy" in config.tags else 1)
    samples, total = (envs * steps for envs in (layout.most_local_envs, layout.total_envs))
    features, latent = config[PolicySettings].feature_size, config[BottleneckSettings].db_latent_size
    pieces = config[CuriositySettings].curiosity_minibatches or 1
    numbers = 3 * (samples / pieces) * (total / pieces)  # InfoNCE compares this rank's samples with all ranks'
    numbers += 2 * samples * (latent + features) + total / pieces * latent  # its noise, and the keys
    if "cdb" in config.tags:
        kept = min(config[ControllableSettings].cdb_memory, max(total, config[RunSettings].num_timesteps))
        sketch = widths.sketched().vectors
        numbers += 3 * samples * sketch + kept * 3 * (sketch + features + _SCORED_AT_ONCE)
    return 4 * numbers


def _unpacked_bytes(path: Path) -> int:
    """Of an .npz file. Whatever is wrong with it is for its reader to say."""
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (OSError, ValueError, zipfile.BadZipFile):
        return 0


def _simulator_bytes(config: Config) -> float:
    env = config[EnvSettings]
    has_own_model = "dmc" in config.tags and (env.changes_colors or split_id(env.env)[0] not in FIXED_MODELS)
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
