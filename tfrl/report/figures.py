"""A report's figures."""

import collections
import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from tfrl.report.analysis import Analysis
from tfrl.report.estimates import Estimate
from tfrl.report.tables import number

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_MOST_STRETCH = 2  # how far a published score may extend a panel, in ranges of its runs' curves counted from 0
_MARKERS = "os^DvP<X>ph*"  # one for each published method
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a $
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}
_MOST_ENV_COLUMNS = 6
_AXIS_TITLES = {"steps": "Agent steps", "frames": "Frames", "time": "Seconds of training"}
_PUBLISHED: dict[str, Any] = {"color": "0.35", "linestyle": ":", "linewidth": 1.2}
_OTHERS: dict[str, Any] = {"color": "0.8", "linewidth": 0.6, "zorder": 1}
_MOST_ROWS = 45  # of a chart of intervals


def draw_figures(analysis: Analysis) -> dict[str, bytes]:
    """The contents of each file, by its name."""
    with _styled():
        figures = {"curves": _curves(analysis)}
        figures |= {"comparison": _comparison(analysis)} if analysis.aggregates or analysis.improvements else {}
        return {f"{name}.{kind}": _saved(figure, kind) for name, figure in figures.items() for kind in ("png", "pdf")}


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def _saved(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=150, metadata={"CreationDate": None} if kind == "pdf" else None)
    return file.getvalue()


def _named(analysis: Analysis) -> list[str]:
    """The best methods, as many as there are kinds of line."""
    return sorted(analysis.ranking[: len(_COLOURS) * len(_DASHES)])


def _line_style(analysis: Analysis, method: str) -> dict[str, Any]:
    if method not in (named := _named(analysis)):
        return _OTHERS
    round_, place = divmod(named.index(method), len(_COLOURS))
    return {"color": _COLOURS[place], "linestyle": _DASHES[round_]}


def _tasks_by_env(analysis: Analysis) -> dict[str, list[str]]:
    by_env = collections.defaultdict(list)
    for task, env in analysis.envs.items():
        by_env[env].append(task)
    return by_env


def _arranged(analysis: Analysis) -> tuple[list[str], int]:
    """The tasks row by row, and the number of columns. Where every env has the same few panels, each gets a column."""
    by_env = _tasks_by_env(analysis)
    count, depths = len(analysis.tasks), {len(tasks) for tasks in by_env.values()}
    if len(depths) == 1 and 1 < len(by_env) < count and len(by_env) <= _MOST_ENV_COLUMNS:
        return [task for row in zip(*by_env.values(), strict=True) for task in row], len(by_env)
    return analysis.tasks, count if count <= 3 else 2 if count == 4 else max(3, math.isqrt(count))


def _curves(analysis: Analysis) -> Figure:
    count, (tasks, columns) = len(analysis.tasks), _arranged(analysis)
    rows, width = -(-count // columns), max(3.4 * columns, 5.5)
    entries = {_wrapped(method, 60): Line2D([], [], **_line_style(analysis, method)) for method in _named(analysis)}
    if others := len(analysis.methods) - len(_named(analysis)):
        entries[f"{others:,} more"] = Line2D([], [], **_OTHERS)
    for method in analysis.published_methods:
        label = "published" if method == "Published" else f"{_wrapped(method, 48)} (published)"
        entries[label] = Line2D([], [], **_published_style(analysis, method))
    legend_columns = max(1, int(width // (0.7 + 0.075 * min(60, max(map(len, entries))))))
    legend_lines = math.ceil(sum(1 + label.count("\n") for label in entries) / legend_columns)
    figure = Figure((width, (2.7 if count > 1 else 3.4) * rows + 0.22 * legend_lines), layout="constrained")
    panels = {task: figure.add_subplot(rows, columns, place + 1) for place, task in enumerate(tasks)}
    for place, (task, axes) in enumerate(panels.items()):
        _draw_task(axes, analysis, task)
        axes.set_ylabel("" if place % columns else _wrapped(analysis.options.metric or "Episode return", 36))
    for alike in _tasks_by_env(analysis).values():  # one scale for each env
        limits = [limit for task in alike for limit in panels[task].get_ylim()]
        for task in alike:
            panels[task].set_ylim(min(limits), max(limits))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=legend_columns, frameon=False)
    return figure


def _draw_task(axes: Axes, analysis: Analysis, task: str) -> None:
    curves = {method: analysis.curves[task, method] for method in analysis.methods_of[task]}
    for method, curve in curves.items():
        axes.plot(curve.points, curve.means, **_line_style(analysis, method))
    low, high = _draw_published(axes, analysis, task)
    for method in filter(curves.__contains__, _named(analysis)):
        points, means, halves, _ = curves[method]
        colour = _line_style(analysis, method)["color"]
        axes.fill_between(points, means - halves, means + halves, color=colour, alpha=0.15, linewidth=0)
    # A band from two or three runs can be far wider than the curves, which it must not squash.
    edges = np.concatenate(
        [[low, high], *(each.means + sign * each.halves for each in curves.values() for sign in (-1, 1))]
    )
    margin = (high - low) / 5
    axes.set_ylim(max(np.nanmin(edges), low - margin), min(np.nanmax(edges), high + margin))
    axes.set(title=_wrapped(task, 40), xlabel=_AXIS_TITLES[analysis.options.axis])
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _published_style(analysis: Analysis, method: str) -> dict[str, Any]:
    marker = _MARKERS[analysis.published_methods.index(method)]
    return _PUBLISHED | {"marker": marker, "markersize": 4.5, "markerfacecolor": "white"}


def _draw_published(axes: Axes, analysis: Analysis, task: str) -> tuple[float, float]:
    """Returns the panel's limits. A score that would squash the runs is named instead of shown."""
    (low, high), (_, end), beyond, within = axes.get_ylim(), axes.get_xlim(), [], []
    reach = _MOST_STRETCH * (max(high, 0) - min(low, 0))
    for method in analysis.published_methods:
        style, points = _published_style(analysis, method), analysis.published_points(task, method)
        shown = [each for each in points if not each.frames > end]  # which keeps those of an unknown budget
        near = [each for each in shown if low - reach <= each.score <= high + reach]
        beyond += [f"{_wrapped(method, 20)}: {number(each.score)}" for each in shown if each not in near][-1:]
        within += [each.score for each in near]
        axes.plot([each.frames for each in near], [each.score for each in near], **style)
        for score in (each.score for each in near if math.isnan(each.frames)):
            axes.plot([0, end / 2, end], [score] * 3, **style, markevery=[1])
    if beyond:
        look: dict[str, Any] = {"color": _PUBLISHED["color"], "fontsize": 7.5, "bbox": {"color": "white", "alpha": 0.8}}
        axes.text(0.97, 0.07, "\n".join(["Off the scale", *beyond]), transform=axes.transAxes, ha="right", **look)
    axes.set_xlim(0, end)
    margin = np.ptp([low, high, *within]) / 20
    return min([low, *(score - margin for score in within)]), max([high, *(score + margin for score in within)])


def _comparison(analysis: Analysis) -> Figure:
    pairs = {f"{_wrapped(a, 45)}\nover {_wrapped(b, 40)}": each for (a, b), each in analysis.improvements.items()}
    shown = sorted([method for method in analysis.ranking if method in analysis.aggregates][:_MOST_ROWS])
    colours = [_line_style(analysis, method)["color"] for method in shown]
    scale = "scaled " * analysis.is_scaled + (analysis.options.metric or "return")
    means = {_wrapped(method, 45): analysis.aggregates[method] for method in shown}
    charts = [(f"Interquartile mean of the {scale}\nwith Student's 95% interval", means)]
    charts = [
        chart for chart in [*charts, ("Probability of improvement", dict(list(pairs.items())[:_MOST_ROWS]))] if chart[1]
    ]
    heights = [0.6 + sum(0.15 * (2 + label.count("\n")) for label in rows) for _, rows in charts]
    figure = Figure((7, sum(heights) + 0.2), layout="constrained")
    grid = figure.subplots(len(charts), squeeze=False, height_ratios=[height - 0.5 for height in heights])
    for axes, (title, rows) in zip(grid[:, 0], charts, strict=True):
        is_chance = title.startswith("Probability")
        _draw_intervals(axes, rows, ["0.25"] * len(rows) if is_chance else colours)
        axes.set_title(title)
        if is_chance:
            axes.set_xlim(-0.02, 1.02)
            axes.axvline(0.5, **_PUBLISHED)
    return figure


def _draw_intervals(axes: Axes, rows: Mapping[str, Estimate], colours: Sequence[str]) -> None:
    for place, (estimate, colour) in enumerate(zip(rows.values(), colours, strict=True)):
        axes.plot(
            [estimate.low, estimate.high], [place, place], color=colour, alpha=0.4, linewidth=7, solid_capstyle="butt"
        )
        axes.plot(estimate.value, place, "o", color=colour)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(False, axis="y")


def _wrapped(name: str, width: int) -> str:
    return textwrap.fill(name, width)
