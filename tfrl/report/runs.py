"""Finding runs, tfrl's and other programs', and reading their episodes."""

import csv
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.config.catalog import SettingsSource
from tfrl.config.files import read_document
from tfrl.core.errors import InputError
from tfrl.envs.dmc.ids import is_dmc, split_id
from tfrl.rundir.summary import read_summary

AXES = ("steps", "frames", "time")
UNKNOWN_ENV = "unknown"


@dataclass(frozen=True)
class Run:
    path: Path
    name: str  # of its method, if that is not to be made from its settings
    settings: Mapping[str, Any]
    returns: np.ndarray  # of each episode, in order
    ended_at: Mapping[str, np.ndarray]  # each episode's end, on each of the `AXES`
    length: Mapping[str, float]  # of the whole run, on each
    is_finished: bool

    def recent_returns(self, axis: str, points: np.ndarray, window: int) -> np.ndarray:
        """The mean of the last `window` episodes by each point. NaN before the first, and after the run's end."""
        ends = np.searchsorted(self.ended_at[axis], points, side="right")
        starts, sums = np.maximum(ends - window, 0), np.append(0.0, self.returns.cumsum())
        means = (sums[ends] - sums[starts]) / np.maximum(ends - starts, 1)
        return np.where((ends > 0) & (points <= self.length[axis]), means, np.nan)


def find_runs(arguments: Sequence[str], assumed: Mapping[str, Any]) -> list[Run]:
    """Each argument is PATH or NAME=PATH. `assumed` are settings for the runs of other programs."""
    runs: dict[Path, Run] = {}
    for argument in arguments:
        name, _, place = ("", "", argument) if Path(argument).expanduser().exists() else argument.partition("=")
        path = Path(place).expanduser()
        if not place or not path.exists():
            raise InputError(f"there is no run at {argument}")
        found = list(_runs_under(path, name, assumed))
        if not found:
            raise InputError(f"{path} holds neither a tfrl run nor a file whose name ends in monitor.csv")
        runs |= {run.path.resolve(): run for run in found}
    return list(runs.values())


def _runs_under(path: Path, name: str, assumed: Mapping[str, Any]) -> Iterator[Run]:
    if path.is_file():
        is_own = (path.parent / "config.yaml").exists() and "format_version" in read_summary(path.parent)
        yield _own_run(path.parent, name) if is_own else _foreign_run(path, [path], name, assumed)
        return
    seen = set()
    for place, folders, files in os.walk(path, followlinks=True):
        folder = Path(place)
        folders[:] = sorted(each for each in folders if (folder / each).resolve() not in seen)
        seen.add(folder.resolve())
        monitors = [folder / file for file in sorted(files) if file.endswith("monitor.csv") and file[0] != "."]
        if "config.yaml" in files and "format_version" in read_summary(folder):
            yield _own_run(folder, name)
        elif "cell.yaml" in files:  # a study's run that has not started
            yield _run(folder, name, {}, {"r": np.zeros(0), **dict.fromkeys(AXES, np.zeros(0))}, is_finished=False)
        elif monitors:
            yield _foreign_run(folder, monitors, name, assumed)


def _own_run(folder: Path, name: str) -> Run:
    try:
        settings = SettingsSource.parse(read_document(folder / "config.yaml")).values
    except InputError as error:
        raise InputError(f"{folder / 'config.yaml'}: {error}") from None
    progress = _read_columns(folder / "progress.csv", ("timesteps", "frames", "wall_time", "episodes"))[1]
    returns = _read_columns(folder / "monitor.csv", ("r",))[1]["r"][: int(progress["episodes"].max(initial=0))]
    iterations = np.searchsorted(progress["episodes"], np.arange(len(returns)), side="right")
    clocks = dict(zip(AXES, (progress[column] for column in ("timesteps", "frames", "wall_time")), strict=True))
    ended_at = {axis: clock[iterations] for axis, clock in clocks.items()}
    length = {axis: float(clock.max(initial=0)) for axis, clock in clocks.items()}
    is_finished = read_summary(folder).get("stopped") in ("finished", "callback")
    return Run(folder, name, _with_plain_env(settings), returns, ended_at, length, is_finished)


def _foreign_run(path: Path, monitors: Sequence[Path], name: str, assumed: Mapping[str, Any]) -> Run:
    """The files of one folder are the environments of one run."""
    headers, tables = zip(*(_read_columns(monitor, ("r", "l", "t")) for monitor in monitors), strict=True)
    envs = {str(header.get("env_id") or "None") for header in headers} - {"None"}
    if len(envs) > 1:
        raise InputError(f"{path} has monitor files of {' and '.join(sorted(envs))}; give each run a folder of its own")
    settings = {"env": envs.pop() if envs else UNKNOWN_ENV, **assumed}
    starts = [start if isinstance(start := header.get("t_start"), int | float) else 0.0 for header in headers]
    times = np.concatenate([table["t"] + (start - min(starts)) for table, start in zip(tables, starts, strict=True)])
    order = np.argsort(times, kind="stable") if len(tables) > 1 else np.arange(len(times))
    returns, lengths = (np.concatenate([table[column] for table in tables])[order] for column in "rl")
    steps, times = lengths.cumsum(), np.maximum.accumulate(times[order])
    columns = {"r": returns, "steps": steps, "frames": steps * settings.get("frame_skip", 1), "time": times}
    return _run(path, name or _name_without_seed(monitors[0].resolve().parent), settings, columns, is_finished=True)


def _run(path: Path, name: str, settings: Mapping[str, Any], columns: dict[str, np.ndarray], is_finished: bool) -> Run:
    ended_at = {axis: columns[axis] for axis in AXES}
    length = {axis: float(clock.max(initial=0)) for axis, clock in ended_at.items()}
    return Run(path, name, _with_plain_env(settings), columns["r"], ended_at, length, is_finished)


def _with_plain_env(settings: Mapping[str, Any]) -> Mapping[str, Any]:
    env = settings.get("env", "")
    if env.startswith("dm_control/") and is_dmc(env):
        return {**settings, "env": "dmc/{}-{}".format(*split_id(env))}
    return settings


def _name_without_seed(folder: Path) -> str:
    """ "ppo" for ppo_1, ppo-seed2 and ppo/seed_3."""
    return re.sub(r"(?i)(^|[-_. ,]+)(seed|run|s)?[-_= ]?\d+$", "", folder.name) or folder.parent.name or folder.name


def _read_columns(path: Path, names: Sequence[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The JSON of a first line that starts with #, and columns of numbers. A last row that is cut short is left out."""
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    reader = csv.reader(text.splitlines(), skipinitialspace=True)
    header: dict[str, Any] = {}
    places: list[int] = []
    rows = []
    try:
        for cells in filter(any, reader):
            if not places and cells[0].startswith("#"):  # in a row, # starts a spreadsheet's error, such as #N/A
                header = header or _comment_facts(",".join(cells))
            elif not places:
                titles = [cell.strip().lower() for cell in cells]
                if missing := [name for name in names if name not in titles]:
                    if missing == ["episodes"] and len(text.splitlines()) == 1:  # it comes with the first row
                        break
                    fault = f"lacks the column {missing[0]}; the file must be UTF-8, separated by commas"
                    raise InputError(f"{path}, line {reader.line_num}: the row of titles {fault}")
                places = [titles.index(name) for name in names]
            elif len(cells) > len(titles) and any(cells[len(titles) :]):
                raise ValueError
            else:
                rows.append([_finite(cells[place]) for place in places])
    except (ValueError, IndexError, csv.Error) as error:
        if isinstance(error, InputError):
            raise
        if text.endswith("\n") or reader.line_num < len(text.splitlines()):
            raise InputError(
                f"{path}, line {reader.line_num}: expected finite numbers for {', '.join(names)}"
            ) from None
    return header, dict(zip(names, np.array(rows).reshape(-1, len(names)).T, strict=True))


def _finite(cell: str) -> float:
    if not math.isfinite(number := float(cell)):
        raise ValueError(cell)
    return number


def _comment_facts(line: str) -> dict[str, Any]:
    """A spreadsheet that saves the file takes the JSON for cells and changes its quotes, so they are not relied on."""
    start, env = re.search(r"\bt_start\W+(\d+\.?\d*)", line), re.search(r'\benv_id"*:\s*"*([^",}]*)', line)
    return ({"t_start": float(start[1])} if start else {}) | ({"env_id": env[1]} if env and env[1] != "null" else {})
