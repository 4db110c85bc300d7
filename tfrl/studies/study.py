"""A study file, and the runs that it asks for."""

import contextlib
import hashlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfrl.config.catalog import ALTERNATIVES, SETTINGS, SettingsSource, canonical
from tfrl.config.consent import Consent
from tfrl.config.defaults import presets
from tfrl.config.fields import Setting, suggest_setting
from tfrl.config.plugins import references_in
from tfrl.config.reading.files import read_document, read_layers, read_own_settings, with_plain_references
from tfrl.config.reading.own_settings import flattened
from tfrl.config.resolve import merge
from tfrl.config.values import convert
from tfrl.core.errors import InputError
from tfrl.job.job import Job
from tfrl.job.memory_estimate import require_memory
from tfrl.job.resuming import refuse_changed_settings, refuse_changed_sources
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.studies.memory import estimate, memory_to_request, planned_job
from tfrl.world import SoloWorld

MOST_CELLS = 10_000
_OWN_KEYS = ("grid", "seeds", "ranks", "logdir")
_LONGEST_NAME = 160


@dataclass(frozen=True)
class Cell:
    """One run. `settings` are what its file of settings holds."""

    logdir: Path
    settings: dict[str, Any]
    steps: int


@dataclass(frozen=True)
class Study:
    logdir: Path
    ranks: int  # of each run
    cells: list[Cell]
    memory: float  # bytes, of the largest run
    memory_to_request: float  # from Slurm, for each rank of any run
    plugins: tuple[str, ...] = ()  # its references; a run reads them from its own folder, so it must be allowed them


def read_study(
    path: Path,
    ranks: int | None = None,
    *,
    runs_here: bool = True,
    consent: Consent | None = None,
    accepts_changes: bool = False,
) -> Study:
    """Makes the environments of every kind of cell, and compares each with its run so far. Nothing is written."""
    with blaming(str(path)):
        document = {canonical(key): value for key, value in read_document(path, depth=4).items()}
        common = {key: value for key, value in document.items() if key not in _OWN_KEYS}
        logdir = Path(parsed(document, "logdir", str, "") or f"runs/{path.stem}").expanduser()
        ranks = ranks or parsed(document, "ranks", int, 1)
        if ranks < 1:
            raise InputError(f"ranks must be at least 1, not {ranks}")
        _refuse_lists(common, SETTINGS)
        axes, seeds = read_axes(document.get("grid") or {}, common), read_seeds(document)
        _refuse_too_many(seeds, axes)
        variations = [
            {name: value for each in choices for name, value in each.items()} for choices in itertools.product(*axes)
        ]
        _refuse_unknown(common, variations, path.parent, consent)

        plugins: dict[str, None] = {}
        cells: dict[Path, Cell] = {}
        given, used, memory, request = set(common), {"config", "allow_pickle"}, 0.0, 0.0
        for varied in variations:
            with blaming(described(varied)):
                settings, job = check_cell(common | varied, path.parent, ranks, consent)
                if runs_here:
                    require_memory(estimate(job), SoloWorld())
            given, used, config = given | varied.keys(), used | settings.keys(), job.config
            plugins |= dict.fromkeys(code_named_in(config.values()))
            memory, request = max(memory, ranks * sum(estimate(job).values())), max(request, memory_to_request(job))
            for seed in seeds:
                name = _folder_name(
                    {name: varied[name] for name in varied if name in settings.keys() - {"label"}} | {"seed": seed}
                )
                cell = Cell(logdir / name, settings | {"seed": seed}, config.values()["num_timesteps"])
                if cells.setdefault(cell.logdir, cell) != cell:
                    raise InputError(f"two different runs would share the folder {name}")
                if checkpoint := Checkpoints(cell.logdir).latest(without=("model", "envs", "replay", "visits")):
                    refuse_changed_settings(cell.logdir, checkpoint, config.replace(seed=seed), ranks)
                    if not accepts_changes:
                        refuse_changed_sources(cell.logdir, checkpoint, job.sources)
        if ignored := sorted(given - used):
            raise InputError(f"{ignored[0]} would be ignored by every run of this study")
    by_seed = sorted(cells.values(), key=lambda cell: cell.settings["seed"])
    return Study(logdir, ranks, by_seed, memory, request, tuple(plugins))


def code_named_in(values: Mapping[str, Any]) -> list[str]:
    """The references, and an id that names its module."""
    return [*(reference for _, reference in references_in(values)), *[values["env"]] * (":" in values["env"])]


def described(varied: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in varied.items())


def _refuse_lists(common: Mapping[str, Any], known: Mapping[str, Setting]) -> None:
    for name, value in common.items():
        if isinstance(value, list) and name in known and "tuple" not in str(known[name].type):
            raise InputError(f"{name} takes one value; to try several, put it under grid")


def _refuse_unknown(
    common: Mapping[str, Any], variations: Sequence[Mapping[str, Any]], folder: Path, consent: Consent | None
) -> None:
    """A name must be one of tfrl's settings, or one of a plug-in that some cell has."""
    names = [name for values in (common, *variations) for name in values if name not in SETTINGS and name != "config"]
    own: dict[str, Setting] = {}
    for varied in variations if names else ():
        with blaming(described(varied)):
            own |= flattened(read_own_settings(located({**common, **varied}, folder), consent))
    _refuse_lists(common, own)
    for name in names:
        if name not in own:
            raise InputError(f"unknown setting {name}{suggest_setting(name, [*SETTINGS, *own, *_OWN_KEYS, 'config'])}")


def located(raw: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """With absolute paths of settings files and plug-ins."""
    names = convert(raw.get("config"), tuple[str, ...]) if not isinstance(raw.get("config"), dict) else ()
    files = [name if name in presets() else str((folder / Path(name).expanduser()).resolve()) for name in names]
    return with_plain_references(raw, folder) | {"config": files}


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None


def parsed(document: Mapping[str, Any], key: str, kind: Any, default: Any) -> Any:
    try:
        return convert(document.get(key, default), kind)
    except ValueError as expected:
        raise InputError(f"{key} must be {expected}, not {document[key]!r}") from None


def read_seeds(document: Mapping[str, Any]) -> Sequence[int]:
    seeds = parsed(document, "seeds", tuple[int, ...], [0])
    is_count = len(seeds) == 1 and not isinstance(document.get("seeds", []), list)
    if not seeds or len(set(seeds)) < len(seeds) or (is_count and seeds[0] < 1):
        raise InputError("seeds must be a count such as 5, or a list of different seeds such as [0, 1, 2]")
    return range(seeds[0]) if is_count else [SETTINGS["seed"].parse(seed) for seed in seeds]


def _refuse_too_many(seeds: Sequence[int], axes: Sequence[Sequence[Any]]) -> None:
    count = (seeds.stop if isinstance(seeds, range) else len(seeds)) * math.prod(map(len, axes))
    if count > MOST_CELLS:
        shown = f"{count:,}" if count < 10**18 else f"about 10^{math.log10(count):.0f}"
        raise InputError(f"a study may have {MOST_CELLS:,} runs, and this one has {shown}")


def read_axes(grid: Any, common: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    """Each axis's choices. A choice is a value of the setting that names the axis, or a mapping of several."""
    if not isinstance(grid, dict):
        raise InputError("grid must hold a `name: [values]` on each line")
    axes, owners = [], dict.fromkeys(common, "")
    for axis, values in grid.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"grid: {axis} must be a list of values in brackets, such as [a, b]")
        choices = [value if isinstance(value, dict) else {axis: value} for value in values]
        axes.append([{canonical(name): value for name, value in choice.items()} for choice in choices])
        for name in {name for choice in axes[-1] for name in choice}:
            if owners.get(name):
                raise InputError(f"grid: both {owners[name]} and {axis} set {name}")
            owners[name] = axis
    for name, axis in owners.items():
        if name == "seed":
            raise InputError("give seeds outside the grid instead of seed, such as `seeds: [0, 1, 2]`")
        if name in _OWN_KEYS:
            raise InputError(f"grid: {axis} cannot vary {name}")
    return axes


def check_cell(raw: Mapping[str, Any], folder: Path, ranks: int, consent: Consent | None) -> tuple[dict[str, Any], Job]:
    """The given settings that apply to this cell, and its job.

    One study may span several kinds of run, so what a cell would ignore is dropped instead of refused.
    """
    raw = located(raw, folder)
    files, known = raw["config"], {"config", *SETTINGS, *flattened(read_own_settings(raw, consent))}
    *bases, own = read_layers({name: value for name, value in raw.items() if name in known}, consent)
    # Said again in a later layer, a background that shows no files drops the settings about them.
    values = merge([own, SettingsSource({name: value for name, value in own.values.items() if name == "img_source"})])

    job = planned_job([*bases, SettingsSource(values, "saved")], ranks)
    applying = job.config.values().keys() | {name for pair in ALTERNATIVES for name in pair if values.get(name) is None}
    settings = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
    settings = {name: value for name, value in settings.items() if name in applying}
    return ({"config": files} if files else {}) | settings, job


def _folder_name(varied: Mapping[str, Any]) -> str:
    """It depends on the cell alone, so a grid can grow. What had to be changed or cut gets a digest."""
    words = [
        f"{name}={'+'.join(map(str, value)) if isinstance(value, list) else value}" for name, value in varied.items()
    ]
    full = ",".join(words).replace("/", "-")
    safe = re.sub(r"[^\w.,=+-]+", "-", full, flags=re.ASCII)[:_LONGEST_NAME]
    return safe if safe == full else f"{safe}-{hashlib.sha256(ascii(words).encode()).hexdigest()[:8]}"
