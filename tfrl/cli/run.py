"""`tfrl run`: train an agent."""

import contextlib
import math
from collections.abc import Sequence
from pathlib import Path

from tfrl.config.catalog import SECTIONS, SettingsSource
from tfrl.config.consent import load_plugin
from tfrl.config.plugins import references_in
from tfrl.config.reading.flags import HelpRequested, Parser, layers_from
from tfrl.config.resolve import merge
from tfrl.config.settings.run import RunSettings
from tfrl.job.signals import STOPPED_BY_SIGNAL, StopRequest
from tfrl.world import World, connect

DESCRIPTION = """Train an agent. With no flags: PPO with the learned foreground and the robust Dynamic Bottleneck (rdb),
on cartpole swing-up from pixels with video backgrounds. Defaults are in brackets. The common settings show that
job's. The others show the plain one, and then those of some kinds of run, of which the last that fits counts."""
_LEAST_SECONDS_TO_START = 300.0  # a short stall_timeout suits iterations, but not loading TensorFlow on a busy disk


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "tfrl run", DESCRIPTION, usage="[mpirun -np N] python -m tfrl.run [--config NAME] [--setting X ...]"
    )
    parser.add_settings(SECTIONS)
    world = connect()
    layers = shared_layers(parser, arguments, world)
    limit = merge(layers).get("stall_timeout", RunSettings.stall_timeout)
    with StopRequest(speaks=world.rank == 0) as stop, world.watch(limit and max(limit, _LEAST_SECONDS_TO_START)):
        return _train(layers, world, stop)


def shared_layers(parser: Parser, arguments: Sequence[str], world: World) -> list[SettingsSource]:
    """Rank 0 reads the settings, whose files other hosts may lack. Each rank then imports the plug-ins for itself."""
    try:
        layers = layers_from(parser.read(arguments)) if world.rank == 0 else None
    except HelpRequested:
        world.broadcast(None)
        raise
    if (layers := world.broadcast(layers)) is None:
        raise HelpRequested
    for kind, reference in references_in(merge(layers)):
        load_plugin(kind, reference)
    return layers


def _train(layers: Sequence[SettingsSource], world: World, stop: StopRequest) -> int:
    # The slow imports wait until what they follow has been checked: simulators take a second, TensorFlow five.
    from tfrl.job.console import describe_job, say
    from tfrl.job.donor import read_donor
    from tfrl.job.job import prepare
    from tfrl.job.resuming import open_run
    from tfrl.rundir.naming import new_run_folder, run_name

    job = prepare(layers, world)
    settings = job.config[RunSettings]
    donor = read_donor(job.config, world)
    logdir = Path(settings.logdir).expanduser()
    if not settings.logdir:
        logdir = world.broadcast(new_run_folder(run_name(job.config.values())) if world.rank == 0 else logdir)

    with contextlib.closing(job.envs), open_run(logdir, job) as run:
        say(job, describe_job(job, logdir))
        from tfrl.model.model import Model
        from tfrl.model.transfer import transfer
        from tfrl.training.loop import Trainer

        model = Model(job.config, job.envs.observation_space, job.envs.action_space, world, expert=job.expert)
        if donor:
            say(job, f"{'weights':<12} {transfer(donor, model)}")
        ending = Trainer(job, model).train(run, stop)

    progress = model.progress
    if ending.reason == "signal":
        say(job, f"stopped at step {progress.timesteps:,}; the same command with --logdir {logdir} resumes")
        return STOPPED_BY_SIGNAL
    score = "" if math.isnan(progress.episode_return) else f" with a mean return of {progress.episode_return:.1f}"
    say(job, f"finished {progress.timesteps:,} steps{score}; see `tensorboard --logdir {logdir}`")
    return 0
