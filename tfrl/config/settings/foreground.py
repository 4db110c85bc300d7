"""Settings of the learned foreground."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfrl.config.fields import Section, setting


@dataclass(frozen=True)
class ForegroundSettings(Section):
    title = "Foreground"
    only = "images"

    foreground: str = setting(
        "none",
        "learn which pixels belong to the task, and hide the rest; auto steps aside where that cannot help",
        choices=("auto", "learned", "none"),
    )
    foreground_steps: int = setting(
        2400, "gradient steps that first fit it; each refit takes a quarter as many", only="foreground", minimum=1
    )


def scene_of(values: Mapping[str, Any]) -> list[Any]:
    """The values of the settings that decide what a foreground has to find."""
    names = ("env", "camera_id", "keep_floor", "recolor", "distraction", "camera_distraction", "color_distraction")
    return [values.get(name) for name in names]
