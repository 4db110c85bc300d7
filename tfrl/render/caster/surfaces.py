"""The one point and normal with which a pixel shows a shape.

Multisampling finds coverage at every sample but shades once, at the pixel's centre, even if that centre lies just off
the triangle. The same is done here, with the tangent plane in the place of the triangle.
"""

import numpy as np

from tfrl.render.caster.compiling import kernel
from tfrl.render.caster.geometry import normal_at
from tfrl.render.caster.maths import (
    MISS,
    ONE,
    ZERO,
    advance,
    dot,
    greatest,
    load,
    matrix,
    normalise,
    scale,
    store,
    subtract,
    vector,
)
from tfrl.render.caster.records import BOX, CYLINDER, LANES, SAMPLES, Record


@kernel
def locate_on_plane(shape: Record, centres: Record, surface: Record) -> None:
    """Sets each pixel's point to where its central ray meets the plane, or to the ray's far end above the horizon."""
    centre, normal = vector(shape.centre), matrix(shape.axes)[2]
    for lane in range(LANES):
        origin, direction, far = load(centres.origin, lane), load(centres.direction, lane), centres.far[lane]
        distance = dot(subtract(centre, origin), normal) / dot(direction, normal)
        store(
            surface.point, lane, advance(origin, direction, distance if (distance > ZERO) & (distance < far) else far)
        )
        store(surface.normal, lane, normal)


@kernel
def locate_on_solid(shape: Record, samples: np.ndarray, centres: Record, surface: Record) -> None:
    """Sets each pixel's point and normal to the means over its samples on a solid.

    On a round solid the normal is then taken where the central ray meets the tangent plane, which darkens a rim as
    much as GL does. Across an edge the mean normal stays, and blends the two faces.
    """
    kind, centre, to_unit, stretch = shape.kind, vector(shape.centre), matrix(shape.to_unit), shape.stretch
    for lane in range(LANES):
        store(surface.point, lane, (ZERO, ZERO, ZERO))
        store(surface.normal, lane, (ZERO, ZERO, ZERO))
    for sample in range(SAMPLES):
        rays = samples[sample]
        for lane in range(LANES):
            is_hit = rays.hit[lane] < MISS
            distance, weight = rays.hit[lane] if is_hit else ZERO, ONE if is_hit else ZERO
            point = advance(load(rays.origin, lane), load(rays.direction, lane), distance)
            normal = normal_at(kind, to_unit, stretch, subtract(point, centre))
            store(surface.point, lane, advance(load(surface.point, lane), point, weight))
            store(surface.normal, lane, advance(load(surface.normal, lane), normal, weight))
    is_round = kind != BOX and kind != CYLINDER
    for lane in range(LANES):
        point = scale(load(surface.point, lane), ONE / greatest(np.float32(SAMPLES) * surface.coverage[lane], ONE))
        normal = normalise(load(surface.normal, lane))
        origin, direction = load(centres.origin, lane), load(centres.direction, lane)
        on_tangent = advance(origin, direction, dot(subtract(point, origin), normal) / dot(direction, normal))
        extended = normal_at(kind, to_unit, stretch, subtract(on_tangent, centre))
        store(surface.point, lane, point)
        store(surface.normal, lane, extended if is_round & (dot(direction, normal) < ZERO) else normal)
