"""OpenGL's fixed-function lighting, and shadows."""

import numpy as np

from tfrl.render.caster.compiling import inline, kernel
from tfrl.render.caster.maths import (
    MISS,
    ONE,
    TINY,
    ZERO,
    Real,
    Vector,
    advance,
    clamp,
    combine,
    dot,
    greatest,
    least,
    load,
    matrix,
    multiply,
    normalise,
    power,
    scale,
    store,
    subtract,
    transform,
    vector,
)
from tfrl.render.caster.records import LANES, PLANE, Record

_SHADOW_BIAS = np.float32(0.9995)  # Keeps surfaces that coincide from shadowing each other.


@kernel
def fill(lanes: np.ndarray, value: Vector) -> None:
    """Sets every lane of [3, LANES] to one vector."""
    for lane in range(LANES):
        store(lanes, lane, value)


@kernel
def place_vertices(shape: Record, corner: int, surface: Record) -> None:
    """Chooses where each pixel's light is evaluated, and the weight of that place.

    GL lights vertices and interpolates between them. A solid has so many that the pixel's own point will do. A plane
    may have only nine, so its pixels take light from each `corner` (0, 1, 2) of their triangle in turn.
    """
    if shape.kind != PLANE:
        for lane in range(LANES):
            store(surface.vertex, lane, load(surface.point, lane))
            surface.weight[lane] = ONE
        return
    centre, axes, size, cell = (
        vector(shape.centre),
        matrix(shape.axes),
        vector(shape.size),
        (shape.cell[0], shape.cell[1]),
    )
    for lane in range(LANES):
        x, y, _ = transform(axes, subtract(load(surface.point, lane), centre))
        left, right, across = _find_cell(x, cell[0], size[0])
        bottom, top, along = _find_cell(y, cell[1], size[1])
        # The diagonal from (right, bottom) to (left, top) divides a cell into two triangles.
        excess = across + along - ONE
        x = right if (corner == 0) | ((corner == 2) & (excess > ZERO)) else left
        y = top if (corner == 1) | ((corner == 2) & (excess > ZERO)) else bottom
        on_diagonal = (across if corner == 0 else along) - greatest(excess, ZERO)
        store(surface.vertex, lane, advance(centre, combine(axes, (x, y, ZERO)), ONE))
        surface.weight[lane] = abs(excess) if corner == 2 else on_diagonal


@inline
def _find_cell(position: Real, cell: Real, size: Real) -> tuple[Real, Real, Real]:
    """Returns the grid lines on either side of a position within ±size, and the share of the way between them."""
    line = np.floor(clamp(position, -size, size) / cell) * cell
    low, high = greatest(line, -size), least(line + cell, size)
    return low, high, clamp((position - low) / greatest(high - low, TINY), ZERO, ONE)


@kernel
def add_light(light: Record, shape: Record, colour: Vector, eye: Vector, surface: Record) -> None:
    """Adds one light's share to `surface.glow`, by the Blinn-Phong model.

    strength · (colour · (ambient + diffuse · n·l) + specular · (n·h) ** shininess), where l points to the light and h
    halfway between l and the eye. A spot's strength is (cos of the angle to its axis) ** exponent inside its cone,
    over a quadratic in the distance.
    """
    position, axis, attenuation = vector(light.position), vector(light.direction), vector(light.attenuation)
    ambient, diffuse = multiply(colour, vector(light.ambient)), multiply(colour, vector(light.diffuse))
    specular, shininess = scale(vector(light.specular), shape.specular), shape.shininess
    is_spot, cos_cutoff, exponent = light.is_spot, light.cos_cutoff, light.exponent
    for lane in range(LANES):
        vertex, normal = load(surface.vertex, lane), load(surface.normal, lane)
        to_light, strength = scale(axis, -ONE), ONE
        if is_spot:
            offset = subtract(position, vertex)
            to_light = normalise(offset)
            distance, cosine = dot(offset, to_light), -dot(to_light, axis)
            strength = power(cosine, exponent) / dot(attenuation, (ONE, distance, distance * distance))
            strength = strength if cosine >= cos_cutoff else ZERO
        facing = dot(normal, to_light)
        halfway = normalise(advance(to_light, normalise(subtract(eye, vertex)), ONE))
        highlight = power(dot(normal, halfway), shininess)
        reflected = advance(ambient, diffuse, greatest(facing, ZERO))
        reflected = advance(reflected, specular, highlight if facing > ZERO else ZERO)
        store(surface.glow, lane, advance(load(surface.glow, lane), reflected, strength))


@kernel
def add_glow(surface: Record, is_shadowed: bool) -> None:
    """Adds `surface.glow`, which GL clamps at each vertex, to the pixels' colour."""
    for lane in range(LANES):
        red, green, blue = load(surface.glow, lane)
        lit = surface.lit[lane]
        weight = surface.weight[lane] * (lit if is_shadowed else ONE)
        glow = (least(red, ONE), least(green, ONE), least(blue, ONE))
        store(surface.colour, lane, advance(load(surface.colour, lane), glow, weight))


@kernel
def aim_from_light(light: Record, view: Record, near: Real, surface: Record, rays: Record) -> None:
    """Sends a ray from the light to each pixel's point, and starts with every pixel lit."""
    origin, axes, is_spot, reach = vector(view.origin), matrix(view.axes), light.is_spot, light.shadow_reach
    for lane in range(LANES):
        offset = subtract(load(surface.point, lane), origin)
        x, y, depth = transform(axes, offset)
        shrink = ONE / greatest(depth, near) if is_spot else ONE
        x, y = x * shrink, y * shrink
        is_mapped = (abs(x) < reach) & (abs(y) < reach) & (surface.coverage[lane] > ZERO)
        surface.across_light[0, lane], surface.across_light[1, lane] = x if is_mapped else MISS, y
        surface.lit[lane] = ONE
        store(rays.origin, lane, origin if is_spot else advance(origin, combine(axes, (x, y, ZERO)), ONE))
        store(rays.direction, lane, scale(offset, shrink) if is_spot else axes[2])
        rays.near[lane], rays.far[lane] = near, depth * _SHADOW_BIAS if is_mapped else ZERO


@kernel
def may_shadow(caster: Record, view: int, surface: Record) -> bool:
    """Returns whether any pixel's point lies within the caster's rectangle in a light's view."""
    left, right = caster.bounds[view, 0], caster.bounds[view, 1]
    bottom, top = caster.bounds[view, 2], caster.bounds[view, 3]
    inside = False
    for lane in range(LANES):
        x, y = surface.across_light[0, lane], surface.across_light[1, lane]
        inside |= (x >= left) & (x <= right) & (y >= bottom) & (y <= top)
    return inside


@kernel
def darken(rays: Record, surface: Record) -> None:
    """Puts the pixels whose ray from the light has just hit a shape in shadow."""
    for lane in range(LANES):
        surface.lit[lane] *= ZERO if rays.hit[lane] < MISS else ONE
