"""The manual's page of every setting: python -m tfrl.config.reference > docs/settings-reference.md"""

from tfrl.config.catalog import SECTIONS, SPELLINGS
from tfrl.config.fields import Setting
from tfrl.config.reading.flags import describe_default, describe_meaning, titled_settings
from tfrl.config.wording import in_words

_INTRODUCTION = """# Every setting

`python -m tfrl.config.reference` writes this page from the code. [Settings](settings.md) says how to give them.

*Applies to runs with* says which runs read a setting. Where several defaults are listed, the first is the usual one,
and of the others the last that fits counts. A [plug-in](plugins.md) adds its own settings.
"""


def reference_page() -> str:
    parts = [_INTRODUCTION]
    for title, settings in titled_settings(SECTIONS).items():
        rows = "".join(f"| {' | '.join(_cells(declared))} |\n" for declared in settings if declared.is_listed)
        parts.append(f"## {title}\n\n| Setting | Meaning | Default | Applies to runs with |\n|---|---|---|---|\n{rows}")
    return "\n".join(parts)


def _cells(declared: Setting) -> list[str]:
    choices = f": {', '.join(f'`{choice}`' for choice in declared.choices)}" if declared.choices else ""
    of_sections = [each.only for each in SECTIONS if declared.name in each.declared()]
    condition = declared.only or ("|".join(of_sections) if all(of_sections) else "")
    meaning = describe_meaning(declared, choices).replace("|", "\\|").replace("<", "\\<")
    name = SPELLINGS.get(declared.name, declared.name)
    return [f"`{name}`", meaning, describe_default(declared)[1:-1], in_words(condition) if condition else "anything"]


if __name__ == "__main__":
    print(reference_page(), end="")
