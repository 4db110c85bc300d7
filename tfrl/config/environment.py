"""Settings of the environment: which task, what the agent sees, and what distracts it."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.core.errors import InputError

CUSTOM = "custom"
"""The tag, and the default `env`, of a run whose environment is an object or a factory instead of an id."""

_SCENE = "dmc pixels"
_SCREEN = "atari pixels|gym pixels"


@dataclass(frozen=True)
class EnvSettings(Section):
    title = "Environment"

    env: str = setting(
        "dmc/cartpole-swingup",
        "dmc/<domain>-<task>, or any Gymnasium id",
        when={CUSTOM: CUSTOM, "atari": "BreakoutNoFrameskip-v4"},
    )
    env_kind: str | None = setting(None, "atari or dmc; the id tells, so this only checks it")
    env_workers: int = setting(0, "processes per rank that step its environments (0: the rank itself)", minimum=0)
    obs: str = setting("state", "what the agent observes", choices=("pixels", "state"), when={"pixels": "pixels"})
    obs_indices: tuple[int, ...] = setting(
        (), "the entries of a state vector that the agent sees (default: all)", only="gym state", minimum=0
    )
    image_layout: str = setting(
        "auto",
        "where the env's images have their channels; auto goes by their shape",
        only="gym",
        choices=("auto", "channels_first", "channels_last"),
    )
    frame_skip: int = setting(
        1, "control steps per agent step", minimum=1, when={CUSTOM: 1, _SCENE: 8, "atari|pixels": 4}
    )
    max_episode_steps: int | None = setting(
        None, "agent steps after which an episode is cut (default: the task's limit)", minimum=1, when={"atari": 4500}
    )

    image_size: int | None = setting(
        84, "height and width of a frame", only="pixels", minimum=8, maximum=1024, when={CUSTOM: None}
    )
    frame_stack: int = setting(
        4, "frames in an observation", only="pixels", minimum=1, maximum=64, when={CUSTOM: 1, "dmc": 3}
    )
    grayscale: bool = setting(
        False, "grey frames instead of colour", only="pixels", when={CUSTOM: False, _SCREEN: True}
    )
    camera_id: int = setting(0, "which of the model's cameras", only=_SCENE, minimum=0)
    renderer: str = setting(
        "auto", "the ray caster (fast), OpenGL (gl), or fast where it can", only=_SCENE, choices=("auto", "fast", "gl")
    )

    img_source: str = setting(
        "video", "what replaces the sky and floor", only=_SCENE, choices=("none", "color", "noise", "images", "video")
    )
    resource_files: tuple[str, ...] = setting((), "background clips or pictures (default: generated)", only=_SCENE)
    eval_resource_files: tuple[str, ...] = setting((), "backgrounds held out for evaluation", only=_SCENE)
    total_frames: int = setting(1000, "background frames kept, over all clips", only=_SCENE, minimum=1)
    keep_floor: bool | None = setting(
        None, "draw the floor over the background (default: where it shows the agent's speed)", only=_SCENE
    )
    color_video: bool | None = setting(
        None, "clips and pictures in colour (default: grey, unless there is a distraction)", only=_SCENE
    )
    distraction: str = setting(
        "none", "how far the camera and colours vary", only=_SCENE, choices=("none", "easy", "medium", "hard")
    )
    distraction_dynamic: bool = setting(False, "camera and colours also drift within an episode", only=_SCENE)
    distractor_version: int = setting(
        2, "1 keeps the distractors of runs that lack this setting", only=_SCENE, minimum=1, maximum=2
    )
    privileged: tuple[str, ...] = setting(
        (), "what auxiliary losses may also see in training: states, masks", only="dmc pixels auxiliary rollout"
    )

    noop_max: int = setting(30, "most idle frames at the start of an episode", only="atari", minimum=0)
    stickyAtari: bool = setting(
        False, "each frame repeats the last action with probability 0.25", only="atari|gym pixels"
    )
    pixelNoise: bool = setting(False, "noise in the black parts of the screen", only=_SCREEN)
    randomBoxNoise: bool = setting(False, "noise in random boxes of the screen", only=_SCREEN)

    def __post_init__(self) -> None:
        if not self.uses_pool:
            for name in ("resource_files", "eval_resource_files", "color_video"):
                if getattr(self, name):
                    raise InputError(f"{name} needs img_source video or images, not {self.img_source}")
        if self.img_source == "none" and self.keep_floor is False:
            raise InputError("keep_floor cannot be off with img_source none, which shows the stock floor and sky")
        if unknown := set(self.privileged) - {"states", "masks"}:
            raise InputError(f"privileged takes states and masks, not {min(unknown)!r}")
        if self.distraction_dynamic and self.distraction == "none":
            raise InputError("distraction_dynamic needs distraction easy, medium or hard")

    @property
    def uses_pool(self) -> bool:
        """Whether backgrounds come from clips or pictures."""
        return self.img_source in ("images", "video")

    @property
    def pool_in_color(self) -> bool:
        return self.distraction != "none" if self.color_video is None else self.color_video
