"""Shadows: one ray from the light to each pixel's point, within the field that GL's shadow map covers."""

import numpy as np

from tfrl.render.caster.maths import (
    MISS,
    ONE,
    ZERO,
    Real,
    advance,
    combine,
    greatest,
    least,
    load,
    matrix,
    scale,
    store,
    subtract,
    transform,
    vector,
)
from tfrl.render.caster.records import FIRST_LIGHT, LANES, Record, Scratch, Staged
from tfrl.render.caster.triangles import meet
from tfrl.render.caster.visibility import overlaps, span
from tfrl.runtime.kernels import expand, kernel

_BIAS = np.float32(0.9995)  # Keeps surfaces that coincide from shadowing each other.
_MAP_STEPS = np.float32(4096)  # Positions on the shadow map are rounded, for culling only: integers compare faster.


@expand
def cast_shadows(staged: Staged, light: int, receiver: int, scratch: Scratch) -> None:
    """Sets `surface.lit` to 0 or 1 for one light. A convex `receiver` cannot shadow its own lit side."""
    stage, view, surface, rays = staged.stage[0], FIRST_LIGHT + light, scratch.surface[0], scratch.rays[0]
    _aim_from_light(staged.lights[light], staged.views[view], stage.near, surface, rays)
    rectangle = _enclose(staged.lights[light], surface, rays, scratch.tile[0].bounds[view])
    for index in range(stage.shape_count):
        if index != receiver and overlaps(staged.shapes[index].bounds[view], rectangle):
            meet(staged, index, view, rays)
            _darken(rays, surface)


@kernel
def _aim_from_light(light: Record, view: Record, near: Real, surface: Record, rays: Record) -> None:
    """Sends a ray from the light to each pixel's point that the map covers, and starts with every pixel lit."""
    origin, axes, is_spot, reach = vector(view.origin), matrix(view.axes), light.is_spot, light.shadow_reach
    steps = _MAP_STEPS / reach
    for lane in range(LANES):
        offset = subtract(load(surface.point, lane), origin)
        x, y, depth = transform(axes, offset)
        shrink = ONE / greatest(depth, near) if is_spot else ONE
        x, y = x * shrink, y * shrink
        is_mapped = (abs(x) < reach) & (abs(y) < reach) & (surface.coverage[lane] > ZERO)
        surface.on_shadow_map[0, lane], surface.on_shadow_map[1, lane] = x * steps, y * steps
        surface.lit[lane] = ONE
        store(rays.origin, lane, origin if is_spot else advance(origin, combine(axes, (x, y, ZERO)), ONE))
        store(rays.direction, lane, scale(offset, shrink) if is_spot else axes[2])
        rays.near[lane], rays.far[lane] = near, depth * _BIAS if is_mapped else ZERO


@kernel
def _enclose(light: Record, surface: Record, rays: Record, bounds: np.ndarray) -> tuple[Real, Real, Real, Real]:
    """Returns a rectangle around the rays in the light's view, and widens the tile's `bounds` to hold it."""
    columns, rows = span(surface.on_shadow_map[0], rays.far), span(surface.on_shadow_map[1], rays.far)
    step = light.shadow_reach / _MAP_STEPS
    left, right = np.float32(columns[0]) * step, np.float32(columns[1] + 1) * step
    bottom, top = np.float32(rows[0]) * step, np.float32(rows[1] + 1) * step
    bounds[0], bounds[1] = least(bounds[0], left), greatest(bounds[1], right)
    bounds[2], bounds[3] = least(bounds[2], bottom), greatest(bounds[3], top)
    return left, right, bottom, top


@kernel
def _darken(rays: Record, surface: Record) -> None:
    """Puts the pixels whose ray from the light has just hit a shape in shadow."""
    for lane in range(LANES):
        surface.lit[lane] *= ZERO if rays.hit[lane] < MISS else ONE
