"""The bonus, auxiliary losses and torso that a configuration names: built-in ones, or loaded plug-ins."""

import functools
from collections.abc import Mapping
from typing import TypeVar

from tfrl.config.plugins import is_reference, loaded
from tfrl.config.resolve import Config
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.errors import InputError, suggest
from tfrl.nets.custom import CustomTorso
from tfrl.nets.parts import Part

AnyPart = TypeVar("AnyPart", bound=Part)

# The names that checkpoints and logs already use.
_OTHER_PARTS = ("reader", "foreground", "policy", "mixer", "task", "gail", "eval", "episode", "time")


def find_part(config: Config, name: str, built_in: Mapping[str, type[AnyPart]], base: type) -> type[AnyPart]:
    kind = "curiosity" if base.__name__ == "Bonus" else "aux_losses"
    if name in built_in:
        return built_in[name]
    if not is_reference(name):
        raise InputError(f"{kind} has no {name!r}{suggest(name, built_in) or '; your own is named as file.py:Class'}")
    part = loaded(name)
    if not (isinstance(part, type) and issubclass(part, base) and issubclass(part, Part)):
        raise InputError(f"{kind} {name} is not a subclass of tfrl.{base.__name__}")
    if part.name in (*_OTHER_PARTS, config.algorithm.name):
        raise InputError(f"{name} is called {part.name}, as another part of the run is; give the class another `name`")
    return part  # type: ignore[return-value]


def named_torso(config: Config) -> CustomTorso | None:
    """A factory that has `Settings` is called with their values."""
    name = config[PolicySettings].torso
    if not is_reference(name):
        return None
    factory = loaded(name)
    section = getattr(factory, "Settings", None)
    return CustomTorso(functools.partial(factory, config[section]) if section else factory)
