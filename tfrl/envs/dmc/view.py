"""What a camera sees of a group of simulations: the scene, its background and its distraction."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.core.randomness import stream
from tfrl.envs.backgrounds import Background
from tfrl.envs.dmc.distraction import Distraction, Look
from tfrl.envs.dmc.recoloring import Recoloring
from tfrl.envs.frames import resize
from tfrl.render import Renderer, make_renderer

_FLOOR_SHOWS_SPEED = ("cheetah", "hopper", "walker", "stacker")
_TRACKING = (1, 2)  # of mjtCamLight


class View:
    def __init__(
        self, settings: EnvSettings, domain: str, physics: Sequence[Any], background: Background | None
    ) -> None:
        """`domain` is the control suite's, and empty for other models."""
        self._settings, self._physics, self.background = settings, list(physics), background
        model, camera = physics[0].model, settings.camera_id
        if settings.obs == "pixels":
            self._require_camera()
        keep_floor = settings.keep_floor
        if background and keep_floor is None:
            keep_floor = domain in _FLOOR_SHOWS_SPEED if domain else model.cam_mode[camera] in _TRACKING
        self._scenery = "all" if background is None else "floor" if keep_floor else "none"
        self._distraction = self._recoloring = None
        if settings.distraction_levels != ("none", "none"):
            camera_level, color_level = settings.distraction_levels
            self._distraction = Distraction(
                physics[0],
                camera,
                camera_level,
                settings.distraction_dynamic,
                color_level=color_level,
                colors_geoms=not domain,
                rebounds=settings.distractor_version == 1,
            )
        if settings.recolor != "none":
            self._recoloring = Recoloring(model, settings.recolor, settings.image_size or 0)
        self._stock_colors = _colors(model)
        self._task_colors: dict[int, np.ndarray] = {}  # how far a task has moved them for its episode, where it has
        self._renderers: dict[tuple[int, int | None], Renderer] = {}  # by size, and by simulation if they differ
        self._backdrops: dict[int, Iterator[np.ndarray]] = {}
        self._looks: dict[int, Iterator[Look]] = {}
        self._backdrop: dict[int, np.ndarray] = {}
        self._moments: dict[int, tuple[int, int]] = {}  # each episode's seed, and its steps so far

    def describe(self, size: int) -> str:
        parts = [f"{self._renderer(size, 0 if self._recoloring else None).name} renderer"]
        parts.append(f"backgrounds: {self.background.description}" if self.background else "stock sky and floor")
        if self._distraction:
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
            frames = self.background.frames(stream(seed, "background"))
            self._backdrops[index] = itertools.islice(frames, steps_taken, None)
        if self._distraction:
            looks = self._distraction.looks(stream(seed, "distraction"))
            self._looks[index] = itertools.islice(looks, steps_taken, None)
        if self._recoloring:
            with self._around_task_colors(index):
                self._recoloring.apply(model, stream(seed, "recoloring"))
            for key in [key for key in self._renderers if key[1] == index]:
                self._renderers.pop(key).close()
        self._moments[index] = seed, steps_taken - 1
        self.advance(index)

    def advance(self, index: int) -> None:
        """Moves the background and the distraction on by a frame, after the simulation has moved."""
        seed, steps = self._moments[index]
        self._moments[index] = seed, steps + 1
        if self.background:
            self._backdrop[index] = next(self._backdrops[index])
        if self._distraction:
            with contextlib.nullcontext() if self._recoloring else self._around_task_colors(index):
                self._distraction.apply(next(self._looks[index]), self._physics[index])

    @contextlib.contextmanager
    def _around_task_colors(self, index: int) -> Iterator[None]:
        """What the block paints around the stock colours ends up around the task's."""
        if (changes := self._task_colors.get(index)) is not None:
            self.restore_colors(index)
        yield
        if changes is not None:
            model = self._physics[index].model
            _set_colors(model, np.clip(_colors(model) + changes, 0, 1))

    def render(self, indices: Sequence[int], size: int) -> np.ndarray:
        """uint8 [n, size, size, 3]. Rendering changes nothing, so extra pictures never affect a run."""
        if not self._recoloring:
            return self._renderer(size).render(indices, self._behind(indices, size))
        return np.concatenate([self._renderer(size, each).render([0], self._behind([each], size)) for each in indices])

    def with_noise(self, indices: Sequence[int], frames: np.ndarray) -> np.ndarray:
        """The frames as a noisy sensor gives them. The noise follows from the episode's seed and the step."""
        if not self._settings.sensor_noise:
            return frames
        streams = (stream(seed, "sensor noise", steps) for seed, steps in map(self._moments.__getitem__, indices))
        noise = np.array([each.standard_normal(frames.shape[1:], np.float32) for each in streams])
        return np.clip(np.rint(frames + self._settings.sensor_noise * noise), 0, 255).astype(np.uint8)

    def mask(self, indices: Sequence[int], size: int) -> np.ndarray:
        """bool [n, size, size]: where a shape shows, as against the sky or the background."""
        return self._renderer(size).mask(indices)

    def close(self) -> None:
        while self._renderers:
            self._renderers.popitem()[1].close()

    def _behind(self, indices: Sequence[int], size: int) -> np.ndarray | None:
        return np.stack([resize(self._backdrop[index], size, size) for index in indices]) if self.background else None

    def _renderer(self, size: int, only: int | None = None) -> Renderer:
        """That of all simulations, which has the first one's textures, or that of `only` one."""
        if (size, only) not in self._renderers:
            self._require_camera()
            self._renderers[size, only] = make_renderer(
                self._settings.renderer,
                self._physics if only is None else [self._physics[only]],
                height=size,
                width=size,
                camera_id=self._settings.camera_id,
                scenery=self._scenery,
            )
        return self._renderers[size, only]

    def _require_camera(self) -> None:
        cameras, env, chosen = self._physics[0].model.ncam, self._settings.env, self._settings.camera_id
        if not cameras:
            raise InputError(f"the model of {env} has no camera, which pictures need; add a <camera> to its worldbody")
        if chosen >= cameras:
            raise InputError(f"camera_id must be below {cameras} for {env}, not {chosen}")


def _colors(model: Any) -> np.ndarray:
    return np.concatenate([model.mat_rgba, model.geom_rgba])


def _set_colors(model: Any, colors: np.ndarray) -> None:
    model.mat_rgba[:], model.geom_rgba[:] = np.split(colors, [model.nmat])
