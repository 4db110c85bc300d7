"""What a camera sees of a group of simulations: the scene, its background and its distraction."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfrl.config.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.core.randomness import stream
from tfrl.envs.backgrounds import make_background
from tfrl.envs.dmc.distraction import Distraction, Look
from tfrl.envs.frames import resize
from tfrl.render import Renderer, make_renderer

_FLOOR_SHOWS_SPEED = ("cheetah", "hopper", "walker", "stacker")


class View:
    def __init__(self, settings: EnvSettings, domain: str, physics: Sequence[Any], evaluation: bool) -> None:
        cameras = physics[0].model.ncam
        if settings.camera_id >= cameras:
            raise InputError(f"camera_id must be below {cameras} for {settings.env}, not {settings.camera_id}")
        self._settings, self._physics = settings, list(physics)
        self.background = make_background(settings, evaluation) if settings.obs == "pixels" else None
        keep_floor = domain in _FLOOR_SHOWS_SPEED if settings.keep_floor is None else settings.keep_floor
        self._scenery = "all" if self.background is None else "floor" if keep_floor else "none"
        self._distraction = None
        if settings.distraction != "none":
            dynamic = settings.distraction_dynamic
            self._distraction = Distraction(physics[0], settings.camera_id, settings.distraction, dynamic)
        self._renderers: dict[int, Renderer] = {}
        self._backdrops: dict[int, Iterator[np.ndarray]] = {}
        self._looks: dict[int, Iterator[Look]] = {}
        self._backdrop: dict[int, np.ndarray] = {}

    def describe(self, size: int) -> str:
        parts = [f"{self._renderer(size).name} renderer"]
        parts.append(f"backgrounds: {self.background.description}" if self.background else "stock sky and floor")
        if self._distraction:
            motion = "dynamic" if self._settings.distraction_dynamic else "static"
            parts.append(f"{self._settings.distraction} {motion} distraction")
        return ", ".join(parts)

    def start_episode(self, index: int, seed: int, steps_taken: int) -> None:
        """Sets the scene for the episode of this seed, as it is after some agent steps."""
        if self.background:
            frames = self.background.frames(stream(seed, "background"))
            self._backdrops[index] = itertools.islice(frames, steps_taken, None)
        if self._distraction:
            looks = self._distraction.looks(stream(seed, "distraction"))
            self._looks[index] = itertools.islice(looks, steps_taken, None)
        self.advance(index)

    def advance(self, index: int) -> None:
        """Moves the background and the distraction on by a frame, after the simulation has moved."""
        if self.background:
            self._backdrop[index] = next(self._backdrops[index])
        if self._distraction:
            self._distraction.apply(next(self._looks[index]), self._physics[index])

    def render(self, indices: Sequence[int], size: int) -> np.ndarray:
        """uint8 [n, size, size, 3]. Rendering changes nothing, so extra pictures never affect a run."""
        backdrops = None
        if self.background:
            backdrops = np.stack([resize(self._backdrop[index], size, size) for index in indices])
        return self._renderer(size).render(indices, backdrops)

    def mask(self, indices: Sequence[int], size: int) -> np.ndarray:
        """bool [n, size, size]: where a shape shows, as against the sky or the background."""
        return self._renderer(size).mask(indices)

    def close(self) -> None:
        while self._renderers:
            self._renderers.popitem()[1].close()

    def _renderer(self, size: int) -> Renderer:
        if size not in self._renderers:
            self._renderers[size] = make_renderer(
                self._settings.renderer,
                self._physics,
                height=size,
                width=size,
                camera_id=self._settings.camera_id,
                scenery=self._scenery,
            )
        return self._renderers[size]
