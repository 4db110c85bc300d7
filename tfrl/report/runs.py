"""Finding runs, tfrl's and other programs', and reading their episodes."""

import collections
import dataclasses
import functools
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.config.catalog import SETTINGS, canonical
from tfrl.config.reading.files import read_document
from tfrl.config.released import BEFORE_THEY_EXISTED
from tfrl.core.errors import InputError
from tfrl.envs.dmc.ids import is_dmc, split_id
from tfrl.report.columns import read_columns
from tfrl.report.monitors import read_episodes
from tfrl.rundir.naming import TEACHER_FOLDER
from tfrl.rundir.summary import read_summary

AXES = ("steps", "frames", "time")
UNKNOWN_ENV = "unknown"
_CLOCKS = ("timesteps", "frames", "wall_time")  # the columns of progress.csv that hold the axes
_ATARI_FRAME_SKIP = 4


@dataclass(frozen=True)
class Run:
    path: Path
    name: str  # of its method, if that is not to be made from its settings
    settings: Mapping[str, Any]
    returns: np.ndarray  # of each episode, in order
    ended_at: Mapping[str, np.ndarray]  # each episode's end, on each of the `AXES`
    length: Mapping[str, float]  # of the whole run, on each
    is_finished: bool
    cautions: Sequence[str] = ()  # of how its files were read
    summary: Mapping[str, Any] = field(default_factory=dict)

    def recent_returns(self, axis: str, points: np.ndarray, window: int) -> np.ndarray:
        """The mean of the last `window` episodes by each point. NaN before the first, and after the run's end."""
        ends = np.searchsorted(self.ended_at[axis], points, side="right")
        starts, sums = np.maximum(ends - window, 0), np.append(0.0, self.returns.cumsum())
        means = (sums[ends] - sums[starts]) / np.maximum(ends - starts, 1)
        return np.where((ends > 0) & (points <= self.length[axis]), means, np.nan)


def find_runs(arguments: Sequence[str], assumed: Mapping[str, Any]) -> tuple[list[Run], list[str]]:
    """The runs, and why any others could not be read.

    Each argument is PATH or NAME=PATH. `assumed` are settings for the runs of other programs.
    """
    readers: dict[Path, Callable[[], Run]] = {}
    for argument in arguments:
        name, _, place = ("", "", argument) if Path(argument).expanduser().exists() else argument.partition("=")
        path = Path(place).expanduser()
        if not place or not path.exists():
            raise InputError(f"there is no run at {argument}")
        found = {run.resolve(): reader for run, reader in _readers_under(path, name, assumed)}
        if not found:
            raise InputError(f"{path} holds neither a tfrl run nor a file whose name ends in monitor.csv")
        readers |= found
    runs, faults = [], []
    for reader in readers.values():
        try:
            runs.append(reader())
        except InputError as error:
            faults.append(str(error))
    if faults and not any(len(run.returns) for run in runs):
        raise InputError(faults[0])
    return _with_later_settings(runs), faults


def _readers_under(path: Path, name: str, assumed: Mapping[str, Any]) -> Iterator[tuple[Path, Callable[[], Run]]]:
    if path.is_file():
        if _is_own(path.parent):
            yield path.parent, functools.partial(_own_run, path.parent, name)
        else:
            yield path, functools.partial(_foreign_run, path, [path], name, assumed)
        return
    seen = set()
    for place, folders, files in os.walk(path, followlinks=True):
        folder = Path(place)
        folders[:] = sorted(each for each in folders if (folder / each).resolve() not in seen)
        seen.add(folder.resolve())
        monitors = [folder / file for file in sorted(files) if file.endswith("monitor.csv") and file[0] != "."]
        if _is_own(folder):
            folders[:] = [each for each in folders if each != TEACHER_FOLDER]
            yield folder, functools.partial(_own_run, folder, name)
        elif "cell.yaml" in files:  # a study's run that has not started
            yield folder, functools.partial(_empty_run, folder, name)
        elif monitors:
            yield folder, functools.partial(_foreign_run, folder, monitors, name, assumed)


def _is_own(folder: Path) -> bool:
    """Other programs write a config.yaml and a progress.csv too, but not with these columns."""
    if not (folder / "config.yaml").is_file():
        return False
    if "format_version" in _summary(folder):
        return True
    try:
        with (folder / "progress.csv").open("rb") as file:
            return set(_CLOCKS) <= set(re.findall(r"[\w/]+", file.readline().decode("ascii", "replace")))
    except OSError:
        return False


def _summary(folder: Path) -> dict[str, Any]:
    """Empty if it is lost or damaged, since the logs tell nearly all that it does."""
    try:
        return read_summary(folder)
    except InputError:
        return {}


def _empty_run(folder: Path, name: str) -> Run:
    return Run(folder, name, {}, np.zeros(0), dict.fromkeys(AXES, np.zeros(0)), dict.fromkeys(AXES, 0.0), False)


def _own_run(folder: Path, name: str) -> Run:
    try:
        document = read_document(folder / "config.yaml", depth=4)
    except InputError as error:
        raise InputError(f"{folder / 'config.yaml'}: {error}") from None
    settings = {"env": UNKNOWN_ENV} | {canonical(key): _setting(canonical(key), document[key]) for key in document}
    returns = read_columns(folder / "monitor.csv", ("r",))["r"]
    if not len(returns):  # then progress.csv may not have all its titles yet
        return _empty_run(folder, name)
    progress = read_columns(folder / "progress.csv", (*_CLOCKS, "episodes"))
    counted = int(progress["episodes"].max(initial=0))
    lost = [f"Short log: {folder / 'monitor.csv'} has {len(returns):,} of the run's {counted:,} episodes."]
    returns = returns[:counted]
    iterations = np.searchsorted(progress["episodes"], np.arange(len(returns)), side="right")
    clocks = {axis: progress[column] for axis, column in zip(AXES, _CLOCKS, strict=True)}
    ended_at = {axis: clock[iterations] for axis, clock in clocks.items()}
    length = {axis: float(clock.max(initial=0)) for axis, clock in clocks.items()}
    if summary := _summary(folder):
        is_finished = summary.get("stopped") in ("finished", "callback")
    else:
        is_finished = isinstance(budget := settings.get("num_timesteps"), int) and length["steps"] >= budget
    cautions = lost if is_finished and len(returns) < counted else []
    changes = summary.get("accepted_changes")
    cautions += (
        [f"Changed: {folder} went on after a change {each}." for each in changes] if isinstance(changes, list) else []
    )
    name = name or settings.get("label", "")
    return Run(folder, name, _with_plain_env(settings), returns, ended_at, length, is_finished, cautions, summary)


def _setting(name: str, value: Any) -> Any:
    """What only another release understands stays text, which can still tell two methods apart."""
    try:
        return SETTINGS[name].parse(value)
    except (KeyError, InputError):
        return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def _with_later_settings(runs: Sequence[Run]) -> list[Run]:
    """Gives a run the settings that it is too old to have, where others of its kind show that they apply."""

    def kind(run: Run) -> tuple[Any, ...]:
        return tuple(run.settings.get(name) for name in ("algo", "obs", "curiosity"))

    applying: dict[tuple[Any, ...], set[str]] = collections.defaultdict(set)
    for run in runs:
        if "algo" in run.settings:
            applying[kind(run)] |= BEFORE_THEY_EXISTED.keys() & run.settings.keys()
    earlier = {name: _setting(name, value) for name, value in BEFORE_THEY_EXISTED.items()}
    return [
        dataclasses.replace(run, settings={**{name: earlier[name] for name in applying[kind(run)]}, **run.settings})
        for run in runs
    ]


def _foreign_run(path: Path, monitors: Sequence[Path], name: str, assumed: Mapping[str, Any]) -> Run:
    episodes, folder = read_episodes(path, monitors), monitors[0].resolve().parent
    logged_env = episodes.env or _zoo_env(folder)
    settings = {"env": logged_env or UNKNOWN_ENV, **assumed}
    steps, cautions = episodes.lengths.cumsum(), episodes.cautions
    is_atari = "NoFrameskip" in (logged_env or settings["env"])
    skip = settings.get("frame_skip") or (_ATARI_FRAME_SKIP if is_atari else 1)
    if is_atari and not episodes.by_baselines:  # Stable-Baselines3's monitor lies inside the wrapper that skips frames
        steps = steps / skip
        cautions = [*cautions, f"Atari lengths: l is taken as emulator frames, {skip} to an agent step."]
    ended_at = {"steps": steps, "frames": steps * skip, "time": episodes.times}
    length = {axis: float(clock.max(initial=0)) for axis, clock in ended_at.items()}
    name = name or _method_name(folder, [logged_env or "", settings["env"]])
    return Run(path, name, _with_plain_env(settings), episodes.returns, ended_at, length, True, cautions)


def _with_plain_env(settings: Mapping[str, Any]) -> Mapping[str, Any]:
    env = settings["env"]
    if env.startswith("dm_control/") and is_dmc(env):
        return {**settings, "env": "dmc/{}-{}".format(*split_id(env))}
    return settings


def _without_seed(name: str) -> str:
    """ "ppo" for ppo_1 and ppo-seed2, and "" for seed_3. RL Zoo may add a UUID."""
    return re.sub(r"(?i)(^|[-_. ,]+)(seed|run|s)?[-_= ]?\d+(_[\da-f]{8}-[\da-f-]{27})?$", "", name)


def _zoo_env(folder: Path) -> str | None:
    """RL Zoo keeps a run's arguments in ENV_N/ENV/args.yml."""
    env = _without_seed(folder.name)
    return env if env and (folder / env / "args.yml").is_file() else None


def _method_name(folder: Path, envs: Sequence[str]) -> str:
    """The nearest folder's name that says more than the seed and the env: "ppo" for ppo/CartPole-v1_2."""
    spellings = {spelling for env in envs for spelling in (env.replace("/", "-"), env.rpartition("/")[2])}
    names = [_without_seed(folder.name), *(parent.name for parent in folder.parents)]
    return next((name for name in names if name and name not in spellings), folder.name)
