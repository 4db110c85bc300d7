"""A report as one HTML file, which needs no other file and runs no script."""

import base64
import math
from collections.abc import Mapping, Sequence
from html import escape

from tfrl.report.analysis import MOST_PAIRED, Analysis
from tfrl.report.tables import number, score_table, with_interval

_CAUTIONS_SHOWN = 6
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 64rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2rem }
img { max-width: 100%; max-height: 100%; zoom: 0.8 }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.3rem 0.8rem; border-bottom: 1px solid #ddd; text-align: left }
th { border-bottom: 2px solid #888; vertical-align: bottom }
.number { text-align: right }
td.number { white-space: nowrap }
.cautions { background: #fff6e0; border-left: 4px solid #e69f00; padding: 0.6rem 0.8rem }
.cautions ul { margin: 0; padding-left: 1.2rem }
p { color: #444; max-width: 48rem }
summary { cursor: pointer }
"""


def html_page(analysis: Analysis, title: str, figures: Mapping[str, bytes]) -> str:
    window, count = analysis.options.window, sum(map(len, analysis.groups.values()))
    scaling = " Each task is first scaled from 0, at its lowest curve, to 1, at its best run." * analysis.is_scaled
    pairs = [[*pair, with_interval(estimate)] for pair, estimate in analysis.improvements.items()]
    metric = escape(analysis.options.metric or "")
    recent = f"the mean return of its last {window} training episodes"
    if metric:
        recent = f"its latest {metric}" if window == 1 else f"the mean of its last {window} values of {metric}"
    sizes = {"run": count, "task": len(analysis.tasks), "method": len(analysis.methods)}
    parts = [
        f"<h1>{escape(title)}</h1>",
        f"<p>{', '.join(f'{size} {what}' + 's' * (size != 1) for what, size in sizes.items())}.</p>",
        _cautions(analysis.cautions),
        "<h2>Learning curves</h2>",
        _image(figures["curves.png"], f"{metric or 'Episode return'} over training, for each task and method"),
        f"<p>Each run gives {recent}. Lines are means over runs, and bands are Student's 95% intervals.</p>",
        "<h2>Scores</h2>",
        _table(score_table(analysis), names=1),
        "<p>A score is that value at the budget shown, and every ± is Student's 95% interval over runs. The "
        f"interquartile mean is that of the middle half of all tasks' runs.{scaling}</p>",
    ]
    if pairs:
        parts += [
            "<h2>Comparison</h2>",
            _image(figures["comparison.png"], "Interquartile means and probabilities of improvement"),
            _table([["Method", "Over", "Probability of improvement"], *pairs], names=2),
            "<p>That is the chance that, on a random task, a run of the first method scores higher than one of the "
            "second. Its 95% interval shows no difference if it includes 0.5.</p>",
        ]
        if len(analysis.methods) > MOST_PAIRED:
            parts.append(f"<p>The best {MOST_PAIRED} methods are compared in pairs, and the rest with the best.</p>")
    parts += ["<h2>Runs</h2><details><summary>Every run and its score</summary>", _runs(analysis), "</details>"]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    head += f"<title>{escape(title)}</title><style>{_STYLE}</style>"
    return "\n".join(["<!doctype html>", f'<html lang="en"><head>{head}</head><body>', *parts, "</body></html>", ""])


def _cautions(cautions: Sequence[str]) -> str:
    """A study under way has one for each run, and they must not push its curves off the screen."""
    items = [f"<li>{escape(caution)}</li>" for caution in cautions]
    shown, rest = "".join(items[:_CAUTIONS_SHOWN]), items[_CAUTIONS_SHOWN:]
    more = f"<details><summary>{len(rest):,} more</summary><ul>{''.join(rest)}</ul></details>" if rest else ""
    return f'<div class="cautions"><ul>{shown}</ul>{more}</div>' if items else ""


def _runs(analysis: Analysis) -> str:
    axis = analysis.options.budget_axis
    rows = [["Task", "Method", "Path", axis.capitalize(), "Score"]]
    for key, runs in analysis.groups.items():
        for run in runs:
            score = analysis.run_scores[run.path]
            rows.append([*key, str(run.path), f"{run.length[axis]:,.0f}", "" if math.isnan(score) else number(score)])
    return _table(rows, names=3)


def _table(rows: Sequence[Sequence[str]], names: int) -> str:
    """The first row is titles, and the columns after the first `names` are numbers."""

    def line(cells: Sequence[str], tag: str) -> str:
        kinds = ["name"] * names + ["number"] * (len(cells) - names)
        marked = (f'<{tag} class="{kind}">{escape(cell)}</{tag}>' for cell, kind in zip(cells, kinds, strict=True))
        return f"<tr>{''.join(marked)}</tr>"

    return f'<div class="wide"><table>{line(rows[0], "th")}{"".join(line(row, "td") for row in rows[1:])}</table></div>'


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
