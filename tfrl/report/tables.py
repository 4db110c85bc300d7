"""A report's numbers, as CSV for programs and as one table for people. Names stay text in each."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from tfrl.report.analysis import Analysis
from tfrl.report.circumstances import backgrounds_of
from tfrl.report.estimates import Estimate

_BLANK = "–"
_MOST_DECIMALS = 8
_LATEX = {
    _BLANK: "--",
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "−": "$-$", "±": r"$\pm$"},
}


def csv_files(analysis: Analysis) -> dict[str, str]:
    axis, interval = analysis.options.budget_axis, ["low", "high"]
    scores = (
        [*key, len(each.scores[key]), each.budgets[key[0]], *estimate]
        for each in analysis.at_each_budget
        for key, estimate in each.means.items()
    )
    runs = (
        [
            *key,
            run.settings.get("seed", ""),
            run.length[axis],
            int(run.is_finished),
            analysis.run_scores[run.path],
            str(run.path),
        ]
        for key, runs in analysis.groups.items()
        for run in runs
    )
    curves = (
        [*key, point, count, mean, mean - half, mean + half]
        for key, curve in analysis.curves.items()
        for point, mean, half, count in zip(*curve, strict=True)
        if count
    )
    aggregates = ([method, *estimate] for method, estimate in analysis.aggregates.items())
    improvements = ([*pair, *estimate] for pair, estimate in analysis.improvements.items())
    return {
        "scores.csv": _as_csv(["task", "method", "runs", axis, "mean", *interval], scores),
        "runs.csv": _as_csv(["task", "method", "seed", axis, "finished", "score", "path"], runs),
        "curves.csv": _as_csv(["task", "method", analysis.options.axis, "runs", "mean", *interval], curves),
        "aggregates.csv": _as_csv(["method", "interquartile_mean", *interval], aggregates),
        "improvement.csv": _as_csv(["method", "over", "probability", *interval], improvements),
    }


def _as_csv(titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([titles, *([_cell(value) for value in row] for row in rows)])
    return text.getvalue()


def _cell(value: Any) -> str:
    if isinstance(value, str):
        value = re.sub(r"[\r\n\t]", " ", value)
        return f"'{value}" if re.match(r"\s*[=+\-@]", value) else value  # or a spreadsheet runs it as a formula
    return "" if math.isnan(value) else f"{value:.10g}"


def score_table(analysis: Analysis) -> list[list[str]]:
    """Titles, and then a column for each method and a row for each task and budget."""
    titles = ["Task", analysis.options.budget_axis.capitalize(), *analysis.methods, *analysis.published_methods]
    rows = [_task_row(each, task) for task in analysis.tasks for each in analysis.at_each_budget]
    return [titles, *rows, *_summary_rows(analysis)]


def _task_row(analysis: Analysis, task: str) -> list[str]:
    means = [_with_error(mean) if (mean := analysis.means.get((task, name))) else _BLANK for name in analysis.methods]
    published = [_or_blank(analysis.published_score(task, name)) for name in analysis.published_methods]
    return [task, f"{analysis.budgets[task]:,.0f}", *means, *published]


def _summary_rows(analysis: Analysis) -> list[list[str]]:
    """Published scores have no single runs, so they are compared by the mean over tasks, if they have every task."""
    means, interquartile, tasks = [], [], analysis.tasks
    for each in analysis.at_each_budget:
        budget = f"{each.options.at[-1]:,.0f}" if len(analysis.at_each_budget) > 1 else ""
        own = [[each.means.get((task, name), [math.nan])[0] for task in tasks] for name in each.methods]
        others = [[each.published_score(task, name) for task in tasks] for name in each.published_methods]
        if others and len(tasks) > 1 and not each.is_scaled:
            means.append(["Mean", budget, *(_or_blank(sum(scores) / len(tasks)) for scores in own + others)])
        cells = [_with_error(found) if (found := each.aggregates.get(name)) else _BLANK for name in each.methods]
        interquartile.append(["Interquartile mean" + ", scaled" * each.is_scaled, budget, *cells, *[""] * len(others)])
    return means + interquartile


def _or_blank(value: float) -> str:
    return _BLANK if math.isnan(value) else number(value)


def legend(analysis: Analysis) -> str:
    """What the score table shows."""
    metric = analysis.options.metric
    shown = {backgrounds_of(run, metric or "") for runs in analysis.groups.values() for run in runs} - {""}
    place = f" on {' or on '.join(sorted(shown))}" if shown else ""
    return f"Means of {metric or 'the training return'}{place}, with Student's 95% intervals over runs."


def number(value: float, like: float | None = None) -> str:
    """With the decimals that suit a number of the size of `like`, or else of its own."""
    size = abs(value if like is None else like)
    decimals = 0 if size >= 100 else 1 if size >= 10 else 2
    if 0 < size < 0.1:  # as losses often are
        decimals = min(1 - math.floor(math.log10(size)), _MOST_DECIMALS)
    return f"{value:,.{decimals}f}".replace("-", "−")


def _with_error(mean: Estimate) -> str:
    return number(mean.value) + ("" if math.isnan(mean.high) else f" ± {number(mean.high - mean.value, mean.value)}")


def with_interval(estimate: Estimate) -> str:
    value, low, high = (number(each, estimate.value) for each in estimate)
    return value if math.isnan(estimate.low) else f"{value} ({low} to {high})"


def latex_table(analysis: Analysis) -> str:
    titles, *rows = (" & ".join(map(_escaped, row)) + r" \\" for row in score_table(analysis))
    start = rf"\begin{{tabular}}{{l{'r' * (len(score_table(analysis)[0]) - 1)}}}"
    count = len(analysis.tasks) * len(analysis.at_each_budget)
    lines = [start, r"\toprule", titles, r"\midrule", *rows[:count], r"\midrule", *rows[count:]]
    lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join([rf"% Needs \usepackage{{booktabs}}. {legend(analysis)}", *lines, ""])


def _escaped(text: str) -> str:
    return "".join(_LATEX.get(character, character if character.isprintable() else " ") for character in text)
