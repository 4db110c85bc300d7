"""The settings that plug-ins declare. Nothing here imports: only references that are already loaded have any."""

import keyword
from collections.abc import Mapping
from typing import Any

from tfrl.config.catalog import SETTINGS, SPELLINGS, plugins_in
from tfrl.config.dialects.aliases import ALIASES, NESTED
from tfrl.config.fields import Section, Setting
from tfrl.config.plugins import short_form
from tfrl.config.values import is_convertible
from tfrl.core.errors import InputError

_KEYWORDS = {"config", "allow", "help", "policy", "normalize", "tensorboard_log", "eval_env", "best"}
_TAKEN = {*SETTINGS, *SPELLINGS.values(), *ALIASES, *NESTED, *_KEYWORDS}


def own_settings(values: Mapping[str, Any]) -> dict[str, dict[str, Setting]]:
    """Each plug-in's new settings, by its reference. Inheriting a setting shares it, and is no clash."""
    found: dict[str, dict[str, Setting]] = {}
    owners: dict[str, tuple[str, Any]] = {}
    for _, reference, section in plugins_in(values):
        own = found.setdefault(reference, {})
        for name, declared in _declared(reference, section).items():
            if declared == SETTINGS.get(name):
                continue
            if name in _TAKEN or keyword.iskeyword(name):
                raise InputError(
                    f"{reference} declares the setting {name}, but that name is taken by tfrl; rename it to own_{name}"
                )
            field = section.__dataclass_fields__[name]
            owner, its_field = owners.setdefault(name, (reference, field))
            if its_field is not field:
                raise InputError(f"{reference} declares the setting {name}, but that name is taken by {owner}")
            if owner == reference:
                own[name] = _checked(reference, declared)
    return found


def flattened(settings: Mapping[str, Mapping[str, Setting]]) -> dict[str, Setting]:
    return {name: declared for own in settings.values() for name, declared in own.items()}


def _declared(reference: str, section: type[Section]) -> dict[str, Setting]:
    try:
        return section.declared()
    except (TypeError, ValueError, NameError) as error:
        example = 'size: float = tfrl.setting(0.5, "what it means", above=0)'
        raise InputError(f"the Settings of {reference} cannot be read ({error}); write {example}") from None


def _checked(reference: str, declared: Setting) -> Setting:
    if not is_convertible(declared.type):
        raise InputError(
            f"the setting {declared.name} of {reference} must be a bool, int, float or str, "
            f"a tuple[X, ...] of one of those, or X | None, not {declared.type}"
        )
    try:
        declared.parse(declared.default)
    except (InputError, TypeError) as error:
        raise InputError(f"{short_form(reference)} has an impossible default: {error}") from None
    return declared
