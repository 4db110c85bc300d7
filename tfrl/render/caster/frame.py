"""Draws a frame tile by tile, in the passes of MuJoCo's GL renderer: reflection, opaque shapes, transparent shapes."""

import numpy as np

from tfrl.render.caster.compiling import entry_point, expand, kernel
from tfrl.render.caster.geometry import intersect
from tfrl.render.caster.lighting import add_glow, add_light, aim_from_light, darken, fill, may_shadow, place_vertices
from tfrl.render.caster.maths import HALF, ONE, ZERO, advance, least, load, scale, store, vector
from tfrl.render.caster.records import (
    DIRECT,
    FIRST_LIGHT,
    LANES,
    MIRRORED,
    NOTHING,
    PLANE,
    SAMPLE_OFFSETS,
    SAMPLES,
    TILE_SIDE,
    Record,
)
from tfrl.render.caster.texturing import map_sky, map_surface, sample, tint
from tfrl.render.caster.visibility import (
    aim,
    claim,
    locate_on_plane,
    locate_on_solid,
    measure_clearness,
    measure_coverage,
    place_tile,
    recall,
    start_at_mirror,
    touches,
)

_WHITE = np.float32(255)


@entry_point
def draw_picture(
    stages, views, lights, shapes, strokes, textures, texels, rays, shadow_rays, surfaces, lookups, tiles, picture
) -> None:
    """Paints the staged scene over the background that `picture`, [H, W, 3], holds."""
    stage, tile, surface, lookup = stages[0], tiles[0], surfaces[0], lookups[0]
    for top in range(0, stage.height, TILE_SIDE):
        for left in range(0, stage.width, TILE_SIDE):
            place_tile(stage, top, left, tile)
            layers = _trace(stage, views, shapes, tile, rays)
            if layers == 0:
                continue
            fill(tile.colour, (ZERO, ZERO, ZERO))
            for layer in range(layers - 1, -1, -1):
                if layer == DIRECT:
                    measure_clearness(rays[DIRECT], tile)
                for stroke in range(stage.stroke_count):
                    index = np.int64(strokes[stroke])
                    shape = shapes[index]
                    if not touches(shape, layer, tile):
                        continue
                    for k in range(SAMPLES):
                        if shape.is_opaque:
                            recall(index, rays[layer, k])
                        else:
                            intersect(shape, rays[layer, k])
                    if not measure_coverage(rays[layer], surface):
                        continue
                    if shape.kind == PLANE:
                        locate_on_plane(shape, stage, views[layer], tile, surface)
                    else:
                        locate_on_solid(shape, rays[layer], surface)
                    _shade(index, layer, stage, views, lights, shapes, shadow_rays[0], surface)
                    if shape.texture != NOTHING:
                        texture = textures[shape.texture]
                        map_surface(shape, stage, views[layer], surface, lookup)
                        sample(texture, texels, lookup)
                        tint(lookup, surface)
                    _paint(shape, surface, tile)
            _write(tile, picture)


@expand
def _trace(stage, views, shapes, tile, rays) -> int:
    for layer in range(2):
        is_aimed = False
        for index in range(stage.shape_count):
            if not touches(shapes[index], layer, tile):
                continue
            for k in range(SAMPLES):
                if not is_aimed:
                    aim(stage, views[layer], tile, SAMPLE_OFFSETS[k, 0], SAMPLE_OFFSETS[k, 1], rays[layer, k])
                    if layer == MIRRORED:
                        start_at_mirror(rays[DIRECT, k], stage.mirror, rays[MIRRORED, k])
                if shapes[index].is_opaque:
                    intersect(shapes[index], rays[layer, k])
                    claim(index, rays[layer, k])
            is_aimed = True
        if not is_aimed:
            return layer
    return 2


@expand
def _shade(index, layer, stage, views, lights, shapes, rays, surface) -> None:
    shape, eye = shapes[index], vector(views[layer].origin)
    colour = scale(vector(shape.colour), stage.reflectance if layer == MIRRORED else ONE)
    takes_shadows = layer == DIRECT and shape.is_opaque
    fill(surface.colour, (ZERO, ZERO, ZERO))
    for own in range(NOTHING, stage.light_count if takes_shadows else 0):
        if own != NOTHING:
            if not lights[own].casts_shadow:
                continue
            aim_from_light(lights[own], views[FIRST_LIGHT + own], stage.near, surface, rays)
            for caster in range(stage.shape_count):
                if caster != index and may_shadow(shapes[caster], FIRST_LIGHT + own, surface):
                    intersect(shapes[caster], rays)
                    darken(rays, surface)
        for corner in range(3 if shape.kind == PLANE else 1):
            place_vertices(shape, corner, surface)
            fill(surface.glow, scale(colour, shape.emission + stage.ambient if own == NOTHING else ZERO))
            for light in range(stage.light_count):
                if (light if takes_shadows and lights[light].casts_shadow else NOTHING) == own:
                    add_light(lights[light], shape, colour, eye, surface)
            add_glow(surface, own != NOTHING)


@kernel
def _paint(shape: Record, surface: Record, tile: Record) -> None:
    """Adds an opaque surface to the samples that it owns, or blends a transparent one over what is there."""
    opacity, hiding = (ONE, ZERO) if shape.is_opaque else (shape.opacity, ONE)
    for lane in range(LANES):
        share = surface.coverage[lane] * opacity
        kept = ONE - hiding * share
        red, green, blue = load(surface.colour, lane)
        colour = (least(red, ONE), least(green, ONE), least(blue, ONE))
        store(tile.colour, lane, advance(scale(load(tile.colour, lane), kept), colour, share))
        tile.clear[lane] *= kept


@kernel
def _write(tile: Record, picture: np.ndarray) -> None:
    """Sets the tile's part of the picture to colour + clear · background."""
    for row in range(min(TILE_SIDE, picture.shape[0] - tile.top)):
        for column in range(min(TILE_SIDE, picture.shape[1] - tile.left)):
            lane, y, x = row * TILE_SIDE + column, np.uint32(tile.top + row), np.uint32(tile.left + column)
            for channel in range(3):
                value = _WHITE * tile.colour[channel, lane] + tile.clear[lane] * np.float32(picture[y, x, channel])
                picture[y, x, channel] = np.int32(least(value + HALF, _WHITE))


@entry_point
def draw_sky(stages, views, textures, sky: int, texels, rays, lookups, tiles, picture) -> None:
    """Fills `picture`, [H, W, 3], with the sky box as the staged camera sees it."""
    stage, tile, lookup = stages[0], tiles[0], lookups[0]
    for top in range(0, stage.height, TILE_SIDE):
        for left in range(0, stage.width, TILE_SIDE):
            place_tile(stage, top, left, tile)
            aim(stage, views[DIRECT], tile, HALF, HALF, rays[0])
            map_sky(stage, views[DIRECT], rays[0], lookup)
            sample(textures[sky], texels, lookup)
            for lane in range(LANES):
                store(tile.colour, lane, load(lookup.colour, lane))
                tile.clear[lane] = ZERO
            _write(tile, picture)


@entry_point
def draw_mask(stages, views, shapes, rays, tiles, mask) -> None:
    """Sets `mask`, [H, W], wherever the ray through a pixel's centre hits a staged shape, however transparent."""
    stage, tile, centres = stages[0], tiles[0], rays[0]
    for top in range(0, stage.height, TILE_SIDE):
        for left in range(0, stage.width, TILE_SIDE):
            place_tile(stage, top, left, tile)
            aim(stage, views[DIRECT], tile, HALF, HALF, centres)
            for index in range(stage.shape_count):
                if touches(shapes[index], DIRECT, tile):
                    intersect(shapes[index], centres)
                    claim(index, centres)
            for row in range(min(TILE_SIDE, stage.height - top)):
                for column in range(min(TILE_SIDE, stage.width - left)):
                    mask[top + row, left + column] = centres.owner[row * TILE_SIDE + column] != NOTHING
