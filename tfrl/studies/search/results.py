"""Where a search stands, and the files that it ends with."""

import collections
import csv
import io
import json
import math
from collections.abc import Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState
from scipy import special

from tfrl.config.reading import files
from tfrl.core.writing import replace_text
from tfrl.rundir.lock import is_locked
from tfrl.studies.search.plan import Search
from tfrl.studies.search.scores import final_score
from tfrl.studies.study import Cell
from tfrl.studies.sweep import state_of

BEST_FILE, TRIALS_FILE, RESULT_FILE = "best.yaml", "trials.csv", "result.json"


def best_trial(trials: Sequence[FrozenTrial]) -> FrozenTrial | None:
    complete = [each for each in trials if each.state == TrialState.COMPLETE]
    return max(complete, key=_score, default=None)


def fresh_cells(search: Search, best: FrozenTrial) -> list[Cell]:
    return search.fresh_cells(best.number, best.user_attrs["settings"], best.user_attrs["steps"])


def describe_space(search: Search) -> str:
    lines = [f"{search.trials} trials to maximise {search.metric}, and then {len(search.seeds)} fresh seeds"]
    return "\n".join([*lines, *(f"  {axis.name}: {axis}" for axis in search.space)])


def describe_values(trial: FrozenTrial) -> str:
    shown = {name: f"{value:.4g}" if isinstance(value, float) else value for name, value in trial.params.items()}
    return ", ".join(f"{name}={value}" for name, value in shown.items())


def describe(search: Search, trials: Sequence[FrozenTrial]) -> str:
    """A line for each trial, the totals, and how the best has done on fresh seeds so far."""
    states = [_state(search, each) for each in trials]
    lines = [f"{'trial':>5}  {'state':<11}{'score':>10}  settings"] if trials else []
    for trial, state in zip(trials, states, strict=True):
        score = "" if math.isnan(_score(trial)) else f"{_score(trial):.5g}"
        lines.append(f"{trial.number:>5}  {state:<11}{score:>10}  {describe_values(trial)}")
    counts = collections.Counter(states + ["waiting"] * (search.trials - len(trials)))
    totals = ", ".join(f"{count} {state}" for state, count in counts.items())
    lines.append(f"{counts.total()} trials in {search.logdir}: {totals}")
    if best := best_trial(trials):
        lines.append(f"best: trial {best.number}, with {search.metric} {best.value:.5g} and {describe_values(best)}")
        if scores := list(_fresh_scores(search, best).values()):
            mean, margin = _mean_and_margin(scores)
            interval = "" if margin is None else f" ± {margin:.3g} (Student's 95% interval)"
            lines.append(f"on {len(scores)} of {len(search.seeds)} fresh seeds: {mean:.5g}{interval}")
    return "\n".join(lines)


def write_best(search: Search, best: FrozenTrial) -> None:
    replace_text(search.logdir / BEST_FILE, files.dump(best.user_attrs["settings"]))


def write_trials(search: Search, trials: Sequence[FrozenTrial]) -> None:
    names, text = [axis.name for axis in search.space], io.StringIO()
    rows = [
        [each.number, _state(search, each), _score(each), *map(each.params.get, names), each.user_attrs.get("failure")]
        for each in trials
    ]
    table: list[list[object]] = [["trial", "state", "score", *names, "failure"], *rows]
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in table)
    replace_text(search.logdir / TRIALS_FILE, text.getvalue())


def write_result(search: Search, best: FrozenTrial) -> None:
    scores = _fresh_scores(search, best)
    mean, margin = _mean_and_margin(list(scores.values())) if scores else (None, None)
    result = {"metric": search.metric, "trial": best.number, "score_in_search": best.value}
    result |= {"fresh_scores": scores, "fresh_mean": mean, "fresh_margin_95": margin}
    replace_text(search.logdir / RESULT_FILE, json.dumps(result, indent=2) + "\n")


def _fresh_scores(search: Search, best: FrozenTrial) -> dict[int, float]:
    done = [cell for cell in fresh_cells(search, best) if state_of(cell) == "done"]
    scores = {cell.settings["seed"]: final_score(cell, search.metric) for cell in done}
    return {seed: score for seed, score in scores.items() if math.isfinite(score)}


def _mean_and_margin(scores: Sequence[float]) -> tuple[float, float | None]:
    count, mean = len(scores), float(np.mean(scores))
    if count < 2:
        return mean, None
    return mean, float(special.stdtrit(count - 1, 0.975) * np.std(scores, ddof=1) / math.sqrt(count))


def _state(search: Search, trial: FrozenTrial) -> str:
    if trial.state == TrialState.RUNNING:
        return "running" if is_locked(search.trial_folder(trial.number)) else "unfinished"
    return "done" if trial.state == TrialState.COMPLETE else "failed" if "failure" in trial.user_attrs else "pruned"


def _score(trial: FrozenTrial) -> float:
    """The final one, or else the latest."""
    if trial.value is not None:
        return trial.value
    return math.nan if trial.last_step is None else trial.intermediate_values[trial.last_step]


def _cell(value: object) -> object:
    """Text that a spreadsheet would run gets an apostrophe first."""
    if isinstance(value, float) and math.isnan(value):
        return ""
    if not isinstance(value, str) or not value.lstrip().startswith(("=", "+", "-", "@")):
        return value
    try:
        return float(value)
    except ValueError:
        return f"'{value}"
