"""Shades meshes as GL does: light is evaluated at a triangle's corners, and interpolated to the pixel's centre.

A pixel's samples may show up to four triangles of a mesh. Each pair of a pixel and a triangle is a fragment, and a
tile's fragments are packed into lanes, so that a mesh that covers little of it costs little.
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
_REGISTER = 16  # Lanes are lit by whole SIMD registers.
_SAMPLE_SHARE = np.float32(1 / SAMPLES)


@kernel
def shade_mesh(meshes: Meshes | None, staged: Staged, index: int, view: int, scratch: Scratch) -> bool:
    """Sets `surface.colour` from the samples' hits. Returns False, and does nothing, for other shapes."""
    if meshes is None:
        return False
    mesh, shape, facets, surface = meshes.uses[index], staged.shapes[index], meshes.facets[0], scratch.surface[0]
    if mesh.face_count == 0:
        return False
    lookup = scratch.lookup[0]
    _list_fragments(scratch.samples[view], scratch.rays[0], facets)
    for start in range(0, facets.fragment_count, LANES):
        count = min(facets.fragment_count - start, LANES)
        _read_fragments(meshes, mesh, start, count, facets)
        _place_corners(mesh, facets)
        _locate(staged.views[view], facets, surface)
        surface.vertex_count = (count + _REGISTER - 1) // _REGISTER * _REGISTER
        _illuminate(staged, shape, view, start, count, facets, scratch)
        if shape.texture != NOTHING:
            _map_facets(staged.stage[0], staged.views[view], facets, lookup)
            sample(staged.textures[shape.texture], staged.texels, lookup)
            tint(lookup, surface)
        _add_fragments(surface, start, count, facets)
    for lane in range(LANES):
        coverage = surface.coverage[lane] = facets.coverage[lane]
        store(surface.colour, lane, scale(load(facets.colour, lane), ONE / greatest(coverage, TINY)))
    return True


@kernel
def _list_fragments(samples: np.ndarray, centres: Record, facets: Record) -> None:
    """Lists every pixel's first fragment, then the second ones, and so on."""
    for index in range(SAMPLES):
        rays = samples[index]
        for lane in range(LANES):
            face = rays.face[lane]
            facets.shown[index, lane] = face if rays.hit[lane] < MISS else _NO_FACE
    for lane in range(LANES):
        store(facets.centres, lane, load(centres.direction, lane))  # Shadows will need those rays' memory.
        store(facets.colour, lane, (ZERO, ZERO, ZERO))
        facets.coverage[lane] = ZERO
    count = 0
    for turn in range(SAMPLES):
        before = count
        for lane in range(LANES):
            face, share = _NO_FACE, ZERO
            for index in range(SAMPLES):
                face = max(face, facets.shown[index, lane])
            if face != _NO_FACE:
                for index in range(SAMPLES):
                    shown = facets.shown[index, lane]
                    share += _SAMPLE_SHARE if shown == face else ZERO
                    facets.shown[index, lane] = _NO_FACE if shown == face else shown
                facets.pixel[count], facets.face[count], facets.share[count] = lane, face, share
                count += 1
        if turn == 0:
            facets.pixel_count = count
        if count == before:
            break
    facets.fragment_count = count


@kernel
def _read_fragments(meshes: Meshes, mesh: Record, start: int, count: int, facets: Record) -> None:
    """Fills lanes with fragments' rays and triangles, the latter in the mesh's own coordinates."""
    vertices, normals = meshes.vertices[mesh.first_vertex :], meshes.normals[mesh.first_normal :]
    texcoords, has_texcoords = meshes.texcoords[mesh.first_texcoord :], mesh.has_texcoords
    for lane in range(count, LANES if has_texcoords else 0):  # Old texcoords would be scaled until they are subnormal.
        for corner in range(3):
            store(facets.texcoord[corner], lane, (ZERO, ZERO, ZERO))
    for lane in range(count):
        store(facets.direction, lane, load(facets.centres, facets.pixel[start + lane]))
        face = np.uint64(mesh.first_face + facets.face[start + lane])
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
    """Weighs the corners where each fragment's central ray meets its triangle's plane, which may be off the triangle.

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


@expand
def _illuminate(
    staged: Staged, shape: Record, view: int, start: int, count: int, facets: Record, scratch: Scratch
) -> None:
    """Sets `surface.colour` in the manner of `lighting.illuminate`. A pixel's first fragment decides its shadows."""
    surface = scratch.surface[0]
    for shadowing in range(NOTHING, staged.stage[0].light_count if view == DIRECT and shape.is_opaque else 0):
        if shadowing != NOTHING:
            if not staged.lights[shadowing].casts_shadow:
                continue
            if start == 0:
                for lane in range(LANES):
                    surface.coverage[lane] = ONE if lane < facets.pixel_count else ZERO
                cast_shadows(staged, shadowing, NOTHING, scratch)
                for lane in range(facets.pixel_count):
                    facets.lit[shadowing, facets.pixel[lane]] = surface.lit[lane]
            for lane in range(count):
                surface.lit[lane] = facets.lit[shadowing, facets.pixel[start + lane]]
        fill(facets.glow, (ZERO, ZERO, ZERO))
        for corner in range(3):
            _choose_corner(facets, corner, surface)
            shine(staged, shape, view, shadowing, surface)
            _add_corner(surface, corner, facets)
        _add_lit(facets, surface)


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
        glow = _clamped(load(facets.glow, lane))
        store(surface.colour, lane, advance(load(surface.colour, lane), glow, surface.lit[lane]))


@kernel
def _map_facets(stage: Record, view: Record, facets: Record, lookup: Record) -> None:
    """Finds each fragment's texture coordinates, and their steps to the next pixels on the same triangle."""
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
def _add_fragments(surface: Record, start: int, count: int, facets: Record) -> None:
    for lane in range(count):
        pixel, share = facets.pixel[start + lane], facets.share[start + lane]
        store(facets.colour, pixel, advance(load(facets.colour, pixel), _clamped(load(surface.colour, lane)), share))
        facets.coverage[pixel] += share


@kernel
def _clamped(colour: Vector) -> Vector:
    """Brings a colour that was extrapolated, or is NaN, into the range from 0 to 1."""
    return clamp(colour[0], ZERO, ONE), clamp(colour[1], ZERO, ONE), clamp(colour[2], ZERO, ONE)
