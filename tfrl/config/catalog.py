"""Every setting by name, and the other names that some of them answer to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from tfrl.config.fields import Section, Setting, refuse_unknown
from tfrl.config.plugins import is_gymnasium_id, is_loaded, loaded, references_in
from tfrl.config.registry import ALGORITHMS, find_algorithm
from tfrl.config.settings.algorithms import GAILSettings, OptionSettings
from tfrl.config.settings.auxiliary import AugmentationSettings, TeacherSettings
from tfrl.config.settings.curiosity import (
    BottleneckSettings,
    ControllableSettings,
    CuriositySettings,
    DisagreementSettings,
    ICMSettings,
    RNDSettings,
)
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.foreground import ForegroundSettings
from tfrl.config.settings.off_policy import ExpertSettings, ExplorationSettings, ReplaySettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.config.settings.run import RewardSettings, RolloutSettings, RunSettings
from tfrl.config.settings.tracking import TrackingSettings
from tfrl.config.settings.transfer import TransferSettings
from tfrl.core.errors import InputError

SECTIONS: tuple[type[Section], ...] = (
    RunSettings,
    EnvSettings,
    RolloutSettings,
    PolicySettings,
    ForegroundSettings,
    AugmentationSettings,
    TeacherSettings,
    TransferSettings,
    RewardSettings,
    *dict.fromkeys(algorithm.settings for algorithm in ALGORITHMS.values() if algorithm.settings),
    OptionSettings,
    ReplaySettings,
    ExplorationSettings,
    CuriositySettings,
    BottleneckSettings,
    ControllableSettings,
    ICMSettings,
    RNDSettings,
    DisagreementSettings,
    ExpertSettings,
    GAILSettings,
    TrackingSettings,
)
SETTINGS = {name: declared for section in SECTIONS for name, declared in section.declared().items()}

# `lambda` is a keyword of Python, so only flags and files spell it out.
SPELLINGS = {"lam": "lambda"}

# Two ways to say one thing: naming either replaces what an earlier layer said of the other.
ALTERNATIVES = (("num_envs", "envs_per_process"), ("nminibatches", "batch_size"))


class Plugin(NamedTuple):
    kind: str  # the setting that names it
    reference: str
    section: type[Section]


def plugins_in(values: Mapping[str, Any]) -> list[Plugin]:
    """The loaded references that have settings."""
    plugins = []
    for kind, reference in references_in(values):
        if not is_loaded(reference) or (kind == "env" and is_gymnasium_id(reference)):
            continue
        section = find_algorithm(reference).settings if kind == "algo" else getattr(loaded(reference), "Settings", None)
        if section is None:
            continue
        if not (isinstance(section, type) and issubclass(section, Section)):
            raise InputError(f"the Settings of {reference} must be a subclass of tfrl.Settings")
        plugins.append(Plugin(kind, reference, section))
    return plugins


def canonical(name: str) -> str:
    """The field's name for a flag, key or keyword as it was typed."""
    name = name.strip().replace("-", "_")
    return next((field for field, spelling in SPELLINGS.items() if spelling == name), name)


@dataclass(frozen=True)
class SettingsSource:
    """The settings that one source gives. Later layers override earlier ones."""

    values: Mapping[str, Any]
    kind: str = "explicit"  # for flags and keywords; or "preset", "saved", "file", or "torso" for a Keras one
    runs: tuple[Path, ...] = ()  # the run directories that it came with
    preset: str = ""  # its name, if it is one of the files that tfrl ships

    @classmethod
    def parse(
        cls,
        raw: Mapping[str, Any],
        kind: str = "explicit",
        runs: tuple[Path, ...] = (),
        own: Mapping[str, Setting] | None = None,
    ) -> Self:
        """Checks each name and value on its own. `own` are the settings of the run's plug-ins."""
        values, known = {}, {**SETTINGS, **(own or {})}
        for typed_name, value in raw.items():
            name = canonical(typed_name)
            if name not in known:
                refuse_unknown([name], ["config", *known, *SPELLINGS.values()])
            if name in values:
                raise InputError(f"{typed_name} is given twice")
            values[name] = known[name].parse(value)
            if kind != "saved" and name != "logdir":  # which is never written down
                _require_decoded(name, values[name])
        for pair in ALTERNATIVES:
            if all(values.get(name) is not None for name in pair):
                raise InputError(f"give {' or '.join(pair)}, not both")
        return cls(values, kind, runs)


def _require_decoded(name: str, value: Any) -> None:
    """Python keeps the bytes of an argument that it cannot decode as surrogates, which the logs cannot hold."""
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise InputError(f"{name} holds bytes that are not UTF-8, in {value!a}; check the terminal's encoding")
