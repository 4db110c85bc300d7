"""`tfrl doctor`: check a machine or a cluster, and predict what a run will take."""

import collections
import contextlib
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfrl.cli.run import shared_layers
from tfrl.config.catalog import SECTIONS, SettingsSource
from tfrl.config.reading.flags import Parser
from tfrl.config.settings.run import RunSettings
from tfrl.world import World, connect

if TYPE_CHECKING:
    from tfrl.job.job import Job, Plan

DESCRIPTION = """Report the ranks, MPI, threads, GPUs, renderer and speed, and the memory and time that a run with these
settings will need. Start it as you would the run: alone, or under the same launcher. It writes nothing."""

_MOST_ENVS = 32  # on each rank, in the trial
_MOST_SAMPLES = {"pixels": 512, "state": 4096}
_TRIAL_SECONDS = 3.0
_DEVICE_FOLDER = Path("/dev")


def main(arguments: Sequence[str]) -> int:
    parser = Parser("tfrl doctor", DESCRIPTION, usage="[mpirun -np N] tfrl doctor [--config NAME] [--setting X ...]")
    parser.add_settings(SECTIONS)
    world = connect()
    layers = shared_layers(parser, arguments, world)
    from tfrl.job.job import make_plan, prepare
    from tfrl.job.memory_estimate import GB, memory_limit, memory_per_rank, observation_bytes, require_memory
    from tfrl.rundir.directory import package_versions

    def say(name: str, text: str) -> None:
        if world.rank == 0:
            print(f"{name:<12} {text}", flush=True)

    plan = make_plan(layers, world)
    hosts = collections.Counter(place.host for place in world.places)
    say("ranks", f"{world.size}: " + ", ".join(f"{count} on {host}" for host, count in hosts.items()))
    say("MPI", world.library if world.size > 1 else "not in use, since this is one process")
    say("versions", ", ".join(f"{name} {version}" for name, version in package_versions().items()))

    job = prepare([*layers, _shrunk(plan, world), SettingsSource({"verbose": 0})], world)
    with contextlib.closing(job.envs):
        say("environment", job.envs.description)
        uses = memory_per_rank(plan.config, plan.layout, observation_bytes(job.envs.observation_space), job.envs)
        parts = ", ".join(f"{use} {size / GB:.2f}" for use, size in uses.items())
        say(
            "memory",
            f"about {sum(uses.values()) / GB:.1f} GB a rank ({parts}); rank 0's host has {memory_limit() / GB:.0f}",
        )
        require_memory(uses, world)
        devices, rates = _trial(job)

    for (host, device), group in itertools.groupby(
        enumerate(world.gather(devices)), lambda pair: (world.places[pair[0]].host, pair[1])
    ):
        first, *others = (rank for rank, _ in group)
        say(f"ranks {first}-{others[-1]}" if others else f"rank {first}", f"{device}, on {host}")
    idle = world.gather(_has_idle_gpu())
    if names := dict.fromkeys(place.host for place in itertools.compress(world.places, idle)):
        remedy = "install tfrl's `gpu` extra, which brings CUDA's libraries, and check the driver"
        say("GPU", f"TensorFlow cannot use the NVIDIA device on {', '.join(names)}; {remedy}")
    steps = plan.config[RunSettings].num_timesteps
    say(
        "speed",
        "{training:,.0f} steps/s and {frames:,.0f} frames/s in training; {envs:,.0f} steps/s in the envs alone".format(
            **rates
        ),
    )
    hours = steps / rates["training"] / 3600
    say("time", f"about {hours:,.2f} hours ({hours * 60:,.0f} minutes) for {steps:,} steps, going by a short trial")
    return 0


def _has_idle_gpu() -> bool:
    """TensorFlow says why it lists no GPU only in the start-up messages that tfrl hides."""
    from tfrl.runtime.backend import tf

    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")  # by the user or by Slurm
    return any(_DEVICE_FOLDER.glob("nvidia[0-9]*")) and not is_hidden and not tf.config.list_physical_devices("GPU")


def _shrunk(plan: "Plan", world: World) -> SettingsSource:
    """Settings for iterations that take a second or so, with minibatches as near the real size as that allows."""
    from tfrl.config.settings.algorithms import PPOSettings

    shape = plan.layout
    envs = min(shape.total_envs, _MOST_ENVS * world.size)
    most = _MOST_SAMPLES["pixels" if "pixels" in plan.config.tags else "state"] * world.size
    steps = min(shape.steps, most // envs)
    values = {"num_envs": envs, "nlumps": 1, "warmup_steps": 2 * envs, "nsteps_per_seg": steps}
    values["nsegs_per_env"] = min(shape.segments, most // (envs * steps))
    values["timesteps_per_batch"] = max(1, envs * steps // world.size)
    values |= {"steps_per_iteration": min(shape.segments * steps * envs, most // 16), "learning_starts": 0}
    if PPOSettings in plan.config.sections:
        samples = shape.total_envs * shape.steps
        values["nminibatches"] = max(1, plan.config[PPOSettings].minibatch_count(samples) * envs * steps // samples)
    return SettingsSource(values, "preset")


def _trial(job: "Job") -> tuple[str, dict[str, float]]:
    """Really trains for a few seconds. Returns this rank's devices, and rates per second over all ranks."""
    from tfrl.job.progress import Stopwatch
    from tfrl.model.model import Model
    from tfrl.training.loop import make_round

    model = Model(job.config, job.envs.observation_space, job.envs.action_space, job.world, expert=job.expert)
    if model.foreground:  # which costs as much for a frame before it is fitted
        model.foreground.progress.has_started = True
        model.foreground.set_active(True)
    training = make_round(job, model)
    training.start()
    training.run(0, 0.0, Stopwatch())  # compiles the graphs
    stopwatch, steps, frames = Stopwatch(), 0, 0
    for iteration in itertools.count(1):
        outcome = training.run(iteration, 0.0, stopwatch)
        steps, frames = steps + outcome.stats.steps, frames + outcome.stats.frames
        if job.world.broadcast(stopwatch.elapsed > _TRIAL_SECONDS):
            break
    rate = steps / stopwatch.elapsed
    return model.devices, {
        "training": rate,
        "frames": rate * frames / steps,
        "envs": rate / max(job.world.gather(stopwatch.shares().get("time/env", 0.0))),
    }
