"""Which shape each sample of a tile sees, and what a tile's pixels show of one shape."""

import numpy as np

from tfrl.render.caster.compiling import inline, kernel
from tfrl.render.caster.geometry import add_hits
from tfrl.render.caster.maths import (
    HALF,
    MISS,
    ONE,
    ZERO,
    Real,
    advance,
    combine,
    dot,
    greatest,
    least,
    load,
    matrix,
    normalise,
    scale,
    store,
    subtract,
    vector,
)
from tfrl.render.caster.records import LANES, NOTHING, SAMPLES, TILE_SIDE, Record

_SKY_DISTANCE = np.float32(
    0.7
)  # Of the far clip. GL's sky is a cylinder around the camera, which hides what is beyond.
_COLUMNS = np.float32(np.arange(LANES) % TILE_SIDE)
_ROWS = np.float32(np.arange(LANES) // TILE_SIDE)
_SAMPLE_SHARE = np.float32(1 / SAMPLES)


@kernel
def place_tile(stage: Record, top: int, left: int, tile: Record) -> None:
    """Moves the tile to a place in the picture, and finds its rectangle on the plane at depth 1."""
    tile.top, tile.left = top, left
    tile.bounds[0] = stage.corner[0] + left * stage.pixel[0]
    tile.bounds[1] = stage.corner[0] + (left + TILE_SIDE) * stage.pixel[0]
    tile.bounds[2] = stage.corner[1] - (top + TILE_SIDE) * stage.pixel[1]
    tile.bounds[3] = stage.corner[1] - top * stage.pixel[1]


@inline
def touches(shape: Record, view: int, tile: Record) -> bool:
    """Returns whether the shape's rectangle in a view overlaps the tile."""
    across = (shape.bounds[view, 0] <= tile.bounds[1]) & (shape.bounds[view, 1] >= tile.bounds[0])
    return across & (shape.bounds[view, 2] <= tile.bounds[3]) & (shape.bounds[view, 3] >= tile.bounds[2])


@kernel
def aim(stage: Record, view: Record, tile: Record, right: Real, down: Real, rays: Record) -> None:
    """Sends one ray through each pixel, at an offset from its top left corner. Distances along it are depths."""
    origin, axes = vector(view.origin), matrix(view.axes)
    left, top, width, height = tile.bounds[0], tile.bounds[3], stage.pixel[0], stage.pixel[1]
    near, far, sky = stage.near, stage.far, _SKY_DISTANCE * stage.far if stage.has_sky else MISS
    for lane in range(LANES):
        x, y, z = combine(axes, (left + (_COLUMNS[lane] + right) * width, top - (_ROWS[lane] + down) * height, ONE))
        store(rays.origin, lane, origin)
        store(rays.direction, lane, (x, y, z))
        rays.near[lane] = near
        rays.far[lane] = least(far, sky / np.sqrt(greatest(x * x + y * y, z * z)))
        rays.owner[lane] = NOTHING


@kernel
def start_at_mirror(direct: Record, mirror: int, mirrored: Record) -> None:
    """Lets mirrored rays begin where their direct twins end on the mirror, and stops the others."""
    for lane in range(LANES):
        mirrored.near[lane] = direct.far[lane] if direct.owner[lane] == mirror else MISS


@kernel
def claim(index: int, rays: Record) -> None:
    """Makes an opaque shape the owner of the rays that have just hit it."""
    for lane in range(LANES):
        hit = rays.hit[lane]
        rays.owner[lane] = np.int32(index) if hit < MISS else rays.owner[lane]
        rays.far[lane] = least(hit, rays.far[lane])


@kernel
def recall(index: int, rays: Record) -> None:
    """Sets `rays.hit` for an opaque shape from the rays that it owns."""
    for lane in range(LANES):
        distance = rays.far[lane]
        rays.hit[lane] = distance if rays.owner[lane] == np.int32(index) else MISS


@kernel
def measure_coverage(samples: np.ndarray, surface: Record) -> bool:
    """Sets the share of each pixel's samples that have a hit, and returns whether any has."""
    is_seen = False
    for lane in range(LANES):
        coverage = ZERO
        for sample in range(SAMPLES):
            coverage += _SAMPLE_SHARE if samples[sample].hit[lane] < MISS else ZERO
        surface.coverage[lane] = coverage
        is_seen |= coverage > ZERO
    return is_seen


@kernel
def measure_clearness(samples: np.ndarray, tile: Record) -> None:
    """Sets the share of each pixel's samples that no opaque shape owns."""
    for lane in range(LANES):
        clear = ZERO
        for sample in range(SAMPLES):
            clear += _SAMPLE_SHARE if samples[sample].owner[lane] == NOTHING else ZERO
        tile.clear[lane] = clear


@kernel
def locate_on_solid(shape: Record, samples: np.ndarray, surface: Record) -> None:
    """Gives each pixel the mean point and normal of its samples on a solid, which is then shaded once per pixel."""
    for lane in range(LANES):
        store(surface.point, lane, (ZERO, ZERO, ZERO))
        store(surface.normal, lane, (ZERO, ZERO, ZERO))
    for sample in range(SAMPLES):
        add_hits(shape, samples[sample], surface)
    for lane in range(LANES):
        share = _SAMPLE_SHARE / greatest(surface.coverage[lane], _SAMPLE_SHARE)
        store(surface.point, lane, scale(load(surface.point, lane), share))
        store(surface.normal, lane, normalise(load(surface.normal, lane)))


@kernel
def locate_on_plane(shape: Record, stage: Record, view: Record, tile: Record, surface: Record) -> None:
    """Gives each pixel the point of the plane at its centre, even where that is just off the edge, as GL does."""
    origin, axes, normal = vector(view.origin), matrix(view.axes), matrix(shape.axes)[2]
    left, top, width, height = tile.bounds[0], tile.bounds[3], stage.pixel[0], stage.pixel[1]
    elevation, far = dot(subtract(vector(shape.centre), origin), normal), stage.far
    for lane in range(LANES):
        direction = combine(axes, (left + (_COLUMNS[lane] + HALF) * width, top - (_ROWS[lane] + HALF) * height, ONE))
        distance = elevation / dot(direction, normal)
        store(
            surface.point, lane, advance(origin, direction, distance if (distance > ZERO) & (distance < far) else far)
        )
        store(surface.normal, lane, normal)
