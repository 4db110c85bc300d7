"""The camera and colour changes of the Distracting Control Suite (Stone et al. 2021). They reach pictures only."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from tfrl.envs.dmc.recoloring import has_own_color

SCALES = {"easy": 0.1, "medium": 0.2, "hard": 0.3}
_UP = np.array([0.0, 0.0, 1.0])
_USUAL_DISTANCE = 4.0  # metres; the suite's speeds hold there, and are in proportion for other cameras
_OVERHEAD = math.pi / 3  # from above this, a change of azimuth turns the picture more than it moves the camera
_ROLL, _ZOOM, _TRAVEL = 2, 3, [0, 1, 3]  # of a look's camera


@dataclass(frozen=True)
class Look:
    """How one frame departs from the stock scene."""

    camera: np.ndarray  # azimuth, elevation and roll in radians, and the relative change of distance
    colors: np.ndarray  # [materials and then geoms, 3]


class Distraction:
    """Draws looks for the simulations of one task and puts them on."""

    def __init__(
        self,
        physics: Any,
        camera_id: int,
        level: str,
        dynamic: bool,
        *,
        color_level: str | None = None,
        colors_geoms: bool = False,
        rebounds: bool = False,
    ) -> None:
        """`physics` is in its model's rest pose, which fixes the point that the camera aims at.

        `level` is the camera's, and the colours' too without a `color_level`; either may be "none". `colors_geoms`
        also varies the geoms that take no colour from a material. `rebounds` is the walk of `distractor_version` 1.
        """
        self._camera_id, self._dynamic, self._rebounds = camera_id, dynamic, rebounds
        self._scale, self._color_scale = (SCALES.get(each, 0.0) for each in (level, color_level or level))
        position, backward = physics.data.cam_xpos[camera_id], physics.data.cam_xmat[camera_id, 2::3]
        # A camera on the body itself looks away from the centre of mass, and then turns about a point just ahead.
        self._distance = max(float((position - physics.data.subtree_com[0]) @ backward), 0.1)

        angle = self._scale * math.pi / 2
        self._height = math.asin(np.clip(backward[2], -1, 1))
        lowest = -min(angle, max(self._height, 0.0))  # below the horizon the floor would hide the scene
        self._camera_low = np.array([-angle, lowest, -angle, -0.5 * self._scale])
        self._camera_high = np.array([angle, angle, angle, 1.5 * self._scale])
        model = physics.model
        self._geoms = np.flatnonzero(has_own_color(model) & colors_geoms)
        stock = np.concatenate([model.mat_rgba, model.geom_rgba[self._geoms]])[:, :3].astype(np.float64)
        self._color_low, self._color_high = np.clip([stock - self._color_scale, stock + self._color_scale], 0, 1)

    def looks(self, random: np.random.Generator) -> Iterator[Look]:
        """The look of each frame of an episode."""
        camera = random.uniform(self._camera_low, self._camera_high)
        colors = random.uniform(self._color_low, self._color_high)
        yield Look(camera, colors)
        if not self._dynamic:
            yield from itertools.repeat(Look(camera, colors))
        for moved in (self._rebounding_walk if self._rebounds else self._walk)(camera, random):
            colors = colors + random.normal(0, 0.03 * self._color_scale, colors.shape)
            colors = np.clip(colors, self._color_low, self._color_high)
            yield Look(moved, colors)

    def _walk(self, camera: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
        """The camera's velocity and its rate of roll each take a random walk, and a bound stops what pushes on it.

        The velocity is sideways, upwards and outwards, in stock distances a frame.
        """
        top_speed, top_roll = 0.4 * self._scale / _USUAL_DISTANCE, self._scale * math.pi / 50
        velocity = random.normal(size=3)
        velocity *= random.uniform(0, 0.4 * self._scale / self._distance) / np.linalg.norm(velocity)
        roll = random.uniform(-top_roll, top_roll)
        while True:
            velocity += random.normal(0, top_speed / 4, 3)
            if (speed := np.linalg.norm(velocity)) > top_speed:
                velocity *= top_speed / speed
            roll = min(max(roll + random.normal(0, top_roll / 6), -top_roll), top_roll)
            radius = 1 + camera[_ZOOM]
            circle = radius * math.cos(self._height + camera[1]) if abs(self._height) < _OVERHEAD else radius
            lengths = np.array([circle, radius, 1])  # of a unit of azimuth, elevation and zoom
            change = np.insert(velocity / lengths, _ROLL, roll)
            before, camera = camera, np.clip(camera + change, self._camera_low, self._camera_high)
            velocity, roll = (camera - before)[_TRAVEL] * lengths, (camera - before)[_ROLL]
            yield camera

    def _rebounding_walk(self, camera: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
        velocity, top_speed = np.zeros(4), 0.4 * self._scale  # metres a frame
        while True:
            velocity += random.normal(0, 0.1 * self._scale, 4)
            if (speed := float(np.linalg.norm(velocity))) > top_speed:
                velocity *= top_speed / speed
            moved = camera + velocity / self._distance
            camera = np.clip(moved, self._camera_low, self._camera_high)
            velocity[camera != moved] *= -1
            yield camera

    def apply(self, look: Look, physics: Any) -> None:
        """Changes the scene until the simulation next moves. Once per pose: a second call would add to the first."""
        if self._color_scale:
            model = physics.model
            model.mat_rgba[:, :3], model.geom_rgba[self._geoms, :3] = np.split(look.colors, [model.nmat])
        if self._scale:
            azimuth, elevation, roll, zoom = look.camera
            position = physics.data.cam_xpos[self._camera_id]
            axes = physics.data.cam_xmat[self._camera_id].reshape(3, 3)  # columns: right, up, backward
            aim = position - self._distance * axes[:, 2]
            axes[:] = _rotation(_UP, azimuth) @ _rotation(axes[:, 0], -elevation) @ _rotation(axes[:, 2], roll) @ axes
            position[:] = aim + self._distance * (1 + zoom) * axes[:, 2]


def _rotation(axis: np.ndarray, angle: float) -> np.ndarray:
    return cv2.Rodrigues(axis * angle)[0]
