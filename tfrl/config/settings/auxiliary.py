"""Settings of the built-in auxiliary losses."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.core.errors import InputError, suggest

AUGMENTATIONS = ("color", "backdrop", "overlay")


@dataclass(frozen=True)
class AugmentationSettings(Section):
    title = "Augmentation"
    only = "consistency images|own_loss images"

    augmentations: tuple[str, ...] = setting(
        ("color", "overlay"), f"how the consistency loss augments an image: {', '.join(AUGMENTATIONS)}"
    )

    def __post_init__(self) -> None:
        for name in self.augmentations:
            if name not in AUGMENTATIONS:
                hint = suggest(name, AUGMENTATIONS)
                raise InputError(f"augmentations takes {', '.join(AUGMENTATIONS)}, not {name!r}{hint}")


@dataclass(frozen=True)
class TeacherSettings(Section):
    title = "Teacher"
    only = "teacher"

    teacher_steps: int = setting(1_000_000, "steps for which the teacher first learns from states", minimum=1)
