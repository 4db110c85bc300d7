"""Sorting runs into tasks, which get a panel each, and methods, which get a line in each panel."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from tfrl.config.catalog import SETTINGS, SPELLINGS
from tfrl.config.plugins import KINDS, changed_items, references_in, short_form
from tfrl.config.settings.run import RunSettings
from tfrl.report.circumstances import with_circumstances
from tfrl.report.runs import Run

Groups = dict[tuple[str, str], list[Run]]
"""Runs by task and method."""

# What changes no result. Budgets and seeds are checked instead.
_IRRELEVANT = {*RunSettings.declared(), "env_workers", "nlumps", "save_replay", "eval_resource_files"} - {"algo"}
_TELLING = ("algo", "obs", "curiosity", "img_source", "distraction", "her", "prioritized", "lstm_size")


def group(runs: Sequence[Run], panels: Sequence[str], metric: str | None = None) -> Groups:
    """A task is a value of each setting in `panels`. A method is named after the settings that tell it apart."""
    runs = _with_short_references(with_circumstances(runs, metric or ""))
    irrelevant = _IRRELEVANT - ({"eval_resource_files"} if metric and metric.startswith("eval/") else set())
    tasks = [_label(run.settings, panels) for run in runs]
    # Many defaults follow from an earlier setting, as PPO's do from `algo`. Those split no group, and are left out.
    telling: list[str] = []
    labels = [""] * len(runs)
    unknown = sorted({name for run in runs for name in run.settings} - SETTINGS.keys())  # of plug-ins, or later
    for name in dict.fromkeys([*_TELLING, *SETTINGS, *unknown]):
        values = collections.defaultdict(set)
        for run, task, label in zip(runs, tasks, labels, strict=True):
            if name in run.settings:
                values[task, run.name, label].add(run.settings[name])
        if name not in irrelevant and any(len(each) > 1 for each in values.values()):
            telling.append(name)
            labels = [_label(run.settings, telling) for run in runs]

    labels_by_name = collections.defaultdict(set)
    for run, label in zip(runs, labels, strict=True):
        labels_by_name[run.name].add(label)
    groups: Groups = collections.defaultdict(list)
    for run, task, label in zip(runs, tasks, labels, strict=True):
        words = [run.name, label if not run.name or len(labels_by_name[run.name]) > 1 else ""]
        groups[task, ", ".join(filter(None, words)) or run.settings.get("algo", "tfrl")].append(run)
    return dict(sorted(groups.items()))


def _with_short_references(runs: Sequence[Run]) -> list[Run]:
    """Leaves out the folder of a plug-in's file, unless that is all that tells it from another."""
    references = {reference for run in runs for _, reference in references_in(run.settings)}
    counts = collections.Counter(map(short_form, references))

    def shortened(value: Any) -> Any:
        return short_form(value) if counts[short_form(value)] == 1 else value

    def changed(run: Run) -> Run:
        short = {kind: changed_items(run.settings[kind], shortened) for kind in KINDS if kind in run.settings}
        return dataclasses.replace(run, settings={**run.settings, **short})

    return [changed(run) if references_in(run.settings) else run for run in runs]


def _label(settings: Mapping[str, Any], names: Sequence[str]) -> str:
    return ", ".join(_word(name, settings[name]) for name in names if name in settings)


def _word(name: str, value: Any) -> str:
    if name in ("env", "algo"):
        return value
    text = (
        " ".join(map(str, value)) if isinstance(value, tuple) else str(int(value) if isinstance(value, bool) else value)
    )
    return f"{SPELLINGS.get(name, name)}={'none' if value in (None, ()) else text}"
