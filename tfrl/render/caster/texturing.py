"""Texture coordinates, and trilinear filtering of flat textures and cube maps as OpenGL specifies it."""

import numpy as np

from tfrl.render.caster.maths import (
    HALF,
    ONE,
    TINY,
    ZERO,
    Real,
    Vector,
    advance,
    clamp,
    dot,
    greatest,
    least,
    load,
    log2,
    matrix,
    multiply,
    scale,
    store,
    subtract,
    transform,
    unpack,
    vector,
)
from tfrl.render.caster.records import LANES, Record
from tfrl.runtime.kernels import kernel

_PER_BYTE = np.float32(1 / 255)


@kernel
def map_surface(shape: Record, stage: Record, view: Record, surface: Record, lookup: Record) -> None:
    """Finds each pixel's texture coordinates, which are linear in the unit shape's, and their steps between pixels.

    When a ray d turns by δ, its point at depth t on a surface with normal n moves by t (δ − d (n·δ) / (n·d)).
    """
    factors, shift = vector(shape.texture_scale), vector(shape.texture_shift)
    to_unit, centre, eye, axes = matrix(shape.to_unit), vector(shape.centre), vector(view.origin), matrix(view.axes)
    mapping = (scale(to_unit[0], factors[0]), scale(to_unit[1], factors[1]), scale(to_unit[2], factors[2]))
    right, down = scale(axes[0], stage.pixel[0]), scale(axes[1], -stage.pixel[1])
    for lane in range(LANES):
        point, normal = load(surface.point, lane), load(surface.normal, lane)
        ray = subtract(point, eye)
        depth, slant = dot(ray, axes[2]), -ONE / dot(normal, ray)
        store(lookup.coordinates, lane, advance(shift, transform(mapping, subtract(point, centre)), ONE))
        store(
            lookup.step_right, lane, scale(transform(mapping, advance(right, ray, slant * dot(normal, right))), depth)
        )
        store(lookup.step_down, lane, scale(transform(mapping, advance(down, ray, slant * dot(normal, down))), depth))


@kernel
def map_sky(stage: Record, view: Record, rays: Record, lookup: Record) -> None:
    """Finds the sky box's coordinates for each ray: its direction, with y up."""
    axes = matrix(view.axes)
    right, down = _y_up(scale(axes[0], stage.pixel[0])), _y_up(scale(axes[1], -stage.pixel[1]))
    for lane in range(LANES):
        store(lookup.coordinates, lane, _y_up(load(rays.direction, lane)))
        store(lookup.step_right, lane, right)
        store(lookup.step_down, lane, down)


@kernel
def _y_up(direction: Vector) -> Vector:
    return direction[0], direction[2], -direction[1]


@kernel
def sample(texture: Record, texels: np.ndarray, lookup: Record) -> None:
    """Sets `lookup.colour`: a blend of four texels from each of the two mipmap levels that best fit the pixel."""
    if texture.is_cube:
        _project_on_cube(lookup)
    width, height, coarsest = np.float32(texture.width), np.float32(texture.height), np.float32(texture.levels - 1)
    for lane in range(LANES):
        right = multiply(load(lookup.step_right, lane), (width, height, ZERO))
        down = multiply(load(lookup.step_down, lane), (width, height, ZERO))
        footprint = greatest(greatest(dot(right, right), dot(down, down)), TINY)
        lookup.detail[lane] = clamp(HALF * log2(footprint), ZERO, coarsest)
        store(lookup.colour, lane, (ZERO, ZERO, ZERO))

    last = np.uint32(len(texels) - 1)
    for coarser in range(2):
        _find_texels(texture, np.float32(coarser), lookup)
        for lane in range(LANES):
            start = texture.start[np.uint32(lookup.level[lane])]
            for corner in range(4):
                # The limit keeps the coordinates of a diverged simulation from reading outside the texels.
                lookup.texel[corner, lane] = texels[min(np.uint32(start + lookup.texel[corner, lane]), last)]
        for lane in range(LANES):
            colour = load(lookup.colour, lane)
            for corner in range(4):
                colour = advance(colour, unpack(lookup.texel[corner, lane]), lookup.weight[corner, lane])
            store(lookup.colour, lane, colour)


@kernel
def _project_on_cube(lookup: Record) -> None:
    """Replaces directions by a face (+x, −x, +y, −y, +z, −z) and coordinates from 0 to 1 on it."""
    for lane in range(LANES):
        x, y, z = direction = load(lookup.coordinates, lane)
        axis = 0 if (abs(x) >= abs(y)) & (abs(x) >= abs(z)) else 1 if abs(y) >= abs(z) else 2
        is_negative = (x if axis == 0 else y if axis == 1 else z) < ZERO
        sign = -ONE if is_negative else ONE
        point = _face_coordinates(direction, axis, sign)
        inverse = HALF / greatest(point[2], TINY)
        right = _face_coordinates(load(lookup.step_right, lane), axis, sign)
        down = _face_coordinates(load(lookup.step_down, lane), axis, sign)
        lookup.face[lane] = 2 * axis + is_negative
        store(lookup.coordinates, lane, advance((HALF, HALF, ZERO), point, inverse))
        store(lookup.step_right, lane, scale(advance(right, point, -right[2] * inverse / HALF), inverse))
        store(lookup.step_down, lane, scale(advance(down, point, -down[2] * inverse / HALF), inverse))


@kernel
def _face_coordinates(direction: Vector, axis: int, sign: Real) -> Vector:
    """Returns a vector's components along a face's columns, along its rows, and outward."""
    x, y, z = direction
    return (
        (-sign * z, -y, sign * x) if axis == 0 else (x, sign * z, sign * y) if axis == 1 else (sign * x, -y, sign * z)
    )


@kernel
def _find_texels(texture: Record, coarser: Real, lookup: Record) -> None:
    """Finds the four texels around each lane's coordinates, and their weights, in the finer or the coarser level."""
    is_cube, full_width, full_height = texture.is_cube, texture.width, texture.height
    coarsest = np.float32(texture.levels - 1)
    for lane in range(LANES):
        detail = lookup.detail[lane]
        share = (ONE - abs(np.floor(detail) + coarser - detail)) * _PER_BYTE
        level = np.int32(least(np.floor(detail) + coarser, coarsest))
        width, height = (
            max(np.int32(full_width >> level), np.int32(1)),
            max(np.int32(full_height >> level), np.int32(1)),
        )
        left, right, across = _neighbours(lookup.coordinates[0, lane], np.float32(width), is_cube)
        upper, lower, down = _neighbours(lookup.coordinates[1, lane], np.float32(height), is_cube)
        first_row = lookup.face[lane] * height * is_cube
        upper, lower = (first_row + upper) * width, (first_row + lower) * width
        lookup.level[lane] = level
        lookup.texel[0, lane], lookup.weight[0, lane] = upper + left, share * (ONE - down) * (ONE - across)
        lookup.texel[1, lane], lookup.weight[1, lane] = upper + right, share * (ONE - down) * across
        lookup.texel[2, lane], lookup.weight[2, lane] = lower + left, share * down * (ONE - across)
        lookup.texel[3, lane], lookup.weight[3, lane] = lower + right, share * down * across


@kernel
def _neighbours(coordinate: Real, count: Real, is_clamped: bool) -> tuple[Real, Real, Real]:
    """Returns the texels before and after a coordinate, and the second one's weight. Flat textures repeat."""
    position = (coordinate if is_clamped else coordinate - np.floor(coordinate)) * count - HALF
    before, last = np.floor(position), count - ONE
    first = before if before >= ZERO else ZERO if is_clamped else last
    second = before + ONE if before < last else last if is_clamped else ZERO
    return np.int32(first), np.int32(second), position - before


@kernel
def tint(lookup: Record, surface: Record) -> None:
    """Multiplies the surface's colour by its texture's."""
    for lane in range(LANES):
        store(surface.colour, lane, multiply(load(surface.colour, lane), load(lookup.colour, lane)))
