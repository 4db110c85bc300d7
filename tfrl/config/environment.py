"""Settings of the environment: which task, what the agent sees, and what distracts it."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting


@dataclass(frozen=True)
class EnvSettings(Section):
    title = "Environment"

    env: str = setting("dmc/cartpole-swingup", "dmc/<domain>-<task>, or any Gymnasium id")
    obs: str = setting("state", "what the agent observes", choices=("pixels", "state"), when={"pixels": "pixels"})
    frame_skip: int = setting(1, "control steps per agent step", minimum=1, when={"dmc pixels": 8, "atari": 4})
    image_size: int = setting(84, "height and width of a frame", only="pixels", minimum=8, maximum=1024)
    frame_stack: int = setting(4, "frames in an observation", only="pixels", minimum=1, when={"dmc": 3})
    img_source: str = setting(
        "video",
        "what replaces the sky and floor",
        only="dmc pixels",
        choices=("none", "color", "noise", "images", "video"),
    )
    resource_files: tuple[str, ...] = setting(
        (), "background clips or pictures (default: generated)", only="dmc pixels"
    )
