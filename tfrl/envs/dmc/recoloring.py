"""The colour scenes of the DMControl Generalization Benchmark (Hansen and Wang 2021).

The benchmark compiles its model anew for each episode, with other colours for the body, the floor's chequer and the top
of the sky. This paints the same into a compiled model.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

SPREADS = {"easy": 0.1, "hard": 0.2}
_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)  # a geom of this colour shows its material's
_PLANE, _SKYBOX, _COLOR_ROLE = 0, 2, 1  # of mjtGeom, mjtTexture and mjtTextureRole
_FACES, _TOP, _BOTTOM = 6, 2, 3  # of a sky


def has_own_color(model: Any) -> np.ndarray:
    """For each geom, whether it shows its `rgba` instead of a material's."""
    return (model.geom_matid < 0) | (model.geom_rgba != _UNSET_RGBA).any(axis=1)


@dataclass(frozen=True)
class _Texture:
    """A stock texture as a function of one of its colours."""

    index: int
    texels: np.ndarray  # [height, width, channels], from 0 to 255
    color: np.ndarray  # from 0 to 1
    shares: np.ndarray  # [height, width, 1]: how much of that colour each texel has

    def paint(self, model: Any, offset: np.ndarray) -> None:
        texels = self.texels.copy()
        texels[..., :3] += self.shares * np.float32(255 * (np.clip(self.color + offset, 0, 1) - self.color))
        start = model.tex_adr[self.index]
        model.tex_height[self.index], model.tex_width[self.index] = texels.shape[:2]
        model.tex_data[start : start + texels.size] = np.clip(texels, 0, 255).round().ravel()


class Recoloring:
    """Reads the stock colours of one model, and paints departures from them into its copies."""

    def __init__(self, model: Any, level: str, image_size: int) -> None:
        self._spread = SPREADS[level]
        is_own, is_moving = has_own_color(model), model.body_weldid[model.geom_bodyid] > 0
        named = [index for index in range(model.nmat) if model.material(index).name == "self"]
        self._materials = named or np.unique(model.geom_matid[is_moving & ~is_own]).tolist()
        self._geoms = [] if named else np.flatnonzero(is_moving & is_own).tolist()
        self._stock = model.mat_rgba[self._materials, :3], model.geom_rgba[self._geoms, :3]

        colored = [index for index in range(model.ntex) if model.tex_nchannel[index] >= 3]
        plane_materials = model.geom_matid[(model.geom_type == _PLANE) & (model.geom_matid >= 0)]
        on_planes = model.mat_texid[plane_materials, _COLOR_ROLE]
        self._floors = [_floor(model, index) for index in colored if index in on_planes]
        self._skies = [_sky(model, index, image_size) for index in colored if model.tex_type[index] == _SKYBOX]
        # A copy of a model may lack its textures, but a renderer will read them all from the one that is painted.
        changed = {texture.index for texture in self._floors + self._skies}
        self._others = {index: _texels(model, index).copy() for index in range(model.ntex) if index not in changed}

    def apply(self, model: Any, random: np.random.Generator) -> None:
        self.paint(model, *random.normal(0, self._spread, (3, 3)))

    def paint(self, model: Any, body: np.ndarray, floor: np.ndarray, sky: np.ndarray) -> None:
        """Adds an RGB offset to each stock colour. Renderers copy textures, so it takes a new one to show them."""
        model.mat_rgba[self._materials, :3] = np.clip(self._stock[0] + body, 0, 1)
        model.geom_rgba[self._geoms, :3] = np.clip(self._stock[1] + body, 0, 1)
        for textures, offset in ((self._floors, floor), (self._skies, sky)):
            for texture in textures:
                texture.paint(model, offset)
        for index, texels in self._others.items():
            _texels(model, index)[:] = texels


def _texels(model: Any, index: int) -> np.ndarray:
    shape = model.tex_height[index], model.tex_width[index], model.tex_nchannel[index]
    return model.tex_data[model.tex_adr[index] :][: np.prod(shape)].reshape(shape)


def _floor(model: Any, index: int) -> _Texture:
    """The darker colour of the chequer is drawn, and the lighter keeps its distance from it."""
    texels = _texels(model, index).astype(np.float32)
    return _Texture(index, texels, texels[..., :3].min(axis=(0, 1)) / 255, np.ones_like(texels[..., :1]))


def _sky(model: Any, index: int, image_size: int) -> _Texture:
    """The gradient's upper colour is drawn, and stars stay white. Detail that no frame could show is dropped."""
    full = _texels(model, index)
    height, width = full.shape[:2]
    while width % 2 == 0 and width >= 4 * image_size:
        height, width = height // 2, width // 2
    texels = cv2.resize(full, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    is_star = cv2.inRange(full[..., :3], (255, 255, 255), (255, 255, 255))
    stars = cv2.resize(is_star, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)[..., None] / 255
    faces = np.split(full, _FACES) if height > width else [full] * _FACES
    middle = slice(len(faces[0]) * 9 // 20, len(faces[0]) * 11 // 20 + 1)
    top, bottom = (np.median(faces[face][middle, middle, :3], axis=(0, 1)) for face in (_TOP, _BOTTOM))
    if np.array_equal(top, bottom):
        return _Texture(index, texels, top / 255, np.ones_like(stars))
    gradient = texels[..., :3] - 255 * stars - (1 - stars) * bottom
    shares = gradient @ (top - bottom) / np.square(top - bottom).sum()
    return _Texture(index, texels, top / 255, np.clip(shares, 0, 1).astype(np.float32)[..., None])
