"""How a setting is declared, and how a dataclass of settings is filled in.

A run has *tags*: words such as "dmc", "atari", "gym", "pixels", "state", "ppo" or "db". A *condition* names tags,
with a space for "and" and a bar for "or": "dmc pixels|atari". Conditions say where a setting applies. Those of
the files in configs/defaults name only algorithms, environments and kinds of observation.
"""

import dataclasses
import functools
import itertools
import logging
import typing
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from tfrl.config.defaults import defaults_by_kind
from tfrl.config.plugins import KINDS, is_loaded, is_reference, loaded
from tfrl.config.values import convert
from tfrl.config.wording import contrast, in_words
from tfrl.core.errors import InputError, suggest

_LONGEST_SHOWN = 200  # characters of a wrong value
_SYNONYMS = {
    **dict.fromkeys(("action_repeat", "action_repeats", "frameskip"), "frame_skip"),
    **dict.fromkeys(("total_timesteps", "total_steps", "steps", "num_steps", "max_steps"), "num_timesteps"),
    **dict.fromkeys(("env_id", "env_name", "task", "task_name", "domain_name"), "env"),
    **dict.fromkeys(("work_dir", "output_dir", "save_dir"), "logdir"),
    **{"learning_rate": "lr", "discount": "gamma", "gae_lambda": "lambda", "n_steps": "nsteps_per_seg"},
    **{"replay_buffer_size": "buffer_size", "replay_buffer_capacity": "buffer_size", "init_steps": "learning_starts"},
}


def holds(condition: str, tags: Set[str]) -> bool:
    """Whether a run with these tags meets the condition. The empty condition always holds."""
    return any(set(alternative.split()) <= tags for alternative in condition.split("|"))


@dataclass(frozen=True)
class Setting:
    """One name in the flat namespace."""

    name: str
    type: Any
    default: Any
    help: str
    only: str = ""  # the condition under which it applies
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    above: float | None = None
    maximum: float | None = None
    follows: tuple[str, Any] | None = None  # when none: (the setting to copy, the value where that does not apply)
    is_listed: bool = True  # in --help and the manual, which leave out what only stored runs need
    holds_paths: bool = False  # then an empty word is no empty list, since it is more likely an unset shell variable

    @functools.cached_property
    def other_defaults(self) -> list[tuple[str, Any]]:
        """By the kind of run. The last one that fits counts."""
        return [(kind, self.parse(raw)) for kind, raw in defaults_by_kind().get(self.name, ())]

    def default_for(self, tags: Set[str]) -> Any:
        return next((value for kind, value in reversed(self.other_defaults) if holds(kind, tags)), self.default)

    def parse(self, raw: Any) -> Any:
        """Turns text from a flag or a file, or a Python value, into a checked value of this setting's type."""
        try:
            value = convert(raw, self.type)
        except ValueError as expected:
            raise InputError(f"{self.name} must be {expected}, not {_shown(raw)}") from None
        if value is None:
            return None
        if value == ("",) and not self.holds_paths:
            return ()
        if self.choices and value not in self.choices and not (self.name in KINDS and is_reference(value)):
            choices = ", ".join(self.choices) + ", or your own as file.py:Object" * (self.name in KINDS)
            hint = suggest(value[:_LONGEST_SHOWN], self.choices)
            raise InputError(f"{self.name} must be one of {choices}, not {_shown(raw)}{hint}")
        if self.name.endswith("hidden_sizes") and isinstance(raw[0] if value and isinstance(raw, list) else raw, str):
            _warn_of_thousands(self.name, value)
        for number in value if isinstance(value, tuple) else [value]:
            if self.minimum is not None and number < self.minimum:
                raise InputError(f"{self.name} must be at least {self.minimum}, not {number}")
            if self.above is not None and number <= self.above:
                raise InputError(f"{self.name} must be above {self.above}, not {number}")
            if self.maximum is not None and number > self.maximum:
                raise InputError(f"{self.name} must be at most {self.maximum}, not {number}")
        return value


def _shown(raw: Any) -> str:
    text = repr(raw)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def _warn_of_thousands(name: str, widths: tuple[int, ...]) -> None:
    """Unlike 1,024, the text 1,536 is also a proper list."""
    for first, second in itertools.pairwise(widths):
        if first < 8 and 100 <= second <= 999:
            logging.getLogger("tfrl").warning(
                f"{name} has layers of {first} and {second}; for one layer, write {first}{second} with no separator"
            )


def setting(default: Any, help: str, **rules: Any) -> Any:
    """Declares a field of a `Section`. The rules are the optional fields of `Setting`."""
    return field(default=default, metadata={"help": help, **rules})


@dataclass(frozen=True)
class Section:
    """The settings of one part of the program. Sections share settings by inheriting them.

    A keyword-only field is no setting.
    """

    title: ClassVar[str]
    only: ClassVar[str] = ""  # the condition under which the section applies at all

    @classmethod
    @functools.cache
    def declared(cls) -> dict[str, Setting]:
        for base in reversed(cls.__mro__):  # a plug-in's need no decorator
            if issubclass(base, Section) and "__dataclass_fields__" not in vars(base):
                dataclass(frozen=True)(base)
        types, fields = typing.get_type_hints(cls), [each for each in dataclasses.fields(cls) if not each.kw_only]
        return {f.name: Setting(f.name, types[f.name], f.default, **{"help": "", **f.metadata}) for f in fields}

    @classmethod
    def applicable(cls, tags: Set[str]) -> list[str]:
        """The names of the settings that a run with these tags reads."""
        if not holds(cls.only, tags):
            return []
        return [name for name, declared in cls.declared().items() if holds(declared.only, tags)]

    @classmethod
    def build(cls, values: Mapping[str, Any], tags: Set[str]) -> Self:
        """Takes the settings that apply from `values`, which may hold others too. The rest get their defaults."""
        declared = cls.declared()
        chosen = {name: declared[name].default_for(tags) for name in cls.applicable(tags)}
        given = {name: declared[name].parse(values[name]) for name in chosen if name in values}
        return cls(**chosen | given)


class Settings(Section):
    """The base of a plug-in's own settings. Each is an annotated attribute whose value comes from `setting`."""


def own_values(references: Iterable[str], values: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
    """What `values` give of the settings of those references that are loaded, in a form that a worker can be sent."""
    sections = [getattr(loaded(reference), "Settings", None) for reference in references if is_loaded(reference)]
    declared = [each.declared() for each in sections if isinstance(each, type) and issubclass(each, Section)]
    return tuple((name, own[name].parse(values[name])) for own in declared for name in own if name in values)


def suggest_setting(name: str, known: Collection[str]) -> str:
    """The same as `suggest`, but what a name means elsewhere counts before its spelling. Flags keep their dashes."""
    bare = name.lstrip("-")
    meant = name.removesuffix(bare) + _SYNONYMS.get(bare, bare)
    return f"; did you mean {meant}?" if meant in known else suggest(name, known)


def refuse_unknown(names: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            raise InputError(f"unknown setting {name}{suggest_setting(name, known)}")


def refuse_ignored(names: Iterable[str], sections: Iterable[type[Section]], tags: Set[str]) -> None:
    """Raises for a setting that a run with these tags would not read, saying where it does apply."""
    sections = list(sections)
    read = {name for section in sections for name in section.applicable(tags)}
    for name in names:
        if name not in read:
            owners = [section for section in sections if name in section.declared()]
            if not owners:
                raise InputError(f"{name} would be ignored: it belongs to a plug-in that this run does not use")
            own = owners[0].declared()[name].only
            is_setting_at_fault = own and (len(owners) > 1 or holds(owners[0].only, tags))
            needed = own if is_setting_at_fault else "|".join(each.only for each in owners)
            raise InputError(
                f"{name} would be ignored: it applies to runs with {in_words(needed)}, "
                f"and this one {contrast(needed, tags)}"
            )
