"""Shadows: one ray from the light to each pixel's point, within the field that GL's shadow map covers."""

import numpy as np

from tfrl.render.caster.compiling import expand, kernel
from tfrl.render.caster.geometry import intersect
from tfrl.render.caster.maths import (
    MISS,
    ONE,
    ZERO,
    Real,
    advance,
    combine,
    greatest,
    load,
    matrix,
    scale,
    store,
    subtract,
    transform,
    vector,
)
from tfrl.render.caster.records import FIRST_LIGHT, LANES, Record, Scratch, Staged

_BIAS = np.float32(0.9995)  # Keeps surfaces that coincide from shadowing each other.


@expand
def cast_shadows(staged: Staged, light: int, receiver: int, scratch: Scratch) -> None:
    """Sets `surface.lit` to 0 or 1 for one light. Shapes are convex, so none can shadow its own lit side."""
    stage, view, surface, rays = staged.stage[0], FIRST_LIGHT + light, scratch.surface[0], scratch.rays[0]
    _aim_from_light(staged.lights[light], staged.views[view], stage.near, surface, rays)
    for index in range(stage.shape_count):
        if index != receiver and _may_shadow(staged.shapes[index], view, surface):
            intersect(staged.shapes[index], rays)
            _darken(rays, surface)


@kernel
def _aim_from_light(light: Record, view: Record, near: Real, surface: Record, rays: Record) -> None:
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
        rays.near[lane], rays.far[lane] = near, depth * _BIAS if is_mapped else ZERO


@kernel
def _may_shadow(caster: Record, view: int, surface: Record) -> bool:
    """Returns whether any pixel's point lies within the caster's rectangle in a light's view."""
    left, right = caster.bounds[view, 0], caster.bounds[view, 1]
    bottom, top = caster.bounds[view, 2], caster.bounds[view, 3]
    inside = False
    for lane in range(LANES):
        x, y = surface.across_light[0, lane], surface.across_light[1, lane]
        inside |= (x >= left) & (x <= right) & (y >= bottom) & (y <= top)
    return inside


@kernel
def _darken(rays: Record, surface: Record) -> None:
    """Puts the pixels whose ray from the light has just hit a shape in shadow."""
    for lane in range(LANES):
        surface.lit[lane] *= ZERO if rays.hit[lane] < MISS else ONE
