"""`tfrl presets`: list the presets, or print one."""

from collections.abc import Sequence

from tfrl.config.catalog import SECTIONS
from tfrl.config.defaults import presets
from tfrl.config.reading.files import dump
from tfrl.config.reading.flags import Parser, layers_from

DESCRIPTION = "List the presets. With a name, and any settings, print every setting that such a run would have."


def main(arguments: Sequence[str]) -> int:
    parser = Parser("tfrl presets", DESCRIPTION, usage="tfrl presets [NAME [--setting X ...]]")
    parser.add_settings(SECTIONS)
    if not arguments:
        for name, path in presets().items():
            print(f"{name:<22}{path.read_text('utf-8').splitlines()[0].removeprefix('# ')}")
        return 0
    from tfrl.studies.memory import planned_job  # loads the environments, whose spaces decide what applies

    flags = parser.read(arguments if arguments[0].startswith("-") else ["--config", *arguments])
    print(dump(planned_job(layers_from(flags), ranks=1).config.values()), end="")
    return 0
