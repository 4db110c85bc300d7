"""Settings of the environment: which task, what the agent sees, and what distracts it."""

import json
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any, Self

from tfrl.config.fields import Section, own_values, setting
from tfrl.config.keywords import Keywords
from tfrl.core.errors import InputError, suggest

CUSTOM = "custom"
"""The tag, and the default `env`, of a run whose environment is an object or a factory instead of an id."""

SCENES = (
    *("clean", "color_easy", "color_hard", "video_easy", "video_hard"),
    *("distracting_easy", "distracting_medium", "distracting_hard"),
)
"""The published test scenes, which `envs/scenes.py` defines."""

RANDOMIZED = ("lights", "textures", "dynamics")
ROBOT_SCENES = (*(f"random_{kind}" for kind in RANDOMIZED), "delayed")
"""Test scenes that each make one change to the run's own."""

ALL_SCENES = (*SCENES, *ROBOT_SCENES)

_LEVELS = ("none", "easy", "medium", "hard")
_SCENE = "dmc pixels|mujoco"  # the second is a Gymnasium task that tfrl draws
_SCREEN = "atari pixels|gym pixels"


@dataclass(frozen=True)
class EnvSettings(Section):
    title = "Environment"

    env: str = setting(
        "dmc/cartpole-swingup",
        "dmc/<domain>-<task>, metaworld/<task>, any Gymnasium id, or your own MjcfTask as file.py:Task",
    )
    env_kind: str | None = setting(None, "atari or dmc; the id tells, so this only checks it")
    env_kwargs: Keywords = setting(  # noqa: RUF009
        "", "keywords for a Gymnasium id's constructor, such as {g: 3.7}", only="gym|atari"
    )
    env_workers: int = setting(0, "processes per rank that step its environments (0: the rank itself)", minimum=0)
    obs: str = setting("state", "what the agent observes", choices=("pixels", "state"))
    obs_indices: tuple[int, ...] = setting(
        (), "the entries of a state vector that the agent sees (default: all)", only="gym state", minimum=0
    )
    log_info: tuple[str, ...] = setting(
        (), "keys of the env's info, whose last value and mean in an episode are logged", only="gym|atari"
    )
    image_layout: str = setting(
        "auto",
        "where the env's images have their channels; auto goes by their shape",
        only="gym",
        choices=("auto", "channels_first", "channels_last"),
    )
    frame_skip: int = setting(1, "control steps per agent step", minimum=1)
    max_episode_steps: int | None = setting(
        None, "agent steps after which an episode is cut (default: the task's limit)", minimum=1
    )

    action_delay: int = setting(
        0, "agent steps by which actions take effect late", only="dmc|gym", minimum=0, maximum=100
    )
    randomize: tuple[str, ...] = setting(
        (), f"what each episode redraws of the model: {', '.join(RANDOMIZED)}", only="dmc|mujoco"
    )

    image_size: int | None = setting(84, "height and width of a frame", only="pixels", minimum=8, maximum=1024)
    image_width: int | None = setting(None, "its width, if that differs", only="pixels", minimum=8, maximum=1024)
    frame_stack: int = setting(4, "frames in an observation", only="pixels", minimum=1, maximum=64)
    grayscale: bool = setting(False, "grey frames instead of colour", only="pixels")
    camera_id: int = setting(0, "which of the model's cameras", only=_SCENE, minimum=0)
    cameras: tuple[str, ...] = setting((), "cameras by name, instead; each is a key of the observation", only=_SCENE)
    proprio: bool = setting(False, "also observe the positions and speeds of actuated joints", only=_SCENE)
    depth: bool = setting(False, "also observe each camera's depths", only=_SCENE)
    max_depth: float | None = setting(
        None, "metres that a depth of 255 stands for (default: 3 times the model's extent)", only=_SCENE, above=0
    )
    simplify_meshes: bool = setting(True, "the ray caster leaves out detail that is finer than a pixel", only=_SCENE)
    renderer: str = setting(
        "auto", "the ray caster (fast), OpenGL (gl), or fast where it can", only=_SCENE, choices=("auto", "fast", "gl")
    )

    img_source: str = setting(
        "video", "what replaces the sky and floor", only=_SCENE, choices=("none", "color", "noise", "images", "video")
    )
    resource_files: tuple[str, ...] = setting(
        (), "background clips or pictures (default: generated)", only=_SCENE, holds_paths=True
    )
    eval_resource_files: tuple[str, ...] = setting(
        (), "backgrounds held out for evaluation", only=_SCENE, holds_paths=True
    )
    total_frames: int = setting(1000, "background frames kept, over all clips", only=_SCENE, minimum=1)
    num_clips: int | None = setting(
        None, "the most clips that video uses (default: all, or as distraction says)", only=_SCENE, minimum=1
    )
    keep_floor: bool | None = setting(
        None, "draw the floor over the background (default: where it shows the agent's speed)", only=_SCENE
    )
    color_video: bool | None = setting(None, "clips and pictures in colour (default: yes)", only=_SCENE)
    distraction: str = setting("none", "how far the camera and colours vary", only=_SCENE, choices=_LEVELS)
    camera_distraction: str = setting(
        "auto", "how far the camera varies; auto follows distraction", only=_SCENE, choices=("auto", *_LEVELS)
    )
    color_distraction: str = setting(
        "auto", "how far the colours vary; auto follows distraction", only=_SCENE, choices=("auto", *_LEVELS)
    )
    distraction_dynamic: bool = setting(False, "camera and colours also drift within an episode", only=_SCENE)
    recolor: str = setting(
        "none",
        "each episode redraws the body's, floor's and sky's colours",
        only=_SCENE,
        choices=("none", "easy", "hard"),
    )
    sensor_noise: float = setting(
        0.0, "sd of Gaussian noise on each pixel, of 255", only=_SCENE, minimum=0, maximum=255
    )
    eval_scenes: tuple[str, ...] = setting(
        (), f"scenes that evaluation also logs: {', '.join(ALL_SCENES)}", only=_SCENE
    )
    distractor_version: int = setting(
        3,
        "1 and 2 keep the distractors and pictures of runs that have them",
        only="dmc pixels|gym pixels",
        minimum=1,
        is_listed=False,
        maximum=3,
    )
    privileged: tuple[str, ...] = setting(
        (),
        "what auxiliary losses may also see in training: states, masks",
        only="dmc pixels teacher rollout|dmc pixels own_loss rollout",
    )

    noop_max: int = setting(30, "most idle frames at the start of an episode", only="atari", minimum=0)
    stickyAtari: bool = setting(
        False, "each frame repeats the last action with probability 0.25", only="atari|gym pixels"
    )
    pixelNoise: bool = setting(False, "noise in the black parts of the screen", only=_SCREEN)
    randomBoxNoise: bool = setting(False, "noise in random boxes of the screen", only=_SCREEN)

    plugin_values: tuple[tuple[str, Any], ...] = field(default=(), kw_only=True)  # of the user's task and background

    @classmethod
    def build(cls, values: Mapping[str, Any], tags: Set[str]) -> Self:
        built = super().build(values, tags)
        return replace(built, plugin_values=own_values([built.env, built.img_source], values))

    def of_plugin(self, plugin: Any) -> Any:
        """The values of a task's or a background's own `Settings`, if it has any."""
        section = getattr(plugin, "Settings", None)
        return section and section.build(dict(self.plugin_values), set())

    def __post_init__(self) -> None:
        for scene in self.eval_scenes:
            if scene not in ALL_SCENES:
                raise InputError(
                    f"eval_scenes takes {', '.join(ALL_SCENES)}, not {scene!r}{suggest(scene, ALL_SCENES)}"
                )
        self._check_robot()
        if not self.uses_pool:
            has_video_scene = any(scene.startswith(("video", "distracting")) for scene in self.eval_scenes)
            for name in ("resource_files", "eval_resource_files", "color_video"):
                if getattr(self, name) and not (name == "eval_resource_files" and has_video_scene):
                    raise InputError(f"{name} needs img_source video or images, not {self.img_source}")
        if self.img_source == "none" and self.keep_floor is False:
            raise InputError("keep_floor cannot be off with img_source none, which shows the stock floor and sky")
        if unknown := set(self.privileged) - {"states", "masks"}:
            raise InputError(f"privileged takes states and masks, not {min(unknown)!r}")
        if self.distraction_dynamic and self.distraction_levels == ("none", "none"):
            raise InputError("distraction_dynamic needs distraction easy, medium or hard")
        if self.recolor != "none" and self.distraction_levels[1] != "none":
            raise InputError("recolor and a distraction would both set the colours; set color_distraction to none")

    def _check_robot(self) -> None:
        for kind in self.randomize:
            if kind not in RANDOMIZED:
                raise InputError(f"randomize takes {', '.join(RANDOMIZED)}, not {kind!r}{suggest(kind, RANDOMIZED)}")
            if kind != "dynamics" and self.obs != "pixels":
                raise InputError(f"randomize {kind} would be ignored, since the agent observes a state")
        if self.cameras and self.camera_id:
            raise InputError("give cameras or camera_id, not both")
        if len(set(self.cameras)) < len(self.cameras):
            raise InputError(f"cameras must differ from each other, not {', '.join(self.cameras)}")
        if self.max_depth and not self.depth:
            raise InputError("max_depth would be ignored without depth")
        if self.image_width and not self.image_size:
            raise InputError("image_width needs an image_size, which is then the height")
        if self.has_sensors and (self.pixelNoise or self.randomBoxNoise):
            raise InputError("pixelNoise and randomBoxNoise need a single picture; with sensors, use sensor_noise")

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(json.loads(self.env_kwargs or "{}"))

    @property
    def has_sensors(self) -> bool:
        """Whether they make an observation a Dict."""
        return bool(self.cameras or self.proprio or self.depth)

    @property
    def frame_shape(self) -> tuple[int, int]:
        """The height and the width, which are 0 where frames keep their own size."""
        return self.image_size or 0, self.image_width or self.image_size or 0

    @property
    def distraction_levels(self) -> tuple[str, str]:
        """The camera's and the colours'."""
        camera, colors = self.camera_distraction, self.color_distraction
        return self.distraction if camera == "auto" else camera, self.distraction if colors == "auto" else colors

    @property
    def changes_colors(self) -> bool:
        """Whether each simulation needs a model of its own to be painted."""
        return self.recolor != "none" or self.distraction_levels[1] != "none" or "textures" in self.randomize

    @property
    def is_distracted(self) -> bool:
        """Whether one state can look different from one episode to the next."""
        varies = self.img_source != "none" or self.changes_colors or self.distraction_levels[0] != "none"
        return self.obs == "pixels" and (varies or self.sensor_noise > 0 or "lights" in self.randomize)

    @property
    def uses_pool(self) -> bool:
        """Whether backgrounds come from clips or pictures."""
        return self.img_source in ("images", "video")

    @property
    def pool_in_color(self) -> bool:
        if self.color_video is None:
            return self.distractor_version > 1 or self.distraction != "none"
        return self.color_video
