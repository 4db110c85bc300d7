"""Recognises a tile that would come out exactly as it did before.

Under a fixed camera most tiles show the same floor in every frame and in every environment. A tile is a function of
the setting (camera, mirror and lights) and of the shapes whose rectangles overlap its own in some view, so a 64-bit
digest of those stands for its content. Reuse saves time only: the pixels are the same with and without it.
"""

import numpy as np

from tfrl.render.caster.mesh_records import Meshes
from tfrl.render.caster.records import DIRECT, FIRST_LIGHT, Record, Staged
from tfrl.render.caster.visibility import touches
from tfrl.runtime.kernels import kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, which spreads a word's bits well.
_HALF_WIDTH = np.uint64(32)


@kernel
def _mix(digest: np.uint64, word: np.uint64) -> np.uint64:
    product = (digest ^ word) * _MULTIPLIER
    return product ^ (product >> _HALF_WIDTH)


@kernel
def _digest(words: np.ndarray, digest: np.uint64) -> np.uint64:
    for word in words:
        digest = _mix(digest, np.uint64(word))
    return digest


@kernel
def digest_setting(staged: Staged) -> np.uint64:
    """Returns the digest of everything but the shapes."""
    digest = _digest(staged.stage.view(np.uint32), _MULTIPLIER)
    return _digest(staged.lights.view(np.uint32), _digest(staged.views.view(np.uint32), digest))


@kernel
def digest_outlook(staged: Staged) -> np.uint64:
    """Returns the digest of where the camera looks and how wide, which is all that the sky depends on."""
    stage, axes = staged.stage[0], staged.views[DIRECT].axes
    digest = _digest(stage.pixel.view(np.uint32), _digest(stage.corner.view(np.uint32), _MULTIPLIER))
    for row in range(3):
        digest = _digest(axes[row].view(np.uint32), digest)
    return digest


@kernel
def digest_shapes(staged: Staged) -> None:
    """Fills `staged.digests`. A shape's index is part of its digest, since it decides ties in depth."""
    for index in range(staged.stage[0].shape_count):
        start = _digest_mesh(staged.meshes, index, _mix(_MULTIPLIER, np.uint64(index)))
        staged.digests[index] = _digest(staged.shapes[index : index + 1].view(np.uint32), start)


@kernel
def _digest_mesh(meshes: Meshes | None, index: int, digest: np.uint64) -> np.uint64:
    """Adds a shape's MESH record, whose version stands for the vertices."""
    if meshes is None:
        return digest
    return _digest(meshes.uses[index : index + 1].view(np.uint32), digest)


@kernel
def digest_tile(staged: Staged, setting: np.uint64, tile: Record) -> np.uint64:
    """Returns the digest of the setting and of the shapes that can show in a tile, be mirrored in it or shadow it."""
    stage, digest = staged.stage[0], setting
    for index in range(stage.shape_count):
        for view in range(FIRST_LIGHT + stage.light_count):
            if touches(staged.shapes[index], view, tile):
                digest = _mix(digest, staged.digests[index])
                break
    return digest
