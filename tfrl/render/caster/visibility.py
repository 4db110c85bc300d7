"""Which shape each sample of a tile sees."""

import numpy as np

from tfrl.render.caster.maths import (
    MISS,
    ONE,
    ZERO,
    Real,
    combine,
    greatest,
    least,
    matrix,
    store,
    vector,
)
from tfrl.render.caster.records import (
    DIRECT,
    FIRST_LIGHT,
    LANES,
    MIRRORED,
    NOTHING,
    SAMPLE_OFFSETS,
    SAMPLES,
    TILE_SIDE,
    VIEWS,
    Record,
    Scratch,
    Staged,
)
from tfrl.render.caster.triangles import meet
from tfrl.runtime.kernels import expand, kernel

# GL's sky is a cylinder around the camera, at this share of the far clip, and it hides whatever lies beyond.
_SKY_DISTANCE = np.float32(0.7)
_COLUMNS = np.arange(LANES, dtype=np.float32) % TILE_SIDE
_ROWS = np.arange(LANES, dtype=np.float32) // TILE_SIDE
_ABOVE_ALL, _BELOW_ALL = np.int32(2**30), np.int32(-(2**30))
_SAMPLE_SHARE = np.float32(1 / SAMPLES)


@expand
def trace(staged: Staged, view: int, scratch: Scratch) -> bool:
    """Finds the nearest opaque shape for every sample of the tile. Returns False if no shape at all is in reach."""
    stage, tile = staged.stage[0], scratch.tile[0]
    is_aimed = False
    for index in range(stage.shape_count):
        shape = staged.shapes[index]
        if not touches(shape, view, tile):
            continue
        for sample in range(SAMPLES):
            rays = scratch.samples[view, sample]
            if not is_aimed:
                aim(stage, staged.views[view], tile, SAMPLE_OFFSETS[sample, 0], SAMPLE_OFFSETS[sample, 1], rays)
                if view == MIRRORED:
                    _start_at_mirror(scratch.samples[DIRECT, sample], stage.mirror, rays)
            if shape.is_opaque:
                meet(staged, index, view, rays)
                claim(index, rays)
        is_aimed = True
    return is_aimed


@expand
def cover(staged: Staged, index: int, view: int, samples: np.ndarray, surface: Record) -> bool:
    """Sets the traced samples' hits, and the pixels' coverage, for one shape. Returns whether any of it is seen."""
    for sample in range(SAMPLES):
        if staged.shapes[index].is_opaque:
            _recall(index, samples[sample])
        else:
            meet(staged, index, view, samples[sample])
    return _measure_coverage(samples, surface)


@kernel
def place_tile(stage: Record, top: int, left: int, tile: Record) -> None:
    """Moves the tile to a place in the picture, and finds its rectangle on the plane at depth 1."""
    tile.top, tile.left = top, left
    x, y, width, height = stage.corner[0], stage.corner[1], stage.pixel[0], stage.pixel[1]
    for view in range(VIEWS):
        bounds = tile.bounds[view]
        if view < FIRST_LIGHT:
            bounds[0], bounds[1] = x + left * width, x + (left + TILE_SIDE) * width
            bounds[2], bounds[3] = y - (top + TILE_SIDE) * height, y - top * height
        else:
            bounds[0], bounds[1], bounds[2], bounds[3] = MISS, -MISS, MISS, -MISS


@kernel
def touches(shape: Record, view: int, tile: Record) -> bool:
    """Returns whether the shape's rectangle in a view overlaps the tile's."""
    ours = tile.bounds[view]
    return overlaps(shape.bounds[view], (ours[0], ours[1], ours[2], ours[3]))


@kernel
def overlaps(bounds: np.ndarray, other: tuple[Real, Real, Real, Real]) -> bool:
    """Returns whether two rectangles, each as left, right, bottom and top, have a point in common."""
    return (bounds[0] <= other[1]) & (bounds[1] >= other[0]) & (bounds[2] <= other[3]) & (bounds[3] >= other[2])


@kernel
def span(values: np.ndarray, weights: np.ndarray) -> tuple[int, int]:
    """Returns the least and the greatest ⌊value⌋ among the lanes of positive weight, or an empty range."""
    first, last = _ABOVE_ALL, _BELOW_ALL
    for lane in range(LANES):
        whole, counts = np.int32(np.floor(values[lane])), weights[lane] > ZERO
        first, last = min(first, whole if counts else _ABOVE_ALL), max(last, whole if counts else _BELOW_ALL)
    return int(first), int(last)


@kernel
def aim(stage: Record, view: Record, tile: Record, right: Real, down: Real, rays: Record) -> None:
    """Sends one ray through each pixel, at an offset from its top left corner. Distances along it are depths."""
    origin, axes = vector(view.origin), matrix(view.axes)
    left, top, width, height = tile.bounds[DIRECT, 0], tile.bounds[DIRECT, 3], stage.pixel[0], stage.pixel[1]
    near, far, sky = stage.near, stage.far, _SKY_DISTANCE * stage.far if stage.has_sky else MISS
    for lane in range(LANES):
        x, y, z = combine(axes, (left + (_COLUMNS[lane] + right) * width, top - (_ROWS[lane] + down) * height, ONE))
        store(rays.origin, lane, origin)
        store(rays.direction, lane, (x, y, z))
        rays.near[lane] = near
        rays.far[lane] = least(far, sky / np.sqrt(greatest(x * x + y * y, z * z)))
        rays.owner[lane] = NOTHING


@kernel
def _start_at_mirror(direct: Record, mirror: int, mirrored: Record) -> None:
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
def _recall(index: int, rays: Record) -> None:
    """Sets `rays.hit` for an opaque shape from the rays that it owns."""
    for lane in range(LANES):
        distance = rays.far[lane]
        rays.hit[lane] = distance if rays.owner[lane] == np.int32(index) else MISS


@kernel
def _measure_coverage(samples: np.ndarray, surface: Record) -> bool:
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
