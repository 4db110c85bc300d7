"""What cameras see of a group of simulations: the scene, its background and its distraction."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError, suggest
from tfrl.core.randomness import stream
from tfrl.envs.backgrounds import Background
from tfrl.envs.dmc.distraction import Distraction, Look
from tfrl.envs.dmc.recoloring import Recoloring
from tfrl.envs.frames import resize
from tfrl.render import Renderer, make_renderer

_FLOOR_SHOWS_SPEED = ("cheetah", "hopper", "walker", "stacker")
_TRACKING = (1, 2)  # of mjtCamLight

Shape = tuple[int, int]


class _Use(NamedTuple):
    """What a renderer is for."""

    shape: Shape
    camera: int
    only: int | None  # one simulation, whose textures are its own; or all, with the first one's
    scenery: str


class View:
    def __init__(
        self, settings: EnvSettings, domain: str, physics: Sequence[Any], background: Background | None
    ) -> None:
        """`domain` is the control suite's, and empty for other models."""
        self._settings, self._physics, self.background = settings, list(physics), background
        model, self.shape = physics[0].model, settings.frame_shape
        self.cameras = [_named_camera(model, name, settings.env) for name in settings.cameras] or [settings.camera_id]
        camera = self.cameras[0]
        if settings.obs == "pixels":
            self._require_camera()
        keep_floor = settings.keep_floor
        if background and keep_floor is None:
            keep_floor = domain in _FLOOR_SHOWS_SPEED if domain else model.cam_mode[camera] in _TRACKING
        self._scenery = "all" if background is None else "floor" if keep_floor else "none"
        self._recoloring, (camera_level, color_level) = None, settings.distraction_levels
        self._distractions = [  # each camera moves by itself, and the first one's also sets the colours
            Distraction(
                physics[0],
                each,
                camera_level,
                settings.distraction_dynamic,
                color_level=color_level if each == camera else "none",
                colors_geoms=not domain,
                rebounds=settings.distractor_version == 1,
            )
            for each in self.cameras
            if settings.distraction_levels != ("none", "none")
        ]
        if settings.recolor != "none":
            self._recoloring = Recoloring(model, settings.recolor, max(self.shape))
        self._stock_colors = _colors(model)
        self._task_colors: dict[int, np.ndarray] = {}  # how far a task has moved them for its episode, where it has
        self._renderers: dict[_Use, Renderer] = {}
        self._backdrops: dict[int, list[Iterator[np.ndarray]]] = {}  # these three by simulation, and then by camera
        self._looks: dict[int, list[Iterator[Look]]] = {}
        self._backdrop: dict[int, list[np.ndarray]] = {}
        self._moments: dict[int, tuple[int, int]] = {}  # each episode's seed, and its steps so far
        # Meshes are simplified for the model as it is now, before any episode has changed it.
        for place in range(len(self.cameras)) if settings.obs == "pixels" and model.nmesh else ():
            for scenery in [""] * (not self._recoloring) + ["all"] * settings.depth:
                self._renderer(self.shape, place, scenery=scenery)

    def describe(self) -> str:
        parts = [f"{self._renderer(self.shape, 0, 0 if self._recoloring else None).name} renderer"]
        parts.append(f"backgrounds: {self.background.description}" if self.background else "stock sky and floor")
        if self._distractions:
            camera, colors = self._settings.distraction_levels
            motion = "dynamic" if self._settings.distraction_dynamic else "static"
            apart = f"{motion} distraction (camera {camera}, colours {colors})"
            parts.append(f"{camera} {motion} distraction" if camera == colors else apart)
        if self._recoloring:
            parts.append(f"{self._settings.recolor} recolouring")
        if self._settings.sensor_noise:
            parts.append(f"sensor noise of sd {self._settings.sensor_noise:g}")
        return ", ".join(parts)

    def restore_colors(self, index: int) -> None:
        """Before a task starts an episode, so that the colours which it then sets can be told from a distractor's."""
        if self._settings.changes_colors:
            _set_colors(self._physics[index].model, self._stock_colors)

    def start_episode(self, index: int, seed: int, steps_taken: int) -> None:
        """Sets the scene for the episode of this seed, as it is after some agent steps."""
        model = self._physics[index].model
        self._task_colors.pop(index, None)
        if self._settings.changes_colors and (changes := _colors(model) - self._stock_colors).any():
            self._task_colors[index] = changes
        if self.background:
            films = [self.background.frames(_stream(seed, "background", place)) for place in range(len(self.cameras))]
            self._backdrops[index] = [itertools.islice(frames, steps_taken, None) for frames in films]
        looks = [each.looks(_stream(seed, "distraction", place)) for place, each in enumerate(self._distractions)]
        self._looks[index] = [itertools.islice(each, steps_taken, None) for each in looks]
        if self._recoloring:
            with self._around_task_colors(index):
                self._recoloring.apply(model, stream(seed, "recoloring"))
            for key in [key for key in self._renderers if key.only == index]:
                self._renderers.pop(key).close()
        self._moments[index] = seed, steps_taken - 1
        self.advance(index)

    def advance(self, index: int) -> None:
        """Moves the background and the distraction on by a frame, after the simulation has moved."""
        seed, steps = self._moments[index]
        self._moments[index] = seed, steps + 1
        if self.background:
            self._backdrop[index] = [next(frames) for frames in self._backdrops[index]]
        if self._distractions:
            with contextlib.nullcontext() if self._recoloring else self._around_task_colors(index):
                for distraction, looks in zip(self._distractions, self._looks[index], strict=True):
                    distraction.apply(next(looks), self._physics[index])

    @contextlib.contextmanager
    def _around_task_colors(self, index: int) -> Iterator[None]:
        """What the block paints around the stock colours ends up around the task's."""
        if (changes := self._task_colors.get(index)) is not None:
            self.restore_colors(index)
        yield
        if changes is not None:
            model = self._physics[index].model
            _set_colors(model, np.clip(_colors(model) + changes, 0, 1))

    def render(self, indices: Sequence[int], shape: Shape, camera: int = 0) -> np.ndarray:
        """uint8 [n, *shape, 3], from one of `cameras`. Rendering changes nothing, so no picture affects a run."""
        if not self._recoloring:
            return self._renderer(shape, camera).render(indices, self._behind(indices, shape, camera))
        return np.concatenate(
            [self._renderer(shape, camera, each).render([0], self._behind([each], shape, camera)) for each in indices]
        )

    def picture(self, index: int, size: int) -> np.ndarray:
        """All cameras side by side, each with `size` pixels on its longer side."""
        height, width = (max(1, round(side * size / max(self.shape))) if side else size for side in self.shape)
        return np.hstack([self.render([index], (height, width), camera)[0] for camera in range(len(self.cameras))])

    def depth(self, indices: Sequence[int], camera: int) -> np.ndarray:
        """Metres, [n, H, W]. A background is only a picture, so the floor counts wherever it is replaced."""
        return self._renderer(self.shape, camera, scenery="all").depth(indices)

    def with_noise(self, indices: Sequence[int], frames: np.ndarray, camera: int = 0) -> np.ndarray:
        """The frames as a noisy sensor gives them. The noise follows from the episode's seed and the step."""
        if not self._settings.sensor_noise:
            return frames
        streams = (
            _stream(seed, "sensor noise", camera, step) for seed, step in map(self._moments.__getitem__, indices)
        )
        noise = np.array([each.standard_normal(frames.shape[1:], np.float32) for each in streams])
        return np.clip(np.rint(frames + self._settings.sensor_noise * noise), 0, 255).astype(np.uint8)

    def mask(self, indices: Sequence[int], camera: int = 0, scenery: str = "") -> np.ndarray:
        """bool [n, H, W]: where a shape shows, as against the sky or the background."""
        return self._renderer(self.shape, camera, scenery=scenery).mask(indices)

    def close(self) -> None:
        while self._renderers:
            self._renderers.popitem()[1].close()

    def _behind(self, indices: Sequence[int], shape: Shape, camera: int) -> np.ndarray | None:
        """Backgrounds are square, and a frame that is not shows their middle."""
        if not self.background:
            return None
        side = max(shape)
        top, left = ((side - each) // 2 for each in shape)
        squares = np.stack([resize(self._backdrop[index][camera], side, side) for index in indices])
        return squares[:, top : top + shape[0], left : left + shape[1]]

    def _renderer(self, shape: Shape, camera: int, only: int | None = None, scenery: str = "") -> Renderer:
        use, settings = _Use(shape, camera, only, scenery or self._scenery), self._settings
        if use not in self._renderers:
            self._require_camera()
            self._renderers[use] = make_renderer(
                settings.renderer,
                self._physics if only is None else [self._physics[only]],
                height=shape[0],
                width=shape[1],
                camera_id=self.cameras[camera],
                scenery=use.scenery,
                simplify=settings.simplify_meshes,
                matt_boxes=settings.distractor_version > 2,
            )
        return self._renderers[use]

    def _require_camera(self) -> None:
        cameras, env, chosen = self._physics[0].model.ncam, self._settings.env, self._settings.camera_id
        if not cameras:
            raise InputError(f"the model of {env} has no camera, which pictures need; add a <camera> to its worldbody")
        if chosen >= cameras:
            raise InputError(f"camera_id must be below {cameras} for {env}, not {chosen}")


def _named_camera(model: Any, name: str, env: str) -> int:
    names = [model.camera(index).name for index in range(model.ncam)]
    if not name or name not in names:
        listed = ", ".join(filter(None, names)) or "none with a name"
        raise InputError(f"{env} has no camera {name!r}{suggest(name, names) or f'; it has {listed}'}")
    return names.index(name)


def _stream(seed: int, purpose: str, camera: int, *counters: int) -> np.random.Generator:
    return stream(seed, f"{purpose} of camera {camera}" if camera else purpose, *counters)


def _colors(model: Any) -> np.ndarray:
    return np.concatenate([model.mat_rgba, model.geom_rgba])


def _set_colors(model: Any, colors: np.ndarray) -> None:
    model.mat_rgba[:], model.geom_rgba[:] = np.split(colors, [model.nmat])
