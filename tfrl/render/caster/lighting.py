"""OpenGL's fixed-function lighting, which is evaluated at vertices and interpolated between them.

A solid has so many vertices that each pixel's own point can stand in for them. A plane may have as few as nine, and
looks quite different if it is lit per pixel, so the vertices of its grid that surround the tile are lit instead.
"""

import numpy as np

from tfrl.render.caster.maths import (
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
    saturate,
    scale,
    store,
    subtract,
    transform,
    vector,
)
from tfrl.render.caster.records import DIRECT, LANES, MIRRORED, NOTHING, PLANE, Record, Scratch, Staged
from tfrl.render.caster.shadows import cast_shadows
from tfrl.render.caster.visibility import span
from tfrl.runtime.kernels import expand, kernel

# One SIMD register's worth. A tile that spans more vertices shows cells of a few pixels, and is lit per pixel.
_GRID_VERTICES = 16


@expand
def illuminate(staged: Staged, index: int, view: int, scratch: Scratch) -> None:
    """Sets `surface.colour` for one shape.

    As in GL, one round adds the lights that cast no shadow, and each other light has a round of its own, which is
    clamped to 1 on its own. Reflections and transparent shapes receive no shadows, so one round takes all their lights.
    """
    shape, surface = staged.shapes[index], scratch.surface[0]
    _place_vertices(shape, surface)
    for shadowing in range(NOTHING, staged.stage[0].light_count if view == DIRECT and shape.is_opaque else 0):
        if shadowing != NOTHING:
            if not staged.lights[shadowing].casts_shadow:
                continue
            cast_shadows(staged, shadowing, index, scratch)
        shine(staged, shape, view, shadowing, surface)
        _add_glow(surface)


@expand
def shine(staged: Staged, shape: Record, view: int, shadowing: int, surface: Record) -> None:
    """Sets `surface.glow` for one round: that of the light `shadowing`, or, for NOTHING, that of the other lights."""
    stage, lights = staged.stage[0], staged.lights
    colour = scale(vector(shape.colour), stage.reflectance if view == MIRRORED else ONE)
    takes_shadows = view == DIRECT and shape.is_opaque
    fill(surface.glow, scale(colour, shape.emission + stage.ambient if shadowing == NOTHING else ZERO))
    for light in range(stage.light_count):
        if shadowing == (light if takes_shadows and lights[light].casts_shadow else NOTHING):
            _add_light(lights[light], shape, colour, vector(staged.views[view].origin), surface)


@kernel
def fill(lanes: np.ndarray, value: Vector) -> None:
    """Sets every lane of [3, LANES] to one vector."""
    for lane in range(LANES):
        store(lanes, lane, value)


@kernel
def _place_vertices(shape: Record, surface: Record) -> None:
    """Chooses the points to be lit, and starts the surface off black and free of shadows."""
    for lane in range(LANES):
        store(surface.vertex, lane, load(surface.point, lane))
        store(surface.colour, lane, (ZERO, ZERO, ZERO))
        surface.lit[lane] = ONE
    surface.vertex_count, surface.grid_count = LANES, 0
    if shape.kind != PLANE:
        return

    centre, axes, size = vector(shape.centre), matrix(shape.axes), vector(shape.size)
    width, height = shape.cell[0], shape.cell[1]
    for lane in range(LANES):
        x, y, _ = transform(axes, subtract(load(surface.point, lane), centre))
        surface.on_grid[0, lane] = _grid_coordinate(x, width, size[0])
        surface.on_grid[1, lane] = _grid_coordinate(y, height, size[1])
    left, right = span(surface.on_grid[0], surface.coverage)
    bottom, top = span(surface.on_grid[1], surface.coverage)
    if not 0 < (right - left + 2) * (top - bottom + 2) <= _GRID_VERTICES:
        return
    surface.vertex_count = _GRID_VERTICES
    for row in range(bottom, top + 2):
        for column in range(left, right + 2):
            vertex, across, along = surface.grid_count, np.float32(column), np.float32(row)
            x, y = clamp(across * width, -size[0], size[0]), clamp(along * height, -size[1], size[1])
            store(surface.vertex, vertex, advance(centre, combine(axes, (x, y, ZERO)), ONE))
            surface.grid_vertex[0, vertex], surface.grid_vertex[1, vertex] = across, along
            surface.grid_count += 1


@kernel
def _grid_coordinate(position: Real, cell: Real, size: Real) -> Real:
    """Returns a position counted in cells. The outermost cells are cut off at ±size."""
    line = np.floor(clamp(position, -size, size) / cell)
    low, high = greatest(line * cell, -size), least((line + ONE) * cell, size)
    return line + clamp((position - low) / greatest(high - low, TINY), ZERO, ONE)


@kernel
def _add_light(light: Record, shape: Record, colour: Vector, eye: Vector, surface: Record) -> None:
    """Adds one light's share to `surface.glow`, by the Blinn-Phong model.

    strength · (colour · (ambient + diffuse · n·l) + specular · (n·h) ** shininess), where l points to the light and h
    halfway between l and the eye. A spot's strength is (cos of the angle to its axis) ** exponent inside its cone,
    over a quadratic in the distance.
    """
    position, axis, attenuation = vector(light.position), vector(light.direction), vector(light.attenuation)
    ambient, diffuse = multiply(colour, vector(light.ambient)), multiply(colour, vector(light.diffuse))
    specular, shininess = scale(vector(light.specular), shape.specular), shape.shininess
    is_spot, cos_cutoff, exponent = light.is_spot, light.cos_cutoff, light.exponent
    for lane in range(surface.vertex_count):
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
        highlight = power(dot(normalise(normal), halfway), shininess)
        reflected = advance(ambient, diffuse, greatest(facing, ZERO))
        reflected = advance(reflected, specular, highlight if facing > ZERO else ZERO)
        store(surface.glow, lane, advance(load(surface.glow, lane), reflected, strength))


@kernel
def _add_glow(surface: Record) -> None:
    """Adds the vertices' light to the pixels that are lit.

    GL cuts each cell of a plane into two triangles, along the diagonal u + v = 1. A vertex's weight at an offset of
    (u, v) cells is therefore the hat function max(0, 1 − max(|u|, |v|, |u + v|)).
    """
    if surface.grid_count == 0:
        for lane in range(LANES):
            glow = saturate(load(surface.glow, lane))
            store(surface.colour, lane, advance(load(surface.colour, lane), glow, surface.lit[lane]))
    for vertex in range(surface.grid_count):
        glow, column, row = (
            saturate(load(surface.glow, vertex)),
            surface.grid_vertex[0, vertex],
            surface.grid_vertex[1, vertex],
        )
        for lane in range(LANES):
            u, v = surface.on_grid[0, lane] - column, surface.on_grid[1, lane] - row
            weight = greatest(ONE - greatest(greatest(abs(u), abs(v)), abs(u + v)), ZERO)
            store(surface.colour, lane, advance(load(surface.colour, lane), glow, weight * surface.lit[lane]))
