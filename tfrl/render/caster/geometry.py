"""Where rays meet shapes, and the normals there.

Each shape is an affine image of a unit shape, so a ray o + t·d is carried into that shape's coordinates, which leaves
t as it is. Only the point of entry counts: like GL, which culls back faces, a ray that starts inside sees nothing.
"""

import numpy as np

from tfrl.render.caster.maths import (
    MISS,
    ONE,
    TINY,
    ZERO,
    Matrix,
    Real,
    Vector,
    advance,
    clamp,
    combine,
    cross,
    dot,
    greatest,
    least,
    load,
    matrix,
    subtract,
    transform,
    vector,
)
from tfrl.render.caster.records import BOX, CYLINDER, LANES, PLANE, Record
from tfrl.runtime.kernels import kernel

_NUDGE = np.float32(1e-8)  # Keeps a ray along the axis of a tube from dividing by zero.


@kernel
def intersect(shape: Record, rays: Record) -> None:
    """Sets `rays.hit` to the distance at which each ray enters the shape, or to MISS unless near < t < far."""
    kind, centre, to_unit, stretch = shape.kind, vector(shape.centre), matrix(shape.to_unit), shape.stretch
    # The kind is tested outside the loops, so that each of them is free of branches.
    if kind == PLANE:
        for lane in range(LANES):
            origin, direction = _unit_ray(rays, lane, centre, to_unit)
            rays.hit[lane] = _enter_square(origin, direction)
    elif kind == BOX:
        for lane in range(LANES):
            origin, direction = _unit_ray(rays, lane, centre, to_unit)
            rays.hit[lane] = _enter_cube(origin, direction)
    elif kind == CYLINDER:
        for lane in range(LANES):
            origin, direction = _unit_ray(rays, lane, centre, to_unit)
            rays.hit[lane] = _enter_cylinder(origin, direction)
    else:
        for lane in range(LANES):
            origin, direction = _unit_ray(rays, lane, centre, to_unit)
            rays.hit[lane] = _enter_capsule(origin, direction, stretch)
    for lane in range(LANES):
        hit = rays.hit[lane]
        rays.hit[lane] = hit if (hit > rays.near[lane]) & (hit < rays.far[lane]) else MISS


@kernel
def gradient_at(kind: int, to_unit: Matrix, stretch: Real, offset: Vector) -> Vector:
    """Returns a solid's outward normal, not of unit length, at an offset from its centre."""
    return combine(to_unit, _unit_normal(kind, transform(to_unit, offset), stretch))


@kernel
def _unit_ray(rays: Record, lane: int, centre: Vector, to_unit: Matrix) -> tuple[Vector, Vector]:
    return transform(to_unit, subtract(load(rays.origin, lane), centre)), transform(to_unit, load(rays.direction, lane))


@kernel
def _enter_square(origin: Vector, direction: Vector) -> Real:
    """The square z = 0, |x| ≤ 1, |y| ≤ 1, from either side."""
    distance = -origin[2] / direction[2]
    x, y, _ = advance(origin, direction, distance)
    return distance if (abs(x) <= ONE) & (abs(y) <= ONE) else MISS


@kernel
def _enter_cube(origin: Vector, direction: Vector) -> Real:
    """The cube is the intersection of three slabs: a ray enters it when it has entered all and left none."""
    x, y, z = _slab(origin[0], direction[0]), _slab(origin[1], direction[1]), _slab(origin[2], direction[2])
    entry = greatest(greatest(x[0], y[0]), z[0])
    return entry if entry <= least(least(x[1], y[1]), z[1]) else MISS


@kernel
def _enter_cylinder(origin: Vector, direction: Vector) -> Real:
    """The cylinder is the intersection of the tube x² + y² ≤ 1 and the slab |z| ≤ 1."""
    tube, slab = _ball((origin[0], origin[1], ZERO), (direction[0], direction[1], ZERO)), _slab(origin[2], direction[2])
    entry = greatest(tube[0], slab[0])
    return entry if entry <= least(tube[1], slab[1]) else MISS


@kernel
def _enter_capsule(origin: Vector, direction: Vector, stretch: Real) -> Real:
    """The capsule is a ball swept along |z| ≤ stretch; a sphere or an ellipsoid has no stretch.

    A ray first touches the ball that is nearest to the height at which it enters the endless tube.
    """
    tube_entry, _ = _ball((origin[0], origin[1], ZERO), (direction[0], direction[1], ZERO))
    height = clamp(origin[2] + tube_entry * direction[2], -stretch, stretch)
    entry, _ = _ball((origin[0], origin[1], origin[2] - height), direction)
    return entry


@kernel
def _slab(origin: Real, direction: Real) -> tuple[Real, Real]:
    """Returns the interval of t in which |o + t·d| ≤ 1."""
    inverse = ONE / (direction if abs(direction) > TINY else TINY)
    return -origin * inverse - abs(inverse), -origin * inverse + abs(inverse)


@kernel
def _ball(origin: Vector, direction: Vector) -> tuple[Real, Real]:
    """Returns the interval of t in which ‖o + t·d‖ ≤ 1, or (MISS, −MISS).

    t = (−o·d ± √(d·d − ‖o × d‖²)) / d·d. Unlike the schoolbook discriminant, this one keeps its precision for thin
    shapes that are far away.
    """
    direction = (direction[0] + _NUDGE, direction[1], direction[2])
    squared_length, moment = dot(direction, direction), cross(origin, direction)
    discriminant = squared_length - dot(moment, moment)
    inverse = ONE / squared_length
    middle, half_chord = -dot(origin, direction) * inverse, np.sqrt(greatest(discriminant, TINY)) * inverse
    return (middle - half_chord, middle + half_chord) if discriminant >= ZERO else (MISS, -MISS)


@kernel
def _unit_normal(kind: int, point: Vector, stretch: Real) -> Vector:
    """Returns the outward normal at a point on a unit solid."""
    x, y, z = point
    on_cube_end = (abs(z) >= abs(x)) & (abs(z) >= abs(y))
    on_cube_side = (x, ZERO, ZERO) if abs(x) > abs(y) else (ZERO, y, ZERO)
    of_cube = (ZERO, ZERO, z) if on_cube_end else on_cube_side
    of_cylinder = (ZERO, ZERO, z) if z * z > x * x + y * y else (x, y, ZERO)
    of_capsule = (x, y, z - clamp(z, -stretch, stretch))
    return of_cube if kind == BOX else of_cylinder if kind == CYLINDER else of_capsule
