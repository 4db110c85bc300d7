"""Settings as command-line flags."""

import argparse
import contextlib
import functools
import inspect
import itertools
import re
import typing
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from tfrl.config.catalog import SETTINGS, SPELLINGS, SettingsSource
from tfrl.config.consent import Consent
from tfrl.config.defaults import MAIN_JOB_KIND
from tfrl.config.fields import Section, Setting, suggest_setting
from tfrl.config.plugins import KINDS, short_form
from tfrl.config.reading.documents import load_document
from tfrl.config.reading.files import Documents, read_layers, read_own_settings
from tfrl.config.settings.run import RunSettings
from tfrl.config.values import convert
from tfrl.config.wording import in_words
from tfrl.core.errors import InputError

COMMON = (
    *("env", "algo", "num_timesteps", "seed", "logdir", "obs", "img_source", "resource_files", "eval_resource_files"),
    *("curiosity", "int_coeff", "ext_coeff", "aux_losses", "torso", "hidden_sizes", "num_envs", "lr", "gamma"),
    *("eval_freq", "verbose"),
)
"""What most people need. `--help` shows these, and `--help all` the rest too."""

_COMMON_TITLE = "Common settings"
_ON_OR_OFF: dict[str, Any] = {"nargs": "?", "const": "1", "metavar": "0|1"}


class HelpRequested(Exception):
    """Carries the text of `--help`, so that only one rank prints it."""


class _Plugins(NamedTuple):
    """What the first reading of the flags has found."""

    names: list[str]  # of the plug-ins' settings
    documents: Documents


class _Switch(argparse.Action):
    """Stands in for "store_true", so that a command's own switches take a value as boolean settings do."""

    def __init__(self, option_strings: Sequence[str], dest: str, default: Any = False, help: str | None = None) -> None:
        super().__init__(option_strings, dest, default=default, help=help, **_ON_OR_OFF)

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, Setting(f"--{self.dest}", bool, False, "").parse(values))


class Parser(argparse.ArgumentParser):
    """Raises `InputError` instead of exiting, and reads `-` as `_` inside the names of flags."""

    unknown_hint = ""  # added to the error for an unknown flag that resembles no known one

    def __init__(self, prog: str, description: str, usage: str | None = None) -> None:
        super().__init__(prog=prog, description=description, usage=usage, allow_abbrev=False)
        self._rare_groups: list[Any] = []
        self._shows_all = False
        self.register("action", "store_true", _Switch)
        self.base_layers: Callable[[argparse.Namespace], Sequence[SettingsSource]] = lambda _: ()  # a saved agent's

    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def print_help(self, file: Any = None) -> NoReturn:
        if self._rare_groups and not self._shows_all:
            self._action_groups = [group for group in self._action_groups if group not in self._rare_groups]
            self.epilog = "`--help all` lists every setting, and docs/settings-reference.md every default."
        raise HelpRequested(self.format_help())

    def add_settings(self, sections: Iterable[type[Section]]) -> None:
        self.add_argument(
            "--config",
            action="extend",
            nargs="+",
            default=argparse.SUPPRESS,
            metavar="NAME",
            help="a YAML or JSON file, or one of `tfrl presets`; later ones and flags override it",
        )
        self.add_consent()
        titled = titled_settings(sections)
        if has_common := RunSettings.title in titled:
            self._add_group(_COMMON_TITLE, [SETTINGS[name] for name in COMMON])
        for title, settings in titled.items():
            self._add_group(title, settings)
            self._rare_groups += self._action_groups[-1:] if has_common else []

    def add_consent(self) -> None:
        if "--allow" not in self._option_string_actions:
            self.add_argument(
                "--allow",
                action="extend",
                nargs="+",
                default=argparse.SUPPRESS,
                metavar="NAME",
                help="a module or file that a saved run names, and that you trust it to import",
            )

    def _add_group(self, title: str, settings: Iterable[Setting]) -> list[str]:
        """Returns the names of the settings that were not flags yet."""
        group = self.add_argument_group(title.replace("%", "%%"))
        new = [declared for declared in settings if f"--{declared.name}" not in self._option_string_actions]
        for declared in new:
            spellings = dict.fromkeys([SPELLINGS.get(declared.name, declared.name), declared.name])
            group.add_argument(
                *(f"--{spelling}" for spelling in spellings),
                dest=declared.name,
                default=argparse.SUPPRESS,
                help=_help(declared, is_brief=title == _COMMON_TITLE) if declared.is_listed else argparse.SUPPRESS,
                **_argument_form(declared),
            )
        return [declared.name for declared in new]

    def _add_plugins(self, words: list[str]) -> _Plugins | None:
        """Reads the known flags first, to find the plug-ins whose settings the others may be."""
        rest = [word for word in words if word not in ("-h", "--help")]
        wants_help = rest != words
        rest = [word for word in rest if word != "all"] if self._shows_all else rest
        try:
            namespace, unknown = self.parse_known_args(self._with_bare_switches(rest))
        except InputError:
            return None  # the second reading says what is wrong, or gives the help
        if not unknown and not wants_help:
            return None
        given, found = _given(namespace), _Plugins([], functools.cache(load_document))
        try:
            base = self.base_layers(namespace)
        except InputError:
            return None
        for reference, own in read_own_settings(given, Consent.take_from(given), base, found.documents).items():
            found.names.extend(self._add_group(f"Settings of {short_form(reference)}", own.values()))
            self._action_groups.insert(2, self._action_groups.pop())  # after argparse's own, before tfrl's
        return found

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        words = _normalise(arguments)
        self._shows_all = any(pair in (("--help", "all"), ("-h", "all")) for pair in itertools.pairwise(words))
        plugins = self._add_plugins(words) if "--allow" in self._option_string_actions else None
        namespace, unknown = self.parse_known_args(self._with_bare_switches(words))
        if plugins:
            namespace.plugins = plugins
        if unknown and unknown[0].startswith("--"):
            flag = unknown[0].partition("=")[0]
            hint = suggest_setting(flag, self._option_string_actions) or self.unknown_hint
            raise InputError(f"unknown setting {flag}{hint}")
        if unknown:
            raise InputError(f"unexpected argument {unknown[0]!r}; settings are given as --name value")
        return namespace

    def _with_bare_switches(self, words: list[str]) -> list[str]:
        """Keeps a switch from taking the path that follows it, as in `--best runs/a`, for its value."""
        if all(action.option_strings for action in self._actions):
            return words
        for place, (word, following) in enumerate(itertools.pairwise(words)):
            action = self._option_string_actions.get(word)
            if action and action.metavar == _ON_OR_OFF["metavar"] and not _is_value_of(action, following):
                words[place] += "=1"
        return words


def _is_value_of(switch: argparse.Action, word: str) -> bool:
    try:
        convert(word, bool | None)
    except ValueError:
        return False
    return not (isinstance(switch, _Switch) and Path(word).exists())  # a run may be called 1


def titled_settings(sections: Iterable[type[Section]]) -> dict[str, list[Setting]]:
    """Each setting once, under the title of the section or base that declares it."""
    bases: Iterable[Any] = (base for section in sections for base in reversed(section.__mro__) if "title" in vars(base))
    names = {base.title: [name for name in inspect.get_annotations(base) if name in base.declared()] for base in bases}
    return {title: [SETTINGS[name] for name in its] for title, its in names.items()}


def whole_number(minimum: int) -> Callable[[str], int]:
    """An argparse `type` for a count that is not a setting."""

    def parse(text: str) -> int:
        with contextlib.suppress(ValueError):
            if (count := convert(text, int)) >= minimum:
                return int(count)
        raise argparse.ArgumentTypeError(f"must be a whole number of at least {minimum}, not {text!r}")

    return parse


def layers_from(namespace: argparse.Namespace, base: Sequence[SettingsSource] = ()) -> list[SettingsSource]:
    """The layers that parsed flags ask for: each `--config`, then the flags themselves."""
    given, documents = _given(namespace), namespace.plugins.documents if "plugins" in namespace else None
    consent = Consent.take_from(given)
    return read_layers(given, consent, base=base, documents=documents)


def _given(namespace: argparse.Namespace) -> dict[str, Any]:
    names = {"config", "allow", *SETTINGS, *(namespace.plugins.names if "plugins" in namespace else ())}
    return {name: value for name, value in vars(namespace).items() if name in names}


def _help(declared: Setting, is_brief: bool) -> str:
    """A brief one gives only the main job's default."""
    value = declared.default_for({*MAIN_JOB_KIND.split(), "images", "rollout"})
    default = ("" if value in (None, "", ()) else f"[{_show(value)}]") if is_brief else describe_default(declared)
    return f"{describe_meaning(declared)} {default}".replace("%", "%%")


def describe_meaning(declared: Setting, choices: str = "") -> str:
    takes_code = declared.name in KINDS and "file.py" not in declared.help
    return declared.help + choices + "; or your own, as file.py:Object" * takes_code


def describe_default(declared: Setting) -> str:
    """Such as "[0.99; 0.95 with control-suite pixels]"; empty where the help line has to explain it."""
    if declared.follows and declared.default is None:
        return f"[as {declared.follows[0]}, or else {declared.follows[1]}]"
    others = itertools.dropwhile(lambda each: each[1] == declared.default, declared.other_defaults)
    special = [f"{_show(value)} with {in_words(kind)}" for kind, value in others]
    if not special and declared.default in (None, "", ()):
        return ""
    return f"[{'; '.join([_show(declared.default), *special])}]"


def _show(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return "none" if value is None else str(int(value) if isinstance(value, bool) else value)


def _argument_form(declared: Setting) -> dict[str, Any]:
    if declared.type in (bool, bool | None):
        return _ON_OR_OFF
    if any(typing.get_origin(kind) is tuple for kind in (declared.type, *typing.get_args(declared.type))):
        return {"nargs": "+", "metavar": "X"}
    return {"metavar": "|".join(declared.choices) or "X"}


def _normalise(arguments: Sequence[str]) -> list[str]:
    normalised: list[str] = []
    for argument in arguments:
        if re.match(r"--\w", argument):
            name, equals, value = argument[2:].partition("=")
            normalised.append(f"--{name.replace('-', '_')}{equals}{value}")
        elif re.match(r"-\.?\d", argument) and normalised and re.fullmatch(r"--\w+", normalised[-1]):
            normalised[-1] += f"={argument}"  # argparse would take -1e-3 for a flag
        else:
            normalised.append(argument)
    return normalised
