"""`tfrl report`: figures and tables that compare runs."""

import collections
import functools
import logging
import math
from collections.abc import Sequence
from pathlib import Path

from tfrl.config.catalog import SETTINGS, SettingsSource, canonical
from tfrl.config.fields import refuse_unknown
from tfrl.config.reading.flags import Parser, whole_number
from tfrl.core.errors import InputError
from tfrl.core.writing import replacing
from tfrl.world import connect

DESCRIPTION = """Group runs by the settings that differ, and write learning curves, interquartile means and
probabilities of improvement as PNG, PDF, CSV, LaTeX and one HTML page. It also reads the monitor files of OpenAI
Baselines and Stable-Baselines3."""


def _parser() -> Parser:
    parser = Parser("tfrl report", DESCRIPTION, usage="tfrl report RUNS... [options]")
    add = parser.add_argument
    add_list = functools.partial(add, action="extend", nargs="+", default=[])
    add("runs", nargs="*", metavar="RUNS", help="runs, or folders of them; NAME=PATH names those in PATH")
    add("-o", "--out", type=Path, default=Path("report"), metavar="FOLDER", help="where to write [report]")
    add("--x", choices=("steps", "frames", "time"), default="steps", help="the curves' horizontal axis [steps]")
    add_list("--panels", metavar="SETTING", help="settings that, like env, make a task and no method")
    add("--metric", metavar="COLUMN", help="a column of progress.csv to show instead of the training episodes' return")
    add(
        "--window",
        type=whole_number(1),
        metavar="N",
        help="the episodes in a run's mean [100], or a metric's values [1]",
    )
    add_list(
        "--at", metavar="N", help="the steps, or with --x frames the frames, at which to score [the shortest run's]"
    )
    add_list("--published", metavar="FILE", help="scores to show too: a CSV file, one that tfrl ships, or ENV=SCORE")
    add_list("--assume", metavar="SETTING=X", help="of monitor files: env, frame_skip, or a panel's")
    add("--title", default="tfrl report", help="of the page")
    return parser


def main(arguments: Sequence[str]) -> int:
    flags = _parser().read(arguments)
    panels = list(dict.fromkeys(["env", *map(canonical, flags.panels)]))
    assumed = SettingsSource.parse(_pairs(flags.assume, "--assume")).values
    if connect().rank:
        return 0
    from tfrl.report import figures, page, tables
    from tfrl.report.analysis import Analysis, Options
    from tfrl.report.metrics import with_metric
    from tfrl.report.published import amount, read_published
    from tfrl.report.runs import find_runs

    while len(flags.at) > 1 and math.isnan(amount(flags.at[-1])) and (not flags.runs or Path(flags.at[-1]).exists()):
        flags.runs.append(flags.at.pop())  # as in --at 1M runs/a
    if wrong := [text for text in flags.at if math.isnan(amount(text))]:
        raise InputError(f"--at needs a number above 0, such as 5000, 500k or 1M, not {wrong[0]!r}")
    if not flags.runs:
        raise InputError("name the RUNS to report on")
    runs, faults = find_runs(flags.runs, assumed)
    refuse_unknown(panels, {*SETTINGS, *(name for run in runs for name in run.settings)})  # a plug-in's too
    if flags.metric:
        runs, lacking = with_metric(runs, flags.metric)
        faults += lacking
    window = flags.window or (1 if flags.metric else 100)
    published = read_published(flags.published, sorted({run.settings["env"] for run in runs if len(run.returns)}))
    analysis = Analysis(
        runs, Options(flags.x, window, panels, sorted({*map(amount, flags.at)}), published, flags.metric), faults
    )
    files = figures.draw_figures(analysis)
    texts = tables.csv_files(analysis) | {"table.tex": tables.latex_table(analysis)}
    texts["report.html"] = page.html_page(analysis, flags.title, files)
    for name, content in (files | {name: text.encode(errors="replace") for name, text in texts.items()}).items():
        with replacing(flags.out / name) as file:
            file.write(content)

    for caution in analysis.cautions:
        logging.getLogger("tfrl").warning(caution)
    rows = tables.score_table(analysis)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    print(tables.legend(analysis))
    print(f"wrote {flags.out / 'report.html'}, and its figures and tables beside it")
    return 0


def _pairs(words: Sequence[str], flag: str) -> dict[str, str]:
    if wrong := [word for word in words if "=" not in word]:
        raise InputError(f"{flag} takes NAME=VALUE, not {wrong[0]!r}")
    pairs = [word.split("=", 1) for word in words]
    for name, count in collections.Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(f"{flag} gives {name} {count} values, but takes one")
    return dict(pairs)
