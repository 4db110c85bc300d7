"""Opening a run directory, and deciding whether this job may carry on from its checkpoint."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfrl.config import files
from tfrl.config.catalog import SETTINGS, SPELLINGS, SettingsSource, canonical
from tfrl.config.plugins import KINDS, changed_items, references_in, short_form
from tfrl.config.released import OPERATIONAL, saved_layer
from tfrl.config.resolve import Config, resolve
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
    saved, now, free = saved_layer(checkpoint), config.values(), set(OPERATIONAL)
    plugins = _same_plugins(path, checkpoint, now)
    # Resolving again gives settings that are newer than the checkpoint their defaults.
    then = resolve([saved, SettingsSource(plugins, "saved")], set(checkpoint["env_traits"])).values()
    free.update(name for name in FILE_SETTINGS if then.get(name) and now.get(name))  # these go by their content
    if may_shorten or now["num_timesteps"] >= then["num_timesteps"]:
        free.add("num_timesteps")
    by_default = default_num_envs(now["algo"], checkpoint["ranks"]), default_num_envs(now["algo"], ranks)
    if (then.get("num_envs"), now.get("num_envs")) == by_default:  # it only followed the number of ranks
        free.add("num_envs")
    changed = [name for name in then | now if name not in free and then.get(name) != now.get(name)]
    _refuse(path, checkpoint, then, now, changed)


def _same_plugins(path: Path, checkpoint: State, now: State) -> State:
    """The command's references, if as text they are the checkpoint's. Their files may have moved."""
    then = checkpoint["settings"]
    kinds = [kind for kind in KINDS if references_in({kind: then.get(kind)}) or references_in({kind: now.get(kind)})]
    short = [{kind: changed_items(values.get(kind), short_form) for kind in kinds} for values in (then, now)]
    _refuse(path, checkpoint, then, now, [kind for kind in kinds if short[0][kind] != short[1][kind]])
    for kind in kinds:
        if then[kind] != now[kind]:
            logging.getLogger("tfrl").warning(
                f"{kind} was {then[kind]} and is now {now[kind]}, taken to be the same code"
            )
    return {kind: now[kind] for kind in kinds}


def _refuse(path: Path, checkpoint: State, then: State, now: State, changed: list[str]) -> None:
    changes = [f"{SPELLINGS.get(name, name)} was {then.get(name)!r} and is now {now.get(name)!r}" for name in changed]
    if changes:
        raise InputError(
            f"{path} holds a run with other settings: {'; '.join(changes)}. "
            f"Resume it with --config {_settings_file(path, checkpoint)}, or choose another logdir"
        )


def _settings_file(path: Path, checkpoint: State) -> str:
    """The file that gives a checkpoint's settings. If config.yaml no longer does, one is written beside it."""
    own, restored = path / "config.yaml", path / "config.restored.yaml"
    with contextlib.suppress(InputError):
        written, saved = _read_as_text(own), saved_layer(checkpoint).values
        names = checkpoint["settings"].keys() - OPERATIONAL - {"num_timesteps", *FILE_SETTINGS}
        is_whole = names <= written.keys() <= {*SETTINGS, *saved}
        if is_whole and all(written[name] == saved.get(name) for name in names & SETTINGS.keys()):
            return str(own)
    replace_text(restored, files.dump(checkpoint["settings"]))
    return f"{restored} (its {own.name} is damaged or was edited)"


def _read_as_text(file: Path) -> State:
    """Imports no plug-in, so their settings stay unchecked."""
    written = {canonical(name): value for name, value in files.read_document(file).items()}
    return {name: SETTINGS[name].parse(value) if name in SETTINGS else value for name, value in written.items()}


def warn_inexact(reason: str) -> None:
    logging.getLogger("tfrl").warning(f"{reason}, so the resumed run is not bit-exact")
