"""Settings as command-line flags."""

import argparse
import contextlib
import inspect
import itertools
import re
import typing
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from tfrl.config.catalog import SETTINGS, SPELLINGS, SettingsSource
from tfrl.config.consent import Consent
from tfrl.config.fields import Section, Setting
from tfrl.config.files import presets, read_layers
from tfrl.config.values import convert
from tfrl.core.errors import InputError, suggest

_ON_OR_OFF: dict[str, Any] = {"nargs": "?", "const": "1", "metavar": "0|1"}


class HelpRequested(Exception):
    """Carries the text of `--help`, so that only one rank prints it."""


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
        self.register("action", "store_true", _Switch)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def print_help(self, file: Any = None) -> NoReturn:
        raise HelpRequested(self.format_help())

    def add_settings(self, sections: Iterable[type[Section]]) -> None:
        self.add_argument(
            "--config",
            action="extend",
            nargs="+",
            default=argparse.SUPPRESS,
            metavar="NAME",
            help=f"a YAML or JSON file, or a preset; later ones and flags override it. Presets: {', '.join(presets())}",
        )
        self.add_argument(
            "--allow",
            action="extend",
            nargs="+",
            default=argparse.SUPPRESS,
            metavar="NAME",
            help="a module or file that came with a run, and that you trust it to import",
        )
        for title, settings in titled_settings(sections).items():
            group = self.add_argument_group(title)
            for declared in settings:
                spellings = dict.fromkeys([SPELLINGS.get(declared.name, declared.name), declared.name])
                group.add_argument(
                    *(f"--{spelling}" for spelling in spellings),
                    dest=declared.name,
                    default=argparse.SUPPRESS,
                    help=f"{declared.help} {describe_default(declared)}".replace("%", "%%"),
                    **_argument_form(declared),
                )

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        namespace, unknown = self.parse_known_args(self._with_bare_switches(_normalise(arguments)))
        if unknown and unknown[0].startswith("--"):
            flag = unknown[0].partition("=")[0]
            raise InputError(f"unknown setting {flag}{suggest(flag, self._option_string_actions) or self.unknown_hint}")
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
    return {base.title: [SETTINGS[name] for name in inspect.get_annotations(base)] for base in bases}


def whole_number(minimum: int) -> Callable[[str], int]:
    """An argparse `type` for a count that is not a setting."""

    def parse(text: str) -> int:
        with contextlib.suppress(ValueError):
            if (count := convert(text, int)) >= minimum:
                return int(count)
        raise argparse.ArgumentTypeError(f"must be a whole number of at least {minimum}, not {text!r}")

    return parse


def layers_from(namespace: argparse.Namespace) -> list[SettingsSource]:
    """The layers that parsed flags ask for: each `--config`, then the flags themselves."""
    given = {name: value for name, value in vars(namespace).items() if name in ("config", "allow") or name in SETTINGS}
    consent = Consent.take_from(given)
    return read_layers(given, consent)


def describe_default(declared: Setting) -> str:
    """Such as "[0.99; dmc pixels: 0.95]"; empty where the help line has to explain it."""
    if declared.follows and declared.default is None:
        return f"[as {declared.follows[0]}, or else {declared.follows[1]}]"
    special = [f"{condition.replace('|', ' or ')}: {_show(value)}" for condition, value in declared.when.items()]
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
