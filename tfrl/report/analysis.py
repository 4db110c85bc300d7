"""Everything that a report says: curves, scores, comparisons, and what makes them doubtful."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tfrl.core.errors import InputError
from tfrl.report import estimates
from tfrl.report.estimates import Estimate
from tfrl.report.grouping import Groups, group
from tfrl.report.published import Published
from tfrl.report.runs import UNKNOWN_ENV, Run

POINTS = 200
BUDGET_TOLERANCE = 0.05  # runs end with whole iterations or episodes
MOST_PAIRED = 15  # methods, of which every pair is compared
_MOST_SEEDS_NAMED = 10


@dataclass(frozen=True)
class Options:
    axis: str = "steps"
    window: int = 100
    panels: Sequence[str] = ("env",)
    at: Sequence[float] = ()  # rising; methods are compared at the last
    published: Sequence[Published] = ()
    metric: str | None = None  # the logged column that the runs hold in place of their returns

    @property
    def budget_axis(self) -> str:
        """No two runs take the same time, so scores are never compared by the clock."""
        return "frames" if self.axis == "frames" else "steps"


class Curve(NamedTuple):
    points: np.ndarray
    means: np.ndarray
    halves: np.ndarray  # of the confidence band
    counts: np.ndarray


class Analysis:
    """A run's score is its recent return at its task's budget: that of the shortest finished run, unless given."""

    def __init__(self, runs: Sequence[Run], options: Options, faults: Sequence[str] = (), is_last: bool = True) -> None:
        """`faults` say why other runs could not be read."""
        self.options, self._empty = options, [run for run in runs if not len(run.returns)]
        if len(self._empty) == len(runs):
            raise InputError("no episode has ended in any of these runs")
        self.groups: Groups = group([run for run in runs if len(run.returns)], options.panels, options.metric)
        self.methods_of: dict[str, list[str]] = {}  # by task
        for task, method in self.groups:
            self.methods_of.setdefault(task, []).append(method)
        self.tasks = sorted(self.methods_of)
        self.methods = sorted({method for _, method in self.groups})
        self.budgets = {task: options.at[-1] if options.at else min(self._lengths(task)) for task in self.tasks}
        self.envs = {task: self._runs(task)[0].settings["env"] for task in self.tasks}
        self.published_methods = list(dict.fromkeys(each.method for each in options.published))
        if options.axis != "frames" and not all(np.isnan(each.frames) for each in options.published):
            raise InputError("these published scores are by frames, so add --x frames")
        envs = {run.settings["env"] for task in self.tasks for run in self._runs(task)}
        self.is_scaled = len(envs) > 1 and not all(env.startswith("dmc/") for env in envs)

        self.curves = {key: self._curve(runs) for key, runs in self.groups.items()}
        self.run_scores = {run.path: self._score(run, task) for (task, _), runs in self.groups.items() for run in runs}
        every = {key: np.array([self.run_scores[run.path] for run in runs]) for key, runs in self.groups.items()}
        self.scores = {key: scores[np.isfinite(scores)] for key, scores in every.items() if np.isfinite(scores).any()}
        self.means = {key: estimates.mean(scores) for key, scores in self.scores.items()}
        self.ranking = self._ranking()
        scaled = {key: scores for task in self.tasks for key, scores in self._scaled(task).items()}
        self.aggregates = {
            method: estimates.interquartile_mean([scaled[task, method] for task in self.tasks])
            for method in self.methods
            if all((task, method) in self.scores for task in self.tasks)
        }
        self.improvements = dict(self._improvements())
        self._is_last = is_last
        earlier = [Analysis(runs, replace(options, at=[at]), is_last=False) for at in options.at[:-1]]
        self.at_each_budget: list[Analysis] = [*earlier, self]
        self.cautions: list[str] = [
            *(caution for each in earlier for caution in each.cautions if caution.startswith("No score")),
            *(f"Left out: {fault}." for fault in faults),
            *dict.fromkeys(caution for run in runs for caution in run.cautions),
            *self._cautions_of_runs(),
            *self._cautions_of_groups(),
        ]

    def published_points(self, task: str, method: str) -> list[Published]:
        own = (each for each in self.options.published if (each.env, each.method) == (self.envs[task], method))
        return sorted(own, key=lambda each: np.nan_to_num(each.frames, nan=np.inf))

    def published_score(self, task: str, method: str) -> float:
        """At the task's budget; NaN if there is none. A score of an unknown budget stands beside the last."""
        for each in self.published_points(task, method):
            if abs(each.frames - self.budgets[task]) <= BUDGET_TOLERANCE * each.frames:
                return each.score
            if np.isnan(each.frames) and self._is_last:
                return each.score
        return np.nan

    def _runs(self, task: str) -> list[Run]:
        return [run for method in self.methods_of[task] for run in self.groups[task, method]]

    def _lengths(self, task: str) -> list[float]:
        runs = [run for run in self._runs(task) if run.is_finished] or self._runs(task)
        return [run.length[self.options.budget_axis] for run in runs]

    def _curve(self, runs: Sequence[Run]) -> Curve:
        axis = self.options.axis
        end = min([run.length[axis] for run in runs if run.is_finished] or [max(run.length[axis] for run in runs)])
        points = np.linspace(0, end, POINTS + 1)[1:]
        values = np.array([self._along(run, points) for run in runs])
        return Curve(points, *estimates.means_with_bands(values))

    def _along(self, run: Run, points: np.ndarray) -> np.ndarray:
        """A metric may be logged seldom, so straight lines join its values, and not stairs."""
        axis, window = self.options.axis, self.options.window
        latest = run.recent_returns(axis, points, window)
        if not self.options.metric:
            return latest
        logged = run.ended_at[axis]
        return np.where(np.isnan(latest), np.nan, np.interp(points, logged, run.recent_returns(axis, logged, window)))

    def _score(self, run: Run, task: str) -> float:
        axis, budget = self.options.budget_axis, self.budgets[task]
        if self.options.metric:  # an evaluation is logged by the iteration that passes its step, so a little late
            late = run.ended_at[axis][run.ended_at[axis] >= budget][:1]
            budget = next((point for point in late if point <= (1 + BUDGET_TOLERANCE) * budget), budget)
        if run.is_finished and run.length[axis] >= (1 - BUDGET_TOLERANCE) * budget:
            budget = min(budget, run.length[axis])
        if self._is_stale(run, task):
            return np.nan
        return float(run.recent_returns(axis, np.array([budget]), self.options.window)[0])

    def _is_stale(self, run: Run, task: str) -> bool:
        """Whether it has passed the budget with no value of the metric near it. An earlier one is not the budget's."""
        axis, budget = self.options.budget_axis, self.budgets[task]
        is_near = np.abs(run.ended_at[axis] - budget) <= BUDGET_TOLERANCE * budget
        return bool(self.options.metric) and run.length[axis] >= budget and not is_near.any()

    def _scaled(self, task: str) -> dict[tuple[str, str], np.ndarray]:
        """Tasks whose rewards have different scales each run from 0, at their lowest curve, to 1, at their best run."""
        keys = [(task, method) for method in self.methods_of[task]]
        scores = {key: self.scores[key] for key in keys if key in self.scores}
        if not self.is_scaled or not scores:
            return scores
        every = np.concatenate(list(scores.values()))
        worst = np.nanmin(np.concatenate([every, *(self.curves[key].means for key in keys)]))
        return {key: (each - worst) / (every.max() - worst or 1) for key, each in scores.items()}

    def _ranking(self) -> list[str]:
        """The methods, by how many others they beat or equal over all tasks."""
        points = dict.fromkeys(self.methods, 0)
        for task, methods in self.methods_of.items():
            means = {method: self.means[task, method].value for method in methods if (task, method) in self.means}
            values = list(means.values())
            for method, beaten in zip(means, np.searchsorted(np.sort(values), values, side="right"), strict=True):
                points[method] += beaten
        return sorted(self.methods, key=lambda method: -points[method])

    def _pairs(self) -> list[tuple[str, str]]:
        """Every pair of the best methods, and the first with each of the rest. All pairs would be too many."""
        best, rest = self.ranking[:MOST_PAIRED], self.ranking[MOST_PAIRED:]
        return [*itertools.combinations(sorted(best), 2), *((best[0], method) for method in rest)]

    def _improvements(self) -> Iterator[tuple[tuple[str, str], Estimate]]:
        """Over the tasks that both methods have. The likelier winner comes first."""
        for pair in self._pairs():
            if tasks := [task for task in self.tasks if all((task, method) in self.scores for method in pair)]:
                first, second = ([self.scores[task, method] for task in tasks] for method in pair)
                value, low, high = found = estimates.probability_of_improvement(first, second)
                yield (pair, found) if value >= 0.5 else ((pair[1], pair[0]), Estimate(1 - value, 1 - high, 1 - low))

    def _cautions_of_runs(self) -> Iterator[str]:
        axis = self.options.budget_axis
        yield from (f"Unfinished: {run.path} has no episode yet, and is left out." for run in self._empty)
        for task in self.tasks:
            for run in self._runs(task):
                fate = ", and has no score" if np.isnan(self.run_scores[run.path]) else ""
                if self._is_stale(run, task):
                    budget, logged = self.budgets[task], run.ended_at[axis]
                    nearest = f"{logged[np.abs(logged - budget).argmin()]:,.0f} {axis}"
                    yield f"No score: {run.path} has no value near {budget:,.0f}; give --at its nearest, {nearest}."
                elif fate or not run.is_finished:
                    kind = "Too short" if run.is_finished else "Unfinished"
                    yield f"{kind}: {run.path} has reached {run.length[axis]:,.0f} {axis}{fate}."
                if run.settings["env"] == UNKNOWN_ENV:
                    yield f"Unknown task: {run.path} names no env; give it with --assume env=ID."
            least, most = min(self._lengths(task)), max(self._lengths(task))
            if least < (1 - BUDGET_TOLERANCE) * most:
                spread = f"from {least:,.0f} to {most:,.0f} {axis}"
                yield f"Unequal budgets: runs on {task} take {spread}, and are scored at {self.budgets[task]:,.0f}."

    def _cautions_of_groups(self) -> Iterator[str]:
        seeds = {
            key: [run.settings["seed"] for run in runs if isinstance(run.settings.get("seed"), int)]
            for key, runs in self.groups.items()
        }
        every_seed, most = {seed for each in seeds.values() for seed in each}, max(map(len, self.groups.values()))
        for method in self.methods:
            if tasks := [task for task in self.tasks if (task, method) not in self.groups]:
                yield f"Missing runs: {method} has none on {' or '.join(tasks)}, so it has no interquartile mean."
        for (task, method), runs in self.groups.items():
            own = seeds[task, method]
            if len(runs) < most:
                lacking = every_seed - set(own) if len(every_seed) <= len(own) + _MOST_SEEDS_NAMED else set()
                named = f"; it lacks seed {', '.join(map(str, sorted(lacking)))}" if own and lacking else ""
                yield f"Missing seeds: {method} on {task} has {len(runs)} of {most} runs{named}."
            for seed, count in collections.Counter(own).items():
                if count > 1:
                    yield f"Repeated seed: {method} on {task} has seed {seed} {count} times."
        if most < 3:
            yield "Few seeds: intervals need at least 2 runs, and mean little below 3."
