"""The renderer that casts rays on the CPU."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from tfrl.render.caster import records
from tfrl.render.caster.frame import draw_mask, draw_picture, draw_sky
from tfrl.render.caster.staging import set_stage
from tfrl.render.interface import Indices, Pictures, check_backgrounds
from tfrl.render.mipmaps import pack_textures
from tfrl.render.scene import Scene


class FastRenderer:
    """Draws a batch one environment after another, on the calling thread."""

    name = "fast"

    def __init__(self, physics: Sequence[Any], height: int, width: int, camera_id: int, scenery: str) -> None:
        self._physics = list(physics)
        self._height, self._width = height, width
        self._shows_background = scenery != "all"
        model = self._physics[0].model.ptr
        self._scene = Scene(model, camera_id, scenery)
        skies = np.flatnonzero(model.tex_type == int(mujoco.mjtTexture.mjTEXTURE_SKYBOX))
        self._sky = int(skies[0]) if len(skies) and scenery == "all" else None
        wanted = {*model.mat_texid[:, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)].tolist(), self._sky} - {-1, None}
        self._textures, self._texels = pack_textures(model, sorted(wanted))
        self._sky_key = b""
        self._sky_picture = np.zeros((height, width, 3), np.uint8)

        self._stages = np.zeros(1, records.STAGE)
        self._stages["height"], self._stages["width"], self._stages["has_sky"] = height, width, self._sky is not None
        self._stages["shadow_clip"] = model.stat.extent * model.vis.map.shadowclip * (model.vis.quality.shadowsize > 0)
        self._stages["shadow_scale"] = model.vis.map.shadowscale
        self._views = np.zeros(records.VIEWS, records.VIEW)
        self._lights = np.zeros(records.MAX_LIGHTS, records.LIGHT)
        self._shapes = np.zeros(len(self._scene.geoms), records.SHAPE)
        self._strokes = np.zeros(2 * len(self._shapes), np.int64)
        self._rays = _aligned(2 * records.SAMPLES, records.RAYS).reshape(2, records.SAMPLES)
        self._single_rays = _aligned(1, records.RAYS)
        self._surfaces = _aligned(1, records.SURFACE)
        self._lookups = _aligned(1, records.LOOKUP)
        self._tiles = _aligned(1, records.TILE)

    def refresh(self, index: int) -> None:
        """Does nothing: every picture reads the model afresh."""

    def render(self, indices: Indices, backgrounds: Pictures | None = None) -> Pictures:
        """Returns pictures [len(indices), H, W, 3]: foreground + (1 − coverage) · background."""
        pictures = np.zeros((len(indices), self._height, self._width, 3), np.uint8)
        if backgrounds is not None:
            check_backgrounds(backgrounds, len(indices), self._height, self._width)
            if self._shows_background:
                for channel in range(3):
                    pictures[..., channel] = backgrounds[..., channel % backgrounds.shape[-1]]
        for picture, index in zip(pictures, indices, strict=True):
            self._stage(index)
            if self._sky is not None:
                picture[:] = self._look_at_sky(self._sky)
            draw_picture(
                self._stages,
                self._views,
                self._lights,
                self._shapes,
                self._strokes,
                self._textures,
                self._texels,
                self._rays,
                self._single_rays,
                self._surfaces,
                self._lookups,
                self._tiles,
                picture,
            )
        return pictures

    def mask(self, indices: Indices) -> NDArray[np.bool_]:
        """Returns [len(indices), H, W]: whether the ray through a pixel's centre hits a shape."""
        masks = np.empty((len(indices), self._height, self._width), bool)
        for mask, index in zip(masks, indices, strict=True):
            self._stage(index)
            draw_mask(self._stages, self._views, self._shapes, self._single_rays, self._tiles, mask)
        return masks

    def close(self) -> None:
        """Does nothing: the ray caster holds only memory."""

    def _stage(self, index: int) -> None:
        physics, scene = self._physics[index], self._scene
        geoms = scene.geoms[: scene.update(physics.model.ptr, physics.data.ptr)]
        lights = scene.lights[: scene.native.nlight]
        set_stage(
            geoms,
            lights,
            scene.eyes,
            scene.replaced,
            self._stages,
            self._views,
            self._lights,
            self._shapes,
            self._strokes,
        )

    def _look_at_sky(self, sky: int) -> Pictures:
        """Returns the sky's picture, which is drawn again only when the camera has turned or zoomed."""
        key = (
            self._views["axes"][records.DIRECT].tobytes()
            + self._stages["corner"].tobytes()
            + self._stages["pixel"].tobytes()
        )
        if key != self._sky_key:
            draw_sky(
                self._stages,
                self._views,
                self._textures,
                sky,
                self._texels,
                self._single_rays,
                self._lookups,
                self._tiles,
                self._sky_picture,
            )
            self._sky_key = key
        return self._sky_picture


def _aligned(count: int, record: np.dtype, line: int = 64) -> NDArray[np.void]:
    """Returns zeroed records that start on a cache line, so that no SIMD load straddles two."""
    memory = np.zeros(count * record.itemsize + line, np.uint8)
    start = -memory.ctypes.data % line
    return memory[start : start + count * record.itemsize].view(record)
