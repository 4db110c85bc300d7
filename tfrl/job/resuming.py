"""Opening a run directory, and deciding whether this job may carry on from its checkpoint."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfrl.config.catalog import SETTINGS, SPELLINGS, SettingsSource, canonical
from tfrl.config.plugins import KINDS, changed_items, references_in, without_home
from tfrl.config.reading import files
from tfrl.config.released import OPERATIONAL, saved_layer
from tfrl.config.resolve import Config, resolve
from tfrl.config.settings.run import RunSettings
from tfrl.core.attributes import forget_unsaved
from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.core.writing import replace_text
from tfrl.job.job import Job
from tfrl.job.layout import default_num_envs
from tfrl.job.provenance import FILE_SETTINGS, Sources, differences, saved_sources
from tfrl.rundir.directory import RunDir


@dataclass(frozen=True)
class History:
    """How a run differs from one that was started afresh and left alone."""

    origin: str = ""  # the digest of the loaded agent that it started from
    extended_at: list[int] = field(default_factory=list)  # the steps at which its budget changed
    accepted_changes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Run:
    """A run directory as every rank knows it."""

    path: Path
    directory: RunDir | None  # only rank 0 touches the files
    checkpoint: State | None  # its "envs", "replay" and "attributes" are this rank's own
    history: History


@contextlib.contextmanager
def open_run(path: Path, job: Job, *, may_shorten: bool = False, origin: str = "") -> Iterator[Run]:
    """Locks the directory and reads its newest whole checkpoint. Nothing in it is changed yet."""
    world = job.world
    with contextlib.ExitStack() as stack:
        directory, checkpoint, parts, history = None, None, [], History(origin)
        if world.rank == 0:
            directory = stack.enter_context(contextlib.closing(RunDir(path)))
            checkpoint = directory.checkpoints.latest()
        if checkpoint:
            refuse_changed_settings(path, checkpoint, job.config, world.size, may_shorten)
            history = _carried_on(path, checkpoint, job)
            parts = _share_out(checkpoint, job)
        checkpoint, history = world.broadcast((checkpoint, history))
        if checkpoint:
            own = parts.pop(0) if parts else {}  # which may be large, so it does not pass through MPI
            checkpoint |= world.scatter([{}, *parts]) or own
            del own, parts
        yield Run(path, directory, checkpoint, history)


def _carried_on(path: Path, checkpoint: State, job: Job) -> History:
    """The run's history with this job's part in it. What an accepted change has spoiled leaves the checkpoint."""
    history, settings = History(**checkpoint.get("history", {})), job.config[RunSettings]
    step, then = checkpoint["progress"]["timesteps"], saved_sources(checkpoint)
    changes = differences(then, job.sources)
    if settings.accept_changes:
        if "task" in changes:
            checkpoint["envs"] = []
        if names := forget_unsaved([checkpoint["envs"], checkpoint.get("rank_attributes")]):
            changes["attributes"] = f"attributes that were not saved ({', '.join(sorted(set(names)))})"
    else:
        refuse_changed_sources(path, checkpoint, job.sources)
    if step >= settings.num_timesteps:
        return history
    if checkpoint["ranks"] != job.world.size:
        warn_inexact(f"the run had {checkpoint['ranks']} ranks and now has {job.world.size}")
    if not changes:
        _warn_of_doubts(checkpoint, then, job)
    is_extended = step > 0 and settings.num_timesteps != checkpoint["settings"]["num_timesteps"]
    accepted = [f"at step {step:,}: {change}" for change in changes.values()]
    for change in accepted:
        logging.getLogger("tfrl").warning(f"the run goes on, and records a change {change}")
    return dataclasses.replace(
        history,
        extended_at=history.extended_at + [step] * is_extended,
        accepted_changes=history.accepted_changes + accepted,
    )


def refuse_changed_sources(path: Path, checkpoint: State, sources: Sources) -> None:
    if changes := differences(saved_sources(checkpoint), sources):
        raise InputError(
            f"{path} holds a run that was made with other content in {' and '.join(changes.values())}. "
            "Restore that, wherever it now lies; or choose another logdir; or give --accept_changes to go on"
        )


def _warn_of_doubts(checkpoint: State, then: Sources, job: Job) -> None:
    """Of what a checkpoint of format 1 cannot tell, and of clips that are played in another order."""
    warn, settings = logging.getLogger("tfrl").warning, job.config.values()
    for kind in KINDS if "code" not in then else ():
        if references_in({kind: settings.get(kind)}) and checkpoint["settings"][kind] != settings[kind]:
            warn(f"{kind} was {checkpoint['settings'][kind]} and is now {settings[kind]}, taken to be the same code")
    for use in then.keys() & {"training", "evaluation", "expert"}:
        if not all(then[use].values()):
            if list(then[use]) != list(job.sources[use]):
                warn(f"the checkpoint knows the {use} files only by name, so their content was not checked")
        elif list(then[use].values()) != list(job.sources[use].values()):
            warn_inexact("the patterns now match the background files in another order")


def _share_out(checkpoint: State, job: Job) -> list[State]:
    """Takes the entries of single environments and ranks out of a checkpoint, and returns each rank's."""
    saved = {name: dict(enumerate(checkpoint.pop(name, []))) for name in ("envs", "replay")}
    owners = {"envs": job.layout.envs_of, "replay": job.layout.replays_of}
    attributes = checkpoint.pop("rank_attributes", [{}])
    return [
        {name: [saved[name].get(env) for env in envs_of(rank)] for name, envs_of in owners.items()}
        | {"attributes": attributes[rank % len(attributes)]}
        for rank in range(job.world.size)
    ]


def refuse_changed_settings(
    path: Path, checkpoint: State, config: Config, ranks: int, may_shorten: bool = False
) -> None:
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
    """The command's references, if they name the checkpoint's objects. Their code goes by its content."""
    then = checkpoint["settings"]
    kinds = [kind for kind in KINDS if references_in({kind: then.get(kind)}) or references_in({kind: now.get(kind)})]
    short = [{kind: changed_items(values.get(kind), without_home) for kind in kinds} for values in (then, now)]
    _refuse(path, checkpoint, then, now, [kind for kind in kinds if short[0][kind] != short[1][kind]])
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
