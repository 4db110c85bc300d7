"""Turns MuJoCo's scene into the frame's views, lights and shapes, and finds where each shape appears in each view."""

import numpy as np

from tfrl.render.caster.maths import (
    HALF,
    MISS,
    ONE,
    TINY,
    ZERO,
    Matrix,
    Real,
    Vector,
    advance,
    assign,
    combine,
    cross,
    dot,
    greatest,
    least,
    matrix,
    multiply,
    normalise,
    reflect,
    scale,
    subtract,
    transform,
    vector,
)
from tfrl.render.caster.records import (
    CAPSULE,
    DIRECT,
    FIRST_LIGHT,
    MAX_LIGHTS,
    MIRRORED,
    NOTHING,
    PLANE,
    Record,
    Scenes,
    Staged,
)
from tfrl.runtime.kernels import expand, kernel

# MuJoCo's numbers for an object type, a category and two types of light.
_GEOM_OBJECT, _DECORATION, _SPOT, _DIRECTIONAL = 5, 4, 0, 1

# The conventions of MuJoCo's GL renderer.
_OPAQUE_FROM = 0.995
_OPACITY_FROM_BEHIND = 0.3
_AMBIENT_WITHOUT_LIGHTS = 0.3
_MAX_SHININESS = 128
_MAX_PLANE_CELLS = 200
_ENDLESS_REACH = 1.05  # As a share of the far clip.
_MAX_SHADOW_HALF_ANGLE = np.float32(80)


@expand
def set_stage(scenes: Scenes, slot: int, staged: Staged) -> None:
    """Fills `staged` from one of MuJoCo's scenes, leaving out the model's geoms that are replaced."""
    geoms, scene_lights = scenes.geoms[slot, : scenes.counts[slot, 0]], scenes.lights[slot, : scenes.counts[slot, 1]]
    eyes, replaced = scenes.eyes[slot], scenes.replaced
    stage, views, lights, shapes = staged.stage[0], staged.views, staged.lights, staged.shapes
    _place_camera(eyes[0], eyes[1], stage, views[DIRECT])
    eye = vector(views[DIRECT].origin)

    stage.light_count = 0
    for source in scene_lights:
        if stage.light_count < MAX_LIGHTS and (source.type == _SPOT or source.type == _DIRECTIONAL):
            _place_light(source, stage, lights[stage.light_count], views[FIRST_LIGHT + stage.light_count])
            stage.light_count += 1
    stage.ambient = 0 if stage.light_count else _AMBIENT_WITHOUT_LIGHTS

    stage.shape_count, stage.mirror = 0, NOTHING
    for geom in geoms:
        if geom.objtype == _GEOM_OBJECT and replaced[geom.objid]:
            continue
        shape = shapes[stage.shape_count]
        _place_shape(geom, stage.far, shape)
        _dress_shape(geom, eye, shape)
        if stage.mirror == NOTHING and shape.kind == PLANE and shape.is_opaque and geom.reflectance > 0:
            stage.mirror, stage.reflectance = stage.shape_count, geom.reflectance
            _mirror_view(views[DIRECT], shape, views[MIRRORED])
        stage.shape_count += 1

    for index in range(stage.shape_count):
        shape = shapes[index]
        for view in range(FIRST_LIGHT + stage.light_count):
            is_seen = appears_in(view, shape, staged)
            _find_bounds(shape, views[view], stage.near, is_seen, shape.bounds[view])
    stage.stroke_count = _order_strokes(shapes, stage.shape_count, staged.strokes)


@kernel
def _place_camera(left: Record, right: Record, stage: Record, view: Record) -> None:
    """MuJoCo describes a camera as a pair of parallel eyes; the picture is taken from between them."""
    forward, up = vector(left.forward), vector(left.up)
    assign(view.origin, scale(advance(vector(left.pos), vector(right.pos), ONE), HALF))
    _set_axes(view, (cross(forward, up), up, forward))
    view.has_perspective = True
    stage.near, stage.far = left.frustum_near, left.frustum_far
    height = (left.frustum_top - left.frustum_bottom) / stage.near
    width = 2 * left.frustum_width / stage.near if left.frustum_width else height * stage.width / stage.height
    stage.corner[0] = HALF * ((left.frustum_center + right.frustum_center) / stage.near - width)
    stage.corner[1] = left.frustum_top / stage.near
    stage.pixel[0], stage.pixel[1] = width / stage.width, height / stage.height


@kernel
def _mirror_view(camera: Record, mirror: Record, view: Record) -> None:
    centre, normal, axes = vector(mirror.centre), matrix(mirror.axes)[2], matrix(camera.axes)
    assign(view.origin, advance(centre, reflect(subtract(vector(camera.origin), centre), normal), ONE))
    _set_axes(view, (reflect(axes[0], normal), reflect(axes[1], normal), reflect(axes[2], normal)))
    view.has_perspective = True


@kernel
def _place_light(source: Record, stage: Record, light: Record, view: Record) -> None:
    forward = normalise(vector(source.dir))
    assign(light.position, vector(source.pos))
    assign(light.direction, forward)
    assign(light.attenuation, vector(source.attenuation))
    assign(light.ambient, vector(source.ambient))
    assign(light.diffuse, vector(source.diffuse))
    assign(light.specular, vector(source.specular))
    light.is_spot = view.has_perspective = source.type == _SPOT
    light.cos_cutoff, light.exponent = np.cos(np.radians(source.cutoff)), source.exponent
    light.casts_shadow = source.castshadow != 0 and stage.shadow_clip > 0
    half_angle = least(source.cutoff * stage.shadow_scale, _MAX_SHADOW_HALF_ANGLE)
    light.shadow_reach = np.tan(np.radians(half_angle)) if light.is_spot else stage.shadow_clip

    up = normalise(cross(forward, (ONE, ZERO, ZERO) if abs(forward[0]) < 0.995 else (ZERO, ONE, ZERO)))
    assign(view.origin, vector(source.pos))
    _set_axes(view, (cross(forward, up), up, forward))


@kernel
def _place_shape(geom: Record, far: Real, shape: Record) -> None:
    """Describes a geom as a unit shape that is scaled, turned and moved."""
    shape.kind = geom.type
    assign(shape.centre, vector(geom.pos))
    assign(shape.size, vector(geom.size))
    shape.stretch = 0
    if shape.kind == CAPSULE:
        shape.size[2], shape.stretch = geom.size[0], geom.size[2] / greatest(geom.size[0], TINY)
    elif shape.kind == PLANE:
        shape.size[2] = 1
        for axis in range(2):
            shape.cell[axis] = 2 * max(geom.size[2], geom.size[axis] / (_MAX_PLANE_CELLS - 2))
            if geom.size[axis] <= 0:
                shape.size[axis] = _endless_size(geom.texrepeat[axis], far)
                shape.cell[axis] = 2 * shape.size[axis] / _MAX_PLANE_CELLS
    for row in range(3):
        for column in range(3):
            shape.axes[row, column] = geom.mat[3 * column + row]
            shape.to_unit[row, column] = shape.axes[row, column] / greatest(shape.size[row], TINY)


@kernel
def _endless_size(repeats: Real, far: Real) -> Real:
    """Returns half the side of an endless plane, which MuJoCo keeps under the camera by moving it in steps."""
    reach = _ENDLESS_REACH * far
    return reach + (2 / repeats if repeats > 0 else 2 * reach / (_MAX_PLANE_CELLS - 2))


@kernel
def _dress_shape(geom: Record, eye: Vector, shape: Record) -> None:
    """Copies a geom's material, and maps its texture."""
    assign(shape.colour, vector(geom.rgba))
    shape.emission, shape.specular, shape.shininess = geom.emission, geom.specular, _MAX_SHININESS * geom.shininess
    shape.opacity = geom.rgba[3] * (_OPACITY_FROM_BEHIND if _is_behind(shape, eye) else 1)
    shape.is_opaque = shape.opacity >= _OPAQUE_FROM
    shape.casts_shadow = geom.castshadow != 0 and geom.category != _DECORATION
    offset = subtract(vector(shape.centre), eye)
    shape.distance = MISS if shape.kind == PLANE else np.sqrt(dot(offset, offset)) - geom.modelrbound

    shape.texture = geom.texid
    for axis in range(3):
        shape.texture_scale[axis] = shape.size[axis] if geom.texuniform else ONE
        shape.texture_shift[axis] = ZERO
    if shape.kind == PLANE:
        # A flat texture starts at a plane's top left corner, and its rows run against y. Along an endless axis it
        # starts at the centre, and any such axis moves it by half a repeat along both.
        offset = HALF if geom.size[0] <= 0 or geom.size[1] <= 0 else ZERO
        for axis in range(2):
            is_endless = geom.size[axis] <= 0
            half_repeats = HALF * geom.texrepeat[axis] * (shape.size[axis] if is_endless else shape.texture_scale[axis])
            shape.texture_scale[axis] = -half_repeats if axis == 1 else half_repeats
            shape.texture_shift[axis] = offset if is_endless else offset + half_repeats


@kernel
def appears_in(view: int, shape: Record, staged: Staged) -> bool:
    if view == DIRECT:
        return True
    if view != MIRRORED:
        return shape.casts_shadow and staged.lights[view - FIRST_LIGHT].casts_shadow
    # GL culls the side of a plane that the camera itself does not see, which also keeps the mirror out of itself.
    eye, mirrored_eye = vector(staged.views[DIRECT].origin), vector(staged.views[MIRRORED].origin)
    return staged.stage[0].mirror != NOTHING and _is_behind(shape, eye) == _is_behind(shape, mirrored_eye)


@kernel
def _find_bounds(shape: Record, view: Record, near: Real, is_seen: bool, bounds: np.ndarray) -> None:
    """Finds a rectangle around the image of the shape's bounding box, as far as that lies beyond the near plane."""
    left, right, bottom, top = MISS, -MISS, MISS, -MISS
    for corner in range(8 if is_seen else 0):
        start = _box_corner(shape, view, corner)
        # A corner behind the near plane stands for the points at which its three edges come through that plane.
        for edge in range(3 if start[2] < near else 1):
            point = start
            if start[2] < near:
                end = _box_corner(shape, view, corner ^ (1 << edge))
                if end[2] < near:
                    continue
                point = advance(start, subtract(end, start), (near - start[2]) / (end[2] - start[2]))
            x, y, _ = scale(point, ONE / greatest(point[2], near) if view.has_perspective else ONE)
            left, right, bottom, top = least(left, x), greatest(right, x), least(bottom, y), greatest(top, y)
    bounds[0], bounds[1], bounds[2], bounds[3] = left, right, bottom, top


@kernel
def _box_corner(shape: Record, view: Record, corner: int) -> Vector:
    """Returns, in the view's coordinates, the corner whose three signs are the bits of `corner`."""
    length = ZERO if shape.kind == PLANE else ONE + shape.stretch
    unit = (ONE if corner & 1 else -ONE, ONE if corner & 2 else -ONE, length if corner & 4 else -length)
    offset = combine(matrix(shape.axes), multiply(unit, vector(shape.size)))
    return transform(matrix(view.axes), advance(subtract(vector(shape.centre), vector(view.origin)), offset, ONE))


@kernel
def _order_strokes(shapes: np.ndarray, count: int, strokes: np.ndarray) -> int:
    """Lists the opaque shapes, then the transparent ones from near to far and back again, as GL paints them."""
    opaque = 0
    for index in range(count):
        if shapes[index].is_opaque:
            strokes[opaque] = index
            opaque += 1
    end = opaque
    for index in range(count):
        if not shapes[index].is_opaque:
            slot = end
            while slot > opaque and shapes[strokes[slot - 1]].distance > shapes[index].distance:
                strokes[slot] = strokes[slot - 1]
                slot -= 1
            strokes[slot] = index
            end += 1
    for step in range(end - opaque):
        strokes[end + step] = strokes[end - 1 - step]
    return 2 * end - opaque


@kernel
def _is_behind(shape: Record, point: Vector) -> bool:
    return shape.kind == PLANE and dot(subtract(point, vector(shape.centre)), matrix(shape.axes)[2]) < 0


@kernel
def _set_axes(view: Record, axes: Matrix) -> None:
    for row in range(3):
        view.axes[row, 0], view.axes[row, 1], view.axes[row, 2] = axes[row]
