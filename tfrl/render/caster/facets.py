"""Shades meshes as GL does: light is evaluated at a triangle's corners, and interpolated to the pixel's centre.

A pixel's samples may show up to four triangles of a mesh. Each round shades one of them in every pixel of the tile.
"""

import numpy as np

from tfrl.render.caster.lighting import fill, shine
from tfrl.render.caster.maths import (
    MISS,
    ONE,
    TINY,
    ZERO,
    Vector,
    advance,
    clamp,
    combine,
    cross,
    dot,
    greatest,
    load,
    matrix,
    multiply,
    normalise,
    point_at,
    saturate,
    scale,
    store,
    subtract,
    vector,
)
from tfrl.render.caster.mesh_records import Meshes
from tfrl.render.caster.records import DIRECT, LANES, NOTHING, SAMPLES, Record, Scratch, Staged
from tfrl.render.caster.shadows import cast_shadows
from tfrl.render.caster.texturing import sample, tint
from tfrl.runtime.kernels import expand, kernel

_NO_FACE = np.int32(NOTHING)
_MAGNIFICATION = np.float32(1e6)  # Keeps the squared area of a tiny triangle above TINY.
_SAMPLE_SHARE = np.float32(1 / SAMPLES)


@kernel
def shade_mesh(meshes: Meshes | None, staged: Staged, index: int, view: int, scratch: Scratch) -> bool:
    """Sets `surface.colour` from the samples' hits. Returns False, and does nothing, for other shapes."""
    if meshes is None:
        return False
    mesh, shape, facets, surface = meshes.uses[index], staged.shapes[index], meshes.facets[0], scratch.surface[0]
    if mesh.face_count == 0:
        return False
    centres, lookup = scratch.rays[0], scratch.lookup[0]
    _queue_triangles(scratch.samples[view], centres, facets)
    is_first = True
    while _take_triangles(facets, surface):
        _read_corners(meshes, mesh, facets)
        _place_corners(mesh, facets)
        _locate(staged.views[view], facets, surface)
        _illuminate(staged, shape, view, is_first, facets, scratch)
        is_first = False
        if shape.texture != NOTHING:
            _map_facets(staged.stage[0], staged.views[view], facets, lookup)
            sample(staged.textures[shape.texture], staged.texels, lookup)
            tint(lookup, surface)
        _add_round(surface, facets)
    for lane in range(LANES):
        coverage = surface.coverage[lane] = facets.coverage[lane]
        store(surface.colour, lane, scale(load(facets.colour, lane), ONE / greatest(coverage, TINY)))
    return True


@kernel
def _queue_triangles(samples: np.ndarray, centres: Record, facets: Record) -> None:
    for index in range(SAMPLES):
        rays = samples[index]
        for lane in range(LANES):
            face = rays.face[lane]
            facets.waiting[index, lane] = face if rays.hit[lane] < MISS else _NO_FACE
    for lane in range(LANES):
        store(facets.direction, lane, load(centres.direction, lane))  # Shadows will need those rays' memory.
        store(facets.colour, lane, (ZERO, ZERO, ZERO))
        facets.coverage[lane] = ZERO


@kernel
def _take_triangles(facets: Record, surface: Record) -> bool:
    """Chooses a waiting triangle for each pixel, with the share of samples that show it. Returns whether any was."""
    is_any = False
    for lane in range(LANES):
        face, coverage = _NO_FACE, ZERO
        for index in range(SAMPLES):
            face = max(face, facets.waiting[index, lane])
        for index in range(SAMPLES):
            waiting = facets.waiting[index, lane]
            coverage += _SAMPLE_SHARE if (waiting == face) & (face != _NO_FACE) else ZERO
            facets.waiting[index, lane] = _NO_FACE if waiting == face else waiting
        facets.face[lane], surface.coverage[lane] = face, coverage
        is_any |= face != _NO_FACE
    return is_any


@kernel
def _read_corners(meshes: Meshes, mesh: Record, facets: Record) -> None:
    """Fetches the chosen triangles, in the mesh's own coordinates. A pixel without one gets the mesh's first."""
    vertices, normals = meshes.vertices[mesh.first_vertex :], meshes.normals[mesh.first_normal :]
    texcoords, has_texcoords = meshes.texcoords[mesh.first_texcoord :], mesh.has_texcoords
    for lane in range(LANES):
        face = np.uint64(mesh.first_face + max(facets.face[lane], 0))
        for corner in range(3):
            store(facets.corner[corner], lane, point_at(vertices, meshes.faces[face, corner]))
            store(facets.normal[corner], lane, point_at(normals, meshes.face_normals[face, corner]))
            if has_texcoords:
                texcoord = meshes.face_texcoords[face, corner]
                store(facets.texcoord[corner], lane, (texcoords[texcoord, 0], texcoords[texcoord, 1], ZERO))


@kernel
def _place_corners(mesh: Record, facets: Record) -> None:
    """Carries corners and normals into the world, having mapped the texture and sharpened the creases."""
    centre, axes, crease = vector(mesh.centre), matrix(mesh.axes), mesh.crease
    factors, shift = vector(mesh.texture_scale), vector(mesh.texture_shift)
    for lane in range(LANES):
        a, b, c = _corners(facets, lane)
        flat = cross(subtract(b, a), subtract(c, a))
        store(facets.flat_normal, lane, normalise(scale(flat, _MAGNIFICATION)))
    for corner in range(3):
        points, normals, texcoords = facets.corner[corner], facets.normal[corner], facets.texcoord[corner]
        sources = texcoords if mesh.has_texcoords else points
        for lane in range(LANES):
            store(texcoords, lane, advance(shift, multiply(load(sources, lane), factors), ONE))
        for lane in range(LANES):
            smooth, flat = load(normals, lane), load(facets.flat_normal, lane)
            store(normals, lane, combine(axes, flat if dot(smooth, flat) < crease else smooth))
            store(points, lane, advance(centre, combine(axes, load(points, lane)), ONE))


@kernel
def _corners(facets: Record, lane: int) -> tuple[Vector, Vector, Vector]:
    return load(facets.corner[0], lane), load(facets.corner[1], lane), load(facets.corner[2], lane)


@kernel
def _weigh(corners: tuple[Vector, Vector, Vector], eye: Vector, direction: Vector) -> Vector:
    """Returns the barycentric coordinates of the point where a ray meets a triangle's plane, by Cramer's rule."""
    a, b, c = corners
    to_b, to_c, to_eye = subtract(b, a), subtract(c, a), subtract(eye, a)
    inverse = ONE / dot(direction, cross(to_c, to_b))
    of_b, of_c = dot(direction, cross(to_c, to_eye)) * inverse, dot(direction, cross(to_eye, to_b)) * inverse
    return ONE - of_b - of_c, of_b, of_c


@kernel
def _locate(view: Record, facets: Record, surface: Record) -> None:
    """Weighs the corners where each pixel's central ray meets its triangle's plane, which may be off the triangle.

    The point that asks for shadows is moved back onto it, since in a hollow it would lie under the next triangle.
    """
    eye = vector(view.origin)
    for lane in range(LANES):
        a, b, c = _corners(facets, lane)
        weights = _weigh((a, b, c), eye, load(facets.direction, lane))
        store(facets.weight, lane, weights)
        inner = (greatest(weights[0], ZERO), greatest(weights[1], ZERO), greatest(weights[2], ZERO))
        store(surface.point, lane, combine((a, b, c), scale(inner, ONE / (inner[0] + inner[1] + inner[2]))))
        store(surface.colour, lane, (ZERO, ZERO, ZERO))
        surface.lit[lane] = ONE
    surface.vertex_count = LANES


@expand
def _illuminate(staged: Staged, shape: Record, view: int, is_first: bool, facets: Record, scratch: Scratch) -> None:
    """Sets `surface.colour` in the manner of `lighting.illuminate`. A pixel's first triangle decides its shadows."""
    surface = scratch.surface[0]
    for shadowing in range(NOTHING, staged.stage[0].light_count if view == DIRECT and shape.is_opaque else 0):
        if shadowing != NOTHING:
            if not staged.lights[shadowing].casts_shadow:
                continue
            if is_first:
                cast_shadows(staged, shadowing, NOTHING, scratch)
                _copy(surface.lit, facets.lit[shadowing])
            _copy(facets.lit[shadowing], surface.lit)
        fill(facets.glow, (ZERO, ZERO, ZERO))
        for corner in range(3):
            _choose_corner(facets, corner, surface)
            shine(staged, shape, view, shadowing, surface)
            _add_corner(surface, corner, facets)
        _add_lit(facets, surface)


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for lane in range(LANES):
        target[lane] = source[lane]


@kernel
def _choose_corner(facets: Record, corner: int, surface: Record) -> None:
    points, normals = facets.corner[corner], facets.normal[corner]
    for lane in range(LANES):
        store(surface.vertex, lane, load(points, lane))
        store(surface.normal, lane, load(normals, lane))


@kernel
def _add_corner(surface: Record, corner: int, facets: Record) -> None:
    weights = facets.weight[corner]
    for lane in range(LANES):
        store(facets.glow, lane, advance(load(facets.glow, lane), saturate(load(surface.glow, lane)), weights[lane]))


@kernel
def _add_lit(facets: Record, surface: Record) -> None:
    for lane in range(LANES):
        red, green, blue = load(facets.glow, lane)
        glow = (clamp(red, ZERO, ONE), clamp(green, ZERO, ONE), clamp(blue, ZERO, ONE))
        store(surface.colour, lane, advance(load(surface.colour, lane), glow, surface.lit[lane]))


@kernel
def _map_facets(stage: Record, view: Record, facets: Record, lookup: Record) -> None:
    """Finds each pixel's texture coordinates, and their steps to the next pixels on the same triangle."""
    eye, axes = vector(view.origin), matrix(view.axes)
    right, down = scale(axes[0], stage.pixel[0]), scale(axes[1], -stage.pixel[1])
    for lane in range(LANES):
        corners, direction, weights = _corners(facets, lane), load(facets.direction, lane), load(facets.weight, lane)
        texcoords = (load(facets.texcoord[0], lane), load(facets.texcoord[1], lane), load(facets.texcoord[2], lane))
        to_right = subtract(_weigh(corners, eye, advance(direction, right, ONE)), weights)
        to_below = subtract(_weigh(corners, eye, advance(direction, down, ONE)), weights)
        store(lookup.coordinates, lane, combine(texcoords, weights))
        store(lookup.step_right, lane, combine(texcoords, to_right))
        store(lookup.step_down, lane, combine(texcoords, to_below))


@kernel
def _add_round(surface: Record, facets: Record) -> None:
    for lane in range(LANES):
        share, (red, green, blue) = surface.coverage[lane], load(surface.colour, lane)
        colour = (clamp(red, ZERO, ONE), clamp(green, ZERO, ONE), clamp(blue, ZERO, ONE))  # NaN becomes 0.
        store(facets.colour, lane, advance(load(facets.colour, lane), colour, share))
        facets.coverage[lane] += share
