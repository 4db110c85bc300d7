"""The renderer that calls MuJoCo's OpenGL code. Its stock pictures equal those of `physics.render`."""

import copy
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from dm_control.mujoco import wrapper
from numpy.typing import NDArray

from tfrl.render.backend import create_context
from tfrl.render.interface import Indices, Pictures, check_backgrounds
from tfrl.render.scene import SceneRenderer

_FLAG = mujoco.mjtRndFlag
_EFFECTS = [int(_FLAG.mjRND_SHADOW), int(_FLAG.mjRND_REFLECTION)]
_OPAQUE_FROM = 0.995
_SKY = [int(_FLAG.mjRND_SKYBOX)]
_SEGMENTATION = [int(_FLAG.mjRND_SEGMENT), int(_FLAG.mjRND_IDCOLOR)]


class GLRenderer(SceneRenderer):
    """Draws a batch through one GL context, since each context holds tens of megabytes of buffers and textures."""

    name = "gl"

    def __init__(self, physics: Sequence[Any], height: int, width: int, camera_id: int, scenery: str) -> None:
        super().__init__(physics, height, width, camera_id, scenery)
        model = self._physics[0].model.ptr
        self._gl: Any = None
        self._context: Any = None
        self._open(model)

    def render(self, indices: Indices, backgrounds: Pictures | None = None) -> Pictures:
        """Returns pictures [len(indices), H, W, 3]: foreground + (1 − coverage) · background."""
        if backgrounds is not None:
            check_backgrounds(backgrounds, len(indices), self._height, self._width)
        pictures = np.empty((len(indices), self._height, self._width, 3), np.uint8)
        for slot, index in enumerate(indices):
            geoms = self._stage(index)
            pictures[slot] = self._draw(_EFFECTS if self._shows_background else _EFFECTS + _SKY)
            if self._shows_background and backgrounds is not None:
                # White, glowing shapes on black give the coverage, with GL's own antialiasing and transparency.
                geoms["rgba"][:, :3] = geoms["emission"] = 1
                geoms["matid"] = geoms["texid"] = -1
                uncovered = 1 - self._draw([]) / np.float32(255)
                pictures[slot] = np.minimum(pictures[slot] + uncovered * backgrounds[slot] + 0.5, 255)
        return pictures

    def mask(self, indices: Indices) -> NDArray[np.bool_]:
        """Returns [len(indices), H, W]: whether GL's segmentation finds a shape at a pixel."""
        masks = np.empty((len(indices), self._height, self._width), bool)
        for slot, index in enumerate(indices):
            self._stage(index)
            masks[slot] = self._draw(_SEGMENTATION).any(axis=-1)
        return masks

    def depth(self, indices: Indices) -> NDArray[np.float32]:
        """Returns [len(indices), H, W]: metres along the camera's axis to the nearest opaque shape, or infinity."""
        depths = np.empty((len(indices), self._height, self._width), np.float32)
        for slot, index in enumerate(indices):
            geoms = self._stage(index)
            opaque = geoms.compress(geoms["rgba"][:, 3] >= _OPAQUE_FROM)
            geoms[: len(opaque)], self._scene.native.ngeom = opaque, len(opaque)
            self._draw([], depths[slot])
            near, far = self._scene.eyes[0]["frustum_near"], self._scene.eyes[0]["frustum_far"]
            depths[slot] = np.where(depths[slot] < 1, near / (1 - depths[slot] * (1 - near / far)), np.inf)[::-1]
        return depths

    def close(self) -> None:
        """Frees the GL context."""
        if self._context is not None:
            self._context.free()
            self._gl = self._context = None

    def _open(self, model: mujoco.MjModel) -> None:
        """Makes a context, which takes copies of the model's textures, meshes, planes and height fields."""
        resized = copy.copy(model)
        resized.vis.global_.offwidth, resized.vis.global_.offheight = self._width, self._height
        self._gl = create_context(self._width, self._height)
        self._context = wrapper.MjrContext(wrapper.MjModel(resized), self._gl)
        self._plane_sizes = _plane_sizes(model)
        self._heights = model.hfield_data.copy()

    def _stage(self, index: int) -> NDArray[np.void]:
        """Loads one environment into the scene and the context, and returns the shapes that will be drawn."""
        model, data = self._physics[index].model.ptr, self._physics[index].data.ptr
        if self._context is None or not np.array_equal(_plane_sizes(model), self._plane_sizes):
            self.close()
            self._open(model)
        if not np.array_equal(model.hfield_data, self._heights):
            with self._gl.make_current() as gl:
                for field in range(model.nhfield):
                    gl.call(mujoco.mjr_uploadHField, model, self._context.ptr, field)
            self._heights = model.hfield_data.copy()
        self._scene.update(model, data)
        geoms, kept = self._scene.geoms, self._scene.kept_geoms()
        geoms[: len(kept)] = kept
        self._scene.native.ngeom = len(kept)
        return geoms[: len(kept)]

    def _draw(self, flags: list[int], depth_buffer: np.ndarray | None = None) -> Pictures:
        """Renders the staged scene with these optional passes and no others."""
        scene = self._scene.native
        scene.flags[_EFFECTS + _SKY + _SEGMENTATION] = 0
        scene.flags[flags] = 1
        viewport = mujoco.MjrRect(0, 0, self._width, self._height)
        bottom_up = np.empty((self._height, self._width, 3), np.uint8)
        with self._gl.make_current() as gl:
            gl.call(mujoco.mjr_render, viewport, scene, self._context.ptr)
            gl.call(mujoco.mjr_readPixels, bottom_up, depth_buffer, viewport, self._context.ptr)
        return bottom_up[::-1]


def _plane_sizes(model: mujoco.MjModel) -> NDArray[np.float64]:
    return model.geom_size[model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)]
