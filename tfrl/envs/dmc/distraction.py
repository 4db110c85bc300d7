"""The camera and colour changes of the Distracting Control Suite (Stone et al. 2021). They reach pictures only."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

SCALES = {"easy": 0.1, "medium": 0.2, "hard": 0.3}
_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Look:
    """How one frame departs from the stock scene."""

    camera: np.ndarray  # azimuth, elevation and roll in radians, and the relative change of distance
    colors: np.ndarray  # [materials, 3]


class Distraction:
    """Draws looks for the simulations of one task and puts them on."""

    def __init__(self, physics: Any, camera_id: int, level: str, dynamic: bool) -> None:
        """`physics` is in its model's rest pose, which fixes the point that the camera aims at."""
        self._camera_id, self._scale, self._dynamic = camera_id, SCALES[level], dynamic
        position, backward = physics.data.cam_xpos[camera_id], physics.data.cam_xmat[camera_id, 2::3]
        # A camera on the body itself looks away from the centre of mass, and then turns about a point just ahead.
        self._distance = max(float((position - physics.data.subtree_com[0]) @ backward), 0.1)

        angle = self._scale * math.pi / 2
        height = math.asin(np.clip(backward[2], -1, 1))
        lowest = -min(angle, max(height, 0.0))  # below the horizon the floor would hide the scene
        self._camera_low = np.array([-angle, lowest, -angle, -0.5 * self._scale])
        self._camera_high = np.array([angle, angle, angle, 1.5 * self._scale])
        stock = physics.model.mat_rgba[:, :3].astype(np.float64)
        self._color_low, self._color_high = np.clip([stock - self._scale, stock + self._scale], 0, 1)

    def looks(self, random: np.random.Generator) -> Iterator[Look]:
        """The look of each frame of an episode."""
        camera = random.uniform(self._camera_low, self._camera_high)
        colors = random.uniform(self._color_low, self._color_high)
        velocity, top_speed = np.zeros(4), 0.4 * self._scale  # metres a frame
        while True:
            yield Look(camera, colors)
            if not self._dynamic:
                continue
            velocity += random.normal(0, 0.1 * self._scale, 4)
            velocity *= top_speed / max(top_speed, float(np.linalg.norm(velocity)))
            moved = camera + velocity / self._distance
            camera = np.clip(moved, self._camera_low, self._camera_high)
            velocity[camera != moved] *= -1
            colors = colors + random.normal(0, 0.03 * self._scale, colors.shape)
            colors = np.clip(colors, self._color_low, self._color_high)

    def apply(self, look: Look, physics: Any) -> None:
        """Changes the scene until the simulation next moves. Once per pose: a second call would add to the first."""
        physics.model.mat_rgba[:, :3] = look.colors
        azimuth, elevation, roll, zoom = look.camera
        position = physics.data.cam_xpos[self._camera_id]
        axes = physics.data.cam_xmat[self._camera_id].reshape(3, 3)  # columns: right, up, backward
        aim = position - self._distance * axes[:, 2]
        axes[:] = _rotation(_UP, azimuth) @ _rotation(axes[:, 0], -elevation) @ _rotation(axes[:, 2], roll) @ axes
        position[:] = aim + self._distance * (1 + zoom) * axes[:, 2]


def _rotation(axis: np.ndarray, angle: float) -> np.ndarray:
    return cv2.Rodrigues(axis * angle)[0]
