"""The renderer that casts rays on the CPU."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from tfrl.render.caster.frame import draw_mask, draw_picture, draw_sky
from tfrl.render.caster.records import DIRECT, NOTHING, TILE_SIDE, Scratch, Staged
from tfrl.render.caster.staging import set_stage
from tfrl.render.interface import Indices, Pictures, check_backgrounds
from tfrl.render.mipmaps import pack_textures
from tfrl.render.scene import SceneRenderer


class FastRenderer(SceneRenderer):
    """Draws a batch one environment after another, on the calling thread."""

    name = "fast"

    def __init__(self, physics: Sequence[Any], height: int, width: int, camera_id: int, scenery: str) -> None:
        super().__init__(physics, height, width, camera_id, scenery)
        model = self._physics[0].model.ptr
        skies = np.flatnonzero(model.tex_type == int(mujoco.mjtTexture.mjTEXTURE_SKYBOX))
        self._sky = int(skies[0]) if len(skies) and scenery == "all" else None
        wanted = set(model.mat_texid[:, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)].tolist()) - {NOTHING}
        if self._sky is not None:
            wanted.add(self._sky)
        self._staged = Staged.allocate(len(self._scene.geoms), *pack_textures(model, sorted(wanted)))
        stage = self._staged.stage
        stage["height"], stage["width"], stage["has_sky"] = height, width, self._sky is not None
        stage["shadow_clip"] = model.stat.extent * model.vis.map.shadowclip if model.vis.quality.shadowsize else 0
        stage["shadow_scale"] = model.vis.map.shadowscale

        # Kernels paint whole tiles, one word a pixel. `_visible` is the part of that canvas that is the picture.
        rows, columns = math.ceil(height / TILE_SIDE), math.ceil(width / TILE_SIDE)
        self._scratch = Scratch.allocate(rows, columns)
        self._canvas = np.zeros((rows * TILE_SIDE, columns * TILE_SIDE), np.uint32)
        self._visible = self._canvas[..., None].view(np.uint8)[:height, :width]
        self._sky_canvas = np.zeros_like(self._canvas)
        self._sky_key = b""

    def render(self, indices: Indices, backgrounds: Pictures | None = None) -> Pictures:
        """Returns pictures [len(indices), H, W, 3]: foreground + (1 − coverage) · background."""
        if backgrounds is not None:
            check_backgrounds(backgrounds, len(indices), self._height, self._width)
        pictures = np.empty((len(indices), self._height, self._width, 3), np.uint8)
        for slot, index in enumerate(indices):
            self._stage(index)
            if self._shows_background and backgrounds is not None:
                conversion = cv2.COLOR_RGB2RGBA if backgrounds.shape[-1] == 3 else cv2.COLOR_GRAY2RGBA
                cv2.cvtColor(backgrounds[slot], conversion, self._visible)
            else:
                self._canvas[:] = self._look_at_sky()
            draw_picture(self._staged, self._scratch, self._canvas)
            cv2.cvtColor(self._visible, cv2.COLOR_RGBA2RGB, pictures[slot])
        return pictures

    def mask(self, indices: Indices) -> NDArray[np.bool_]:
        """Returns [len(indices), H, W]: whether the ray through a pixel's centre hits a shape."""
        masks = np.empty((len(indices), self._height, self._width), bool)
        for slot, index in enumerate(indices):
            self._stage(index)
            draw_mask(self._staged, self._scratch, self._canvas)
            masks[slot] = self._canvas[: self._height, : self._width]
        return masks

    def close(self) -> None:
        """Does nothing: the ray caster holds only memory."""

    def _stage(self, index: int) -> None:
        physics, scene = self._physics[index], self._scene
        geoms = scene.geoms[: scene.update(physics.model.ptr, physics.data.ptr)]
        set_stage(geoms, scene.lights[: scene.native.nlight], scene.eyes, scene.replaced, self._staged)

    def _look_at_sky(self) -> NDArray[np.uint32]:
        """Returns the sky, or black if there is none. It is drawn again only when the camera has turned or zoomed."""
        if self._sky is not None:
            stage = self._staged.stage
            key = self._staged.views["axes"][DIRECT].tobytes() + stage["corner"].tobytes() + stage["pixel"].tobytes()
            if key != self._sky_key:
                draw_sky(self._staged, self._sky, self._scratch, self._sky_canvas)
                self._sky_key = key
        return self._sky_canvas
