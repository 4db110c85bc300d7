"""Opening a run directory, and deciding whether this job may carry on from its checkpoint."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfrl.config import files
from tfrl.config.catalog import SPELLINGS
from tfrl.config.released import OPERATIONAL, saved_layer
from tfrl.config.resolve import Config, merge, resolve
from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.job.input_files import FILE_SETTINGS, compare_files, read_contents
from tfrl.job.job import Job
from tfrl.job.layout import default_num_envs
from tfrl.rundir.directory import RunDir
from tfrl.rundir.writing import replace_text


@dataclass(frozen=True)
class Run:
    """A run directory as every rank knows it."""

    path: Path
    directory: RunDir | None  # only rank 0 touches the files
    checkpoint: State | None  # its "envs" and "replay" are this rank's own
    contents: State  # on rank 0, digests of the files that the job reads


@contextlib.contextmanager
def open_run(path: Path, job: Job, *, may_shorten: bool = False) -> Iterator[Run]:
    """Locks the directory and reads its newest whole checkpoint. Nothing in it is changed yet."""
    world = job.world
    with contextlib.ExitStack() as stack:
        directory, checkpoint, parts, contents = None, None, [], {}
        if world.rank == 0:
            directory = stack.enter_context(contextlib.closing(RunDir(path)))
            checkpoint, contents = directory.checkpoints.latest(), read_contents(job)
        if checkpoint:
            refuse_changes(path, checkpoint, job.config, world.size, may_shorten)
            for doubt in compare_files(path, checkpoint, job, contents):
                logging.getLogger("tfrl").warning(doubt)
            if checkpoint["ranks"] != world.size:
                warn_inexact(f"the run had {checkpoint['ranks']} ranks and now has {world.size}")
            parts = _share_out(checkpoint, job)
        checkpoint = world.broadcast(checkpoint)
        if checkpoint:
            own = parts.pop(0) if parts else {}  # which may be large, so it does not pass through MPI
            checkpoint |= world.scatter([{}, *parts]) or own
            del own, parts
        yield Run(path, directory, checkpoint, contents)


def _share_out(checkpoint: State, job: Job) -> list[State]:
    """Takes the entries of single environments out of a checkpoint, and returns each rank's."""
    saved = {name: dict(enumerate(checkpoint.pop(name, []))) for name in ("envs", "replay")}
    owners = {"envs": job.layout.envs_of, "replay": job.layout.replays_of}
    return [
        {name: [saved[name].get(env) for env in envs_of(rank)] for name, envs_of in owners.items()}
        for rank in range(job.world.size)
    ]


def refuse_changes(path: Path, checkpoint: State, config: Config, ranks: int, may_shorten: bool = False) -> None:
    # Resolving again gives settings that are newer than the checkpoint their defaults.
    then = resolve([saved_layer(checkpoint)], set(checkpoint["env_traits"])).values()
    now, free = config.values(), set(OPERATIONAL)
    free.update(name for name in FILE_SETTINGS if then.get(name) and now.get(name))  # these go by their content
    if may_shorten or now["num_timesteps"] >= then["num_timesteps"]:
        free.add("num_timesteps")
    by_default = default_num_envs(now["algo"], checkpoint["ranks"]), default_num_envs(now["algo"], ranks)
    if (then.get("num_envs"), now.get("num_envs")) == by_default:  # it only followed the number of ranks
        free.add("num_envs")
    changes = [
        f"{SPELLINGS.get(name, name)} was {then.get(name)!r} and is now {now.get(name)!r}"
        for name in {**then, **now}
        if name not in free and then.get(name) != now.get(name)
    ]
    if changes:
        raise InputError(
            f"{path} holds a run with other settings: {'; '.join(changes)}. "
            f"Resume it with --config {_settings_file(path, checkpoint)}, or choose another logdir"
        )


def _settings_file(path: Path, checkpoint: State) -> str:
    """The file that gives a checkpoint's settings. If config.yaml no longer does, one is written beside it."""
    own, restored = path / "config.yaml", path / "config.restored.yaml"
    with contextlib.suppress(InputError):
        written, saved = merge(files.read_layers({"config": own})), saved_layer(checkpoint).values
        names = checkpoint["settings"].keys() - OPERATIONAL - {"num_timesteps", *FILE_SETTINGS}
        if all(name in written and written[name] == saved.get(name) for name in names):
            return str(own)
    replace_text(restored, files.dump(checkpoint["settings"]))
    return f"{restored} (its {own.name} is damaged or was edited)"


def warn_inexact(reason: str) -> None:
    logging.getLogger("tfrl").warning(f"{reason}, so the resumed run is not bit-exact")
