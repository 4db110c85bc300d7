"""Reading the agent that a new run takes its first weights from."""

from pathlib import Path

from tfrl.config.resolve import Config
from tfrl.config.settings.run import RunSettings
from tfrl.config.settings.transfer import TransferSettings
from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.envs.backgrounds.held_out import clips_seen_by
from tfrl.rundir.checkpoints import Checkpoints, read_agent
from tfrl.world import World

_ENTRIES = ("settings", "action_space", "model")  # arrays and plain values, of which nothing is imported or built


def read_donor(config: Config, world: World) -> State | None:
    """What `init_from` names; None without it, and for a run that resumes, which has those weights already."""
    if not config[TransferSettings].init_from:
        return None
    donor: State | None = world.broadcast(_read(config) if world.rank == 0 else None)
    return donor


def _read(config: Config) -> State | None:
    logdir = config[RunSettings].logdir
    if logdir and Checkpoints(Path(logdir).expanduser()).by_step():
        return None
    try:
        agent = read_agent(Path(config[TransferSettings].init_from))
    except InputError as error:
        raise InputError(f"init_from: {error}") from None
    return {name: agent[name] for name in _ENTRIES} | {"seen_clips": clips_seen_by(agent)}
