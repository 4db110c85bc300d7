"""Settings as command-line flags."""

import argparse
import inspect
import re
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from tfrl.config.catalog import SETTINGS, SPELLINGS, SettingsSource
from tfrl.config.consent import Consent
from tfrl.config.fields import Section, Setting
from tfrl.config.files import presets, read_layers
from tfrl.core.errors import InputError, suggest


class HelpRequested(Exception):
    """Carries the text of `--help`, so that only one rank prints it."""


class Parser(argparse.ArgumentParser):
    """Raises `InputError` instead of exiting, and reads `-` as `_` inside the names of flags."""

    unknown_hint = ""  # added to the error for an unknown flag that resembles no known one

    def __init__(self, prog: str, description: str, usage: str | None = None) -> None:
        super().__init__(prog=prog, description=description, usage=usage, allow_abbrev=False)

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
        namespace, unknown = self.parse_known_args(_normalise(arguments))
        if unknown and unknown[0].startswith("--"):
            flag = unknown[0].partition("=")[0]
            raise InputError(f"unknown setting {flag}{suggest(flag, self._option_string_actions) or self.unknown_hint}")
        if unknown:
            raise InputError(f"unexpected argument {unknown[0]!r}; settings are given as --name value")
        return namespace


def titled_settings(sections: Iterable[type[Section]]) -> dict[str, list[Setting]]:
    """Each setting once, under the title of the section or base that declares it."""
    bases: Iterable[Any] = (base for section in sections for base in reversed(section.__mro__) if "title" in vars(base))
    return {base.title: [SETTINGS[name] for name in inspect.get_annotations(base)] for base in bases}


def whole_number(minimum: int) -> Callable[[str], int]:
    """An argparse `type` for a count that is not a setting."""

    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be a whole number of at least {minimum}, not {text!r}")
        return int(text)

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
    if declared.type is bool:
        return {"nargs": "?", "const": "1", "metavar": "0|1"}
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
