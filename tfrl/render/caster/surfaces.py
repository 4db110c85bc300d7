"""The one point and normal with which a pixel shows a shape.

Multisampling finds coverage at every sample but shades once, at the pixel's centre, even if that centre lies just off
the triangle. The same is done here, with the tangent plane in the place of the triangle.
"""

import numpy as np

from tfrl.render.caster.geometry import gradient_at
from tfrl.render.caster.maths import (
    MISS,
    ONE,
    TINY,
    ZERO,
    advance,
    dot,
    greatest,
    load,
    matrix,
    scale,
    store,
    subtract,
    vector,
)
from tfrl.render.caster.records import BOX, CYLINDER, LANES, SAMPLES, Record
from tfrl.runtime.kernels import kernel

# GL draws a circle with 28 sides, so a facet at the rim still faces the camera by about this cosine.
_LEAST_SLANT = np.float32(np.sin(np.pi / 28))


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

    On a round solid each sample's normal is first extrapolated along its tangent plane to the central ray, and left
    longer than 1. Light is linear in it, so rims come out as dark, and thin limbs as bright, as they do in GL.
    """
    kind, centre, to_unit, stretch = shape.kind, vector(shape.centre), matrix(shape.to_unit), shape.stretch
    is_round = kind != BOX and kind != CYLINDER
    for lane in range(LANES):
        store(surface.point, lane, (ZERO, ZERO, ZERO))
        store(surface.normal, lane, (ZERO, ZERO, ZERO))
    for sample in range(SAMPLES):
        rays = samples[sample]
        for lane in range(LANES):
            is_hit = rays.hit[lane] < MISS
            distance, direction = rays.hit[lane] if is_hit else ZERO, load(centres.direction, lane)
            origin = load(rays.origin, lane)
            point = advance(origin, load(rays.direction, lane), distance)
            gradient = gradient_at(kind, to_unit, stretch, subtract(point, centre))
            shrink = ONE / np.sqrt(dot(gradient, gradient) + TINY)
            normal = scale(gradient, shrink)
            if is_round:
                beside = advance(origin, direction, distance)
                slant = greatest(-dot(direction, normal), _LEAST_SLANT)
                on_tangent = advance(beside, direction, dot(subtract(beside, point), normal) / slant)
                moved = scale(gradient_at(kind, to_unit, stretch, subtract(on_tangent, centre)), shrink)
                # To first order, a unit vector changes only at right angles to itself.
                normal = advance(moved, normal, ONE - dot(moved, normal))
            weight = ONE / (np.float32(SAMPLES) * surface.coverage[lane]) if is_hit else ZERO
            store(surface.point, lane, advance(load(surface.point, lane), point, weight))
            store(surface.normal, lane, advance(load(surface.normal, lane), normal, weight))
