"""A study file that asks for a search, checked before any trial starts."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfrl.config.catalog import SETTINGS, canonical
from tfrl.config.consent import Consent
from tfrl.config.fields import Setting, suggest_setting
from tfrl.config.plugins import KINDS
from tfrl.config.reading.files import read_document, read_layers, read_own_settings
from tfrl.config.reading.own_settings import flattened
from tfrl.config.released import OPERATIONAL
from tfrl.config.resolve import merge
from tfrl.core.errors import InputError, suggest
from tfrl.job.job import Job
from tfrl.job.memory_estimate import require_memory
from tfrl.job.provenance import FILE_SETTINGS, USES, summarized
from tfrl.studies.memory import estimate, memory_to_request
from tfrl.studies.search.space import Axis, as_grid, read_space
from tfrl.studies.study import (
    MOST_CELLS,
    Cell,
    Study,
    blaming,
    check_cell,
    code_named_in,
    described,
    located,
    parsed,
    read_seeds,
)
from tfrl.world import SoloWorld

FIRST_TRIAL_SEED = 1_000_000  # far from those that people choose, which therefore stay fresh
_OWN_KEYS = ("search", "trials", "metric", "prune", "seeds", "ranks", "logdir")
_FRESH_SEEDS = "5"


@dataclass(frozen=True)
class Search:
    logdir: Path
    ranks: int  # of each run
    common: Mapping[str, Any]
    space: Sequence[Axis]
    trials: int
    metric: str  # the column of progress.csv to maximise
    prunes: bool
    seeds: Sequence[int]  # on which the best settings are scored
    folder: Path  # of the file
    consent: Consent | None
    known: Mapping[str, Setting]  # tfrl's settings, and those of the search's plug-ins

    def check(self, varied: Mapping[str, Any]) -> tuple[dict[str, Any], Job]:
        """The settings that apply at one point of the space, and their job."""
        settings, job = check_cell({**self.common, **varied}, self.folder, self.ranks, self.consent)
        if self.metric.startswith("eval/") and not job.config.values()["eval_freq"]:
            raise InputError(f"metric {self.metric} needs an eval_freq")
        return settings, job

    def trial_folder(self, number: int) -> Path:
        return self.logdir / "trials" / f"trial-{number:04d}"

    def trial_cell(self, number: int, varied: Mapping[str, Any]) -> tuple[Cell, dict[str, str]]:
        """The run, and a digest of each thing that it is made of, under the settings that name the thing."""
        settings, job = self.check(varied)
        values, digests = job.config.values(), summarized(job.sources)
        written = {**self.common, **varied}
        made_of = {
            f"{USES[use]} {json.dumps([written.get(name) for name in (*KINDS, *FILE_SETTINGS, 'config')])}": digest
            for use, digest in digests.items()
        }
        included = merge(
            [each for each in read_layers({"config": settings.get("config")}, self.consent) if not each.preset]
        )
        kept = {name: value for name, value in included.items() if name not in (*OPERATIONAL, *KINDS)}
        made_of[f"the files that config includes {json.dumps(written.get('config'))}"] = json.dumps(
            kept, sort_keys=True
        )
        cell = Cell(self.trial_folder(number), settings | {"seed": FIRST_TRIAL_SEED + number}, values["num_timesteps"])
        return cell, made_of

    def fresh_cells(self, number: int, settings: Mapping[str, Any], steps: int) -> list[Cell]:
        folder = self.logdir / "best" / self.trial_folder(number).name
        return [Cell(folder / f"seed={seed}", {**settings, "seed": seed}, steps) for seed in self.seeds]

    def definition(self) -> dict[str, str]:
        """What must stay the same for trials to be comparable."""
        fixed = {name: raw for name, raw in self.common.items() if name not in OPERATIONAL}
        texts = {
            name: json.dumps(self.known[name].parse(raw) if name in self.known else raw) for name, raw in fixed.items()
        }
        return texts | {axis.name: str(axis) for axis in self.space} | {"metric": self.metric}


def asks_for_search(path: Path) -> bool:
    """A pipe can be read only once, and could not be resumed from. The grid's reader reports a file's faults."""
    with contextlib.suppress(InputError):
        return path.is_file() and bool({"search", "trials"} & set(map(canonical, read_document(path, depth=4))))
    return False


def read_search(path: Path, ranks: int | None = None, consent: Consent | None = None) -> Search:
    with blaming(str(path)):
        document = {canonical(key): value for key, value in read_document(path, depth=4).items()}
        if "grid" in document:
            raise InputError("give a grid, or a search and its trials, not both; a search can list choices too")
        common = {key: value for key, value in document.items() if key not in _OWN_KEYS}
        _refuse_misplaced(common)
        grid = as_grid(document.get("search"), common)
        known = _known_settings(common, [choice for axis in grid for choice in axis], path.parent, consent)
        space = read_space(document["search"], grid, known)
        if "trials" not in document:
            raise InputError("a search needs a budget, such as `trials: 30`")
        trials, ranks = parsed(document, "trials", int, 0), ranks or parsed(document, "ranks", int, 1)
        if not 1 <= trials <= MOST_CELLS:
            raise InputError(f"trials must be from 1 to {MOST_CELLS:,}, not {trials:,}")
        if ranks < 1:
            raise InputError(f"ranks must be at least 1, not {ranks}")
        seeds = read_seeds({"seeds": _FRESH_SEEDS} | document)
        if len(seeds[: MOST_CELLS + 1]) > MOST_CELLS:
            raise InputError(f"a study may have {MOST_CELLS:,} seeds")
        if used := [seed for seed in seeds if 0 <= seed - FIRST_TRIAL_SEED < MOST_CELLS]:
            raise InputError(f"seed {used[0]} would not be fresh, since trial N has seed {FIRST_TRIAL_SEED} + N")
        logdir = Path(parsed(document, "logdir", str, "") or f"runs/{path.stem}").expanduser()
        metric = parsed(document, "metric", str, "").strip() or "episode_return"
        prunes = parsed(document, "prune", bool, True)
    return Search(logdir, ranks, common, space, trials, metric, prunes, seeds, path.parent, consent, known)


def _refuse_misplaced(common: Mapping[str, Any]) -> None:
    for name, value in common.items():
        if hint := suggest(name, ["search"]) if isinstance(value, dict) else "":
            raise InputError(f"unknown setting {name}{hint}")
        if name in SETTINGS and "tuple" not in str(SETTINGS[name].type) and isinstance(value, list | dict):
            raise InputError(f"{name} takes one value; to try several, indent it under search")


def _known_settings(
    common: Mapping[str, Any], choices: Sequence[Mapping[str, Any]], folder: Path, consent: Consent | None
) -> dict[str, Setting]:
    """Refuses any other name."""
    names = [name for values in (common, *choices) for name in values if name not in SETTINGS and name != "config"]
    known = dict(SETTINGS)
    for choice in [{}, *choices] if names else ():
        parts = {name: value for name, value in choice.items() if name in (*KINDS, "config") and value is not None}
        known |= flattened(read_own_settings(located({**common, **parts}, folder), consent))
    for name in names:
        if name not in known:
            raise InputError(f"unknown setting {name}{suggest_setting(name, [*known, *_OWN_KEYS, 'config'])}")
    return known


def survey(search: Search, path: Path, *, runs_here: bool) -> Study:
    """Checks each choice and each end of a range, and returns those points as a study, for its memory and plug-ins.

    A value need only work beside the others' first values or beside their last: some combinations may be impossible.
    """
    firsts, lasts = ([axis.landmarks[end] for axis in search.space] for end in (0, -1))
    points = [[lasts, firsts]]
    for place, axis in enumerate(search.space):
        points += [[[*ends[:place], own, *ends[place + 1 :]] for ends in (firsts, lasts)] for own in axis.landmarks]
    cells: dict[str, Cell] = {}
    plugins: dict[str, None] = {}
    given, used, memory, request = set(search.common), {"config", "allow_pickle"}, 0.0, 0.0
    with blaming(str(path)):
        for candidates in points:
            errors = []
            for choices in candidates:
                varied = {name: value for choice in choices for name, value in choice.items()}
                label = described(varied)
                if label in cells:
                    break
                try:
                    settings, job = search.check(varied)
                    if runs_here:
                        require_memory(estimate(job), SoloWorld())
                except InputError as error:
                    errors.append(InputError(f"{label}: {error}"))
                    continue
                cells[label] = Cell(search.logdir, settings, job.config.values()["num_timesteps"])
                given, used = given | varied.keys(), used | settings.keys()
                plugins |= dict.fromkeys(code_named_in(job.config.values()))
                memory = max(memory, search.ranks * sum(estimate(job).values()))
                request = max(request, memory_to_request(job))
                break
            if len(errors) == len(candidates) and candidates is not points[0]:
                raise errors[0]
        if ignored := sorted(given - used):
            raise InputError(f"{ignored[0]} would be ignored by every run of this study")
    return Study(search.logdir, search.ranks, list(cells.values()), memory, request, tuple(plugins))
