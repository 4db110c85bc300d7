"""Draws a frame tile by tile, in the passes of MuJoCo's GL renderer: reflection, opaque shapes, transparent shapes.

A canvas is uint32 [H, W], with red in the low byte and both sides rounded up to whole tiles.
"""

import numpy as np

from tfrl.render.caster.facets import shade_mesh
from tfrl.render.caster.grids import sort_triangles
from tfrl.render.caster.lighting import fill, illuminate
from tfrl.render.caster.maths import HALF, ONE, ZERO, Real, advance, least, load, saturate, scale, store, unpack
from tfrl.render.caster.records import (
    DIRECT,
    FIRST_LIGHT,
    LANES,
    MIRRORED,
    NOTHING,
    PLANE,
    SAMPLES,
    TILE_SIDE,
    Record,
    Scenes,
    Scratch,
    Sky,
    Staged,
)
from tfrl.render.caster.reuse import digest_outlook, digest_setting, digest_shapes, digest_tile
from tfrl.render.caster.staging import set_stage
from tfrl.render.caster.surfaces import locate_on_plane, locate_on_solid
from tfrl.render.caster.texturing import map_sky, map_surface, sample, tint
from tfrl.render.caster.triangles import meet
from tfrl.render.caster.visibility import aim, claim, cover, measure_clearness, place_tile, touches, trace
from tfrl.runtime.kernels import entry_point, expand, kernel

_WHITE, _INFINITY = np.float32(255), np.float32(np.inf)


@entry_point
def draw_pictures(
    scenes: Scenes,
    backgrounds: np.ndarray,
    staged: Staged,
    scratch: Scratch,
    sky: Sky,
    canvas: np.ndarray,
    pictures: np.ndarray,
) -> None:
    """Draws each scene over its background, or, if there are none, over the sky. Both are [n, H, W·channels]."""
    for slot in range(len(pictures)):
        set_stage(scenes, slot, staged)
        sort_triangles(staged.meshes, staged, FIRST_LIGHT + staged.stage[0].light_count, SAMPLES)
        if len(backgrounds):
            _lay_background(backgrounds[slot], pictures.shape[2] // 3, canvas)
        else:
            outlook = digest_outlook(staged)
            if sky.texture != NOTHING and outlook != sky.outlook[0]:
                _draw_sky(staged, sky.texture, scratch, sky.canvas)
                sky.outlook[0] = outlook
            for row in range(len(canvas)):
                for column in range(canvas.shape[1]):
                    canvas[row, column] = sky.canvas[row, column]
        _draw_picture(staged, scratch, canvas)
        _read_canvas(canvas, pictures[slot])


@kernel
def _lay_background(background: np.ndarray, width: int, canvas: np.ndarray) -> None:
    for row in range(len(background)):
        source, line = background[row], canvas[row]
        if len(source) == width:
            for column in range(width):
                line[column] = source[column] * 0x010101
        else:
            for column in range(width):
                line[column] = source[3 * column] | source[3 * column + 1] << 8 | source[3 * column + 2] << 16


@kernel
def _read_canvas(canvas: np.ndarray, picture: np.ndarray) -> None:
    for row in range(len(picture)):
        line, target = canvas[row], picture[row]
        for column in range(len(target) // 3):
            word = line[column]
            target[3 * column], target[3 * column + 1], target[3 * column + 2] = word, word >> 8, word >> 16


@expand
def _draw_picture(staged: Staged, scratch: Scratch, canvas: np.ndarray) -> None:
    """Paints the staged scene over the background that the canvas holds."""
    stage, setting = staged.stage[0], digest_setting(staged)
    # While the camera moves nothing can be reused, and keeping tiles would only cost time.
    is_still = setting == scratch.last_setting[0]
    scratch.last_setting[0] = setting
    digest_shapes(staged)
    for row in range(scratch.kept_tiles.shape[0]):
        for column in range(scratch.kept_tiles.shape[1]):
            tile = scratch.kept_tiles[row, column]
            if not (is_still and tile.digest == digest_tile(staged, setting, tile)):
                tile = scratch.tile[0]
                place_tile(stage, row * TILE_SIDE, column * TILE_SIDE, tile)
                _draw_tile(staged, scratch)
                if is_still:
                    tile.digest = digest_tile(staged, setting, tile)
                    scratch.kept_tiles[row, column] = tile
            if not tile.is_empty:
                _compose(tile, canvas)


@expand
def _draw_sky(staged: Staged, sky: int, scratch: Scratch, canvas: np.ndarray) -> None:
    """Fills the canvas with the cube map `sky`, as the staged camera sees it."""
    stage, camera, tile, lookup = staged.stage[0], staged.views[DIRECT], scratch.tile[0], scratch.lookup[0]
    for top in range(0, stage.height, TILE_SIDE):
        for left in range(0, stage.width, TILE_SIDE):
            place_tile(stage, top, left, tile)
            aim(stage, camera, tile, HALF, HALF, scratch.rays[0])
            map_sky(stage, camera, scratch.rays[0], lookup)
            sample(staged.textures[sky], staged.texels, lookup)
            for lane in range(LANES):
                store(tile.colour, lane, load(lookup.colour, lane))
                tile.clear[lane] = ZERO
            _compose(tile, canvas)


@entry_point
def draw_depths(scenes: Scenes, staged: Staged, scratch: Scratch, sees_transparent: bool, canvases: np.ndarray) -> None:
    for slot in range(len(canvases)):
        set_stage(scenes, slot, staged)
        sort_triangles(staged.meshes, staged, DIRECT + 1, 1)
        _draw_depth(staged, scratch, sees_transparent, canvases[slot])


@expand
def _draw_depth(staged: Staged, scratch: Scratch, sees_transparent: bool, canvas: np.ndarray) -> None:
    """Sets the canvas to the depth at which the ray through a pixel's centre hits a shape, and else to infinity."""
    stage, tile, centres = staged.stage[0], scratch.tile[0], scratch.rays[0]
    for top in range(0, stage.height, TILE_SIDE):
        for left in range(0, stage.width, TILE_SIDE):
            place_tile(stage, top, left, tile)
            aim(stage, staged.views[DIRECT], tile, HALF, HALF, centres)
            for index in range(stage.shape_count):
                shape = staged.shapes[index]
                if (sees_transparent or shape.is_opaque) and touches(shape, DIRECT, tile):
                    meet(staged, index, DIRECT, centres)
                    claim(index, centres)
            for lane in range(LANES):
                depth = centres.far[lane] if centres.owner[lane] != NOTHING else _INFINITY
                canvas[top + lane // TILE_SIDE, left + lane % TILE_SIDE] = depth


@expand
def _draw_tile(staged: Staged, scratch: Scratch) -> None:
    """Sets the tile's colour and clearness. A mirrored ray starts where its direct twin ends, but is painted first."""
    tile, traced = scratch.tile[0], 0
    while traced <= MIRRORED and trace(staged, traced, scratch):
        traced += 1
    tile.is_empty = traced == 0
    fill(tile.colour, (ZERO, ZERO, ZERO))
    for view in range(traced - 1, -1, -1):
        measure_clearness(scratch.samples[DIRECT], tile)
        for stroke in range(staged.stage[0].stroke_count):
            _draw_shape(staged, staged.strokes[stroke], view, scratch)


@expand
def _draw_shape(staged: Staged, index: int, view: int, scratch: Scratch) -> None:
    """Paints as much of one shape as the tile shows, directly or in the mirror."""
    stage, shape, tile, surface = staged.stage[0], staged.shapes[index], scratch.tile[0], scratch.surface[0]
    if not (touches(shape, view, tile) and cover(staged, index, view, scratch.samples[view], surface)):
        return
    aim(stage, staged.views[view], tile, HALF, HALF, scratch.rays[0])
    if not shade_mesh(staged.meshes, staged, index, view, scratch):
        if shape.kind == PLANE:
            locate_on_plane(shape, scratch.rays[0], surface)
        else:
            locate_on_solid(shape, scratch.samples[view], scratch.rays[0], surface)
        illuminate(staged, index, view, scratch)
        if shape.texture != NOTHING:
            map_surface(shape, stage, staged.views[view], surface, scratch.lookup[0])
            sample(staged.textures[shape.texture], staged.texels, scratch.lookup[0])
            tint(scratch.lookup[0], surface)
    _paint(shape, surface, tile)


@kernel
def _paint(shape: Record, surface: Record, tile: Record) -> None:
    """Adds an opaque surface for the samples that it owns, or blends a transparent one over what is there."""
    opacity, hiding = (ONE, ZERO) if shape.is_opaque else (shape.opacity, ONE)
    for lane in range(LANES):
        share = surface.coverage[lane] * opacity
        kept = ONE - hiding * share
        painted = advance(scale(load(tile.colour, lane), kept), saturate(load(surface.colour, lane)), share)
        if share > ZERO:  # The lanes that miss the shape hold no meaningful colour, and possibly NaN.
            store(tile.colour, lane, painted)
        tile.clear[lane] *= kept


@kernel
def _compose(tile: Record, canvas: np.ndarray) -> None:
    """Sets the tile's part of the canvas to colour + clear · background."""
    top, left = tile.top, tile.left
    for row in range(TILE_SIDE):
        line = canvas[top + row, left:]
        for column in range(TILE_SIDE):
            tile.pixels[row * TILE_SIDE + column] = line[column]
    for lane in range(LANES):
        red, green, blue = advance(scale(load(tile.colour, lane), _WHITE), unpack(tile.pixels[lane]), tile.clear[lane])
        tile.pixels[lane] = _to_byte(red) | _to_byte(green) << 8 | _to_byte(blue) << 16
    for row in range(TILE_SIDE):
        line = canvas[top + row, left:]
        for column in range(TILE_SIDE):
            line[column] = tile.pixels[row * TILE_SIDE + column]


@kernel
def _to_byte(value: Real) -> Real:
    return np.int32(least(value + HALF, _WHITE))
