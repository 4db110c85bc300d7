"""What tells runs apart although their settings are equal, and what makes them alike although their paths differ."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

from tfrl.config.plugins import KINDS, changed_items, references_in, without_home
from tfrl.config.settings.environment import CUSTOM
from tfrl.report.runs import Run

_FILES = {"resource_files": "training", "eval_resource_files": "evaluation", "expert_dataset": "expert"}
_CONTENTS = {"code": "code", "training": "clips", "expert": "demonstrations", "evaluation": "eval_clips"}  # as labels
_PER_RANK = ("timesteps_per_batch", "envs_per_process", "queue_size")  # with these, the ranks change what is learned
_BY_BUDGET = ("epsilon_fraction", "priority_beta")  # and with these the budget does, as with a linear schedule


def with_circumstances(runs: Sequence[Run], metric: str) -> list[Run]:
    """The runs, with those circumstances among their settings."""
    runs = _with_tasks_apart(_with_one_path_for_each_content(runs))
    return [dataclasses.replace(run, settings={**run.settings, **_circumstances(run, metric)}) for run in runs]


def backgrounds_of(run: Run, metric: str) -> str:
    """What the evaluation that logged this column showed."""
    return " ".join(str(_mapping(run, "evaluated_on").get(metric.rpartition("/")[0], "")).split())


def _circumstances(run: Run, metric: str) -> dict[str, Any]:
    settings, summary = run.settings, run.summary
    found: dict[str, Any] = {label: _digest(run, use)[:6] for use, label in _CONTENTS.items() if _digest(run, use)}
    if not metric.startswith("eval/"):
        found.pop("eval_clips", None)
    if any(settings.get(name) for name in _PER_RANK) and "ranks" in summary:
        found["ranks"] = str(summary["ranks"])
    if "linear" in settings.values() or any(name in settings for name in _BY_BUDGET):
        found["schedule_steps"] = settings.get("num_timesteps")
        found["extended_at"] = _items(run, "extended_at")
    if "origin" in summary:
        found["loaded"], found["changes"] = bool(summary["origin"]), len(_items(run, "accepted_changes"))
    return found


def _with_one_path_for_each_content(runs: Sequence[Run]) -> list[Run]:
    """A file that has moved between two runs is the same file."""
    first: dict[tuple[Any, ...], Any] = {}

    def changed(run: Run) -> Run:
        uses = _FILES | {kind: "task" if kind == "env" else "code" for kind, _ in references_in(run.settings)}
        paths = {
            name: first.setdefault((name, digest, name in KINDS and changed_items(value, without_home)), value)
            for name, use in uses.items()
            if (value := run.settings.get(name)) and (digest := _digest(run, use))
        }
        return dataclasses.replace(run, settings={**run.settings, **paths})

    return list(map(changed, runs))


def _with_tasks_apart(runs: Sequence[Run]) -> list[Run]:
    """Environments that share a name but not their content get longer names."""

    def title(run: Run) -> str:
        own = str(run.summary.get("environment", "")).partition(":")[0]
        return f"{CUSTOM} {own}".strip() if run.settings["env"] == CUSTOM else run.settings["env"]

    titles: dict[str, set[str]] = collections.defaultdict(set)
    digests: dict[str, set[str]] = collections.defaultdict(set)
    for run in runs:
        titles[run.settings["env"]].add(title(run))
        digests[title(run)] |= {_digest(run, "task")} - {""}

    def changed(run: Run) -> Run:
        name = title(run) if len(titles[run.settings["env"]]) > 1 else run.settings["env"]
        if len(digests[title(run)]) > 1:
            name = f"{title(run)} ({_digest(run, 'task')[:6] or 'unrecorded'})"
        return dataclasses.replace(run, settings={**run.settings, "env": name})

    return list(map(changed, runs))


def _digest(run: Run, use: str) -> str:
    return str(_mapping(run, "sources").get(use, ""))


def _mapping(run: Run, name: str) -> dict[str, Any]:
    return value if isinstance(value := run.summary.get(name), dict) else {}


def _items(run: Run, name: str) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value := run.summary.get(name), list) else ()
