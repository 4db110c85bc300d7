"""The data that the kernels share, as NumPy record types. Arrays over a tile keep the lane as their last axis."""

from typing import Any, NamedTuple

import numpy as np

Record = Any  # One element of a record array, whose fields compiled code reads as attributes.

TILE_SIDE = 8
LANES = TILE_SIDE**2
MAX_LIGHTS = 8  # OpenGL's limit, the headlight included.
MAX_LEVELS = 16

# The standard positions of 4× multisampling, as (right, down) from a pixel's top left corner.
SAMPLE_OFFSETS = np.array([(0.375, 0.875), (0.875, 0.625), (0.125, 0.375), (0.625, 0.125)], np.float32)
SAMPLES = len(SAMPLE_OFFSETS)

# MuJoCo's numbers for the geom types.
PLANE, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX = 0, 2, 3, 4, 5, 6

# The scene is seen from the camera, from its mirror image under the floor, and from each light that casts shadows.
DIRECT, MIRRORED, FIRST_LIGHT = 0, 1, 2
VIEWS = FIRST_LIGHT + MAX_LIGHTS

NOTHING = -1


def record(**fields: Any) -> np.dtype:
    """Returns a record type, from the type of each field; a shape alone stands for an array of float32."""
    is_shape = {name: isinstance(kind, tuple) and isinstance(kind[0], int) for name, kind in fields.items()}
    return np.dtype([(name, ("f4", kind) if is_shape[name] else kind) for name, kind in fields.items()], align=True)


VIEW = record(
    origin=(3,),
    axes=(3, 3),  # Rows: right, up, forward.
    has_perspective="?",
)

SHAPE = record(
    kind="i4",
    centre=(3,),
    axes=(3, 3),  # Rows: the shape's own x, y and z.
    size=(3,),  # The scaling that makes it from the unit shape of its kind.
    to_unit=(3, 3),  # axes / size
    stretch="f4",  # Half the length of a unit capsule's axis; 0 for the other kinds.
    cell=(2,),  # The sides of the quadrilaterals in which GL draws a plane.
    colour=(3,),
    opacity="f4",
    emission="f4",
    specular="f4",
    shininess="f4",
    texture="i4",
    texture_scale=(3,),  # Texture coordinates are scale · unit coordinates + shift.
    texture_shift=(3,),
    is_opaque="?",
    casts_shadow="?",
    distance="f4",  # From the camera, for sorting transparent shapes.
    bounds=(VIEWS, 4),  # Left, right, bottom and top of its image in each view.
)

LIGHT = record(
    position=(3,),
    direction=(3,),
    is_spot="?",
    cos_cutoff="f4",
    exponent="f4",
    attenuation=(3,),
    ambient=(3,),
    diffuse=(3,),
    specular=(3,),
    casts_shadow="?",
    shadow_reach="f4",  # Half the side of GL's shadow map, in the light's view. Nothing outside it is shadowed.
)

STAGE = record(
    height="i4",
    width="i4",
    has_sky="?",
    shadow_clip="f4",
    shadow_scale="f4",
    # The fields above are set once, those below for each frame.
    corner=(2,),  # The picture's top left corner, on the plane at depth 1.
    pixel=(2,),  # A pixel's width and height on that plane.
    near="f4",
    far="f4",
    ambient="f4",
    shape_count="i4",
    light_count="i4",
    stroke_count="i4",
    mirror="i4",  # The index of the reflecting plane.
    reflectance="f4",
)

RAYS = record(
    origin=(3, LANES),
    direction=(3, LANES),
    near=(LANES,),
    far=(LANES,),  # Shrinks to the distance of the nearest opaque shape.
    hit=(LANES,),  # The distance to the shape in hand, or MISS.
    owner=("i4", (LANES,)),  # The index of the nearest opaque shape.
    face=("i4", (LANES,)),  # The triangle of the latest hit on a mesh.
)

SURFACE = record(  # What a tile's pixels show of one shape.
    coverage=(LANES,),
    point=(3, LANES),
    normal=(3, LANES),
    colour=(3, LANES),
    on_shadow_map=(2, LANES),
    lit=(LANES,),
    vertex=(3, LANES),  # The points at which light is evaluated,
    glow=(3, LANES),  # and that light.
    on_grid=(2, LANES),  # The pixels' positions on a plane's grid,
    grid_vertex=(2, LANES),  # and the vertices'.
    vertex_count="i8",
    grid_count="i8",  # 0 if the pixels are their own vertices.
)

LOOKUP = record(  # One texture look-up for each lane.
    coordinates=(3, LANES),
    step_right=(3, LANES),  # The change of the coordinates from one pixel to the next.
    step_down=(3, LANES),
    face=("i4", (LANES,)),
    detail=(LANES,),
    level=("i4", (LANES,)),
    texel=("u4", (4, LANES)),
    weight=(4, LANES),
    colour=(3, LANES),
)

TILE = record(
    colour=(3, LANES),
    clear=(LANES,),  # The share of the background that shows.
    pixels=("u4", (LANES,)),
    bounds=(VIEWS, 4),  # In a light's view, the rectangle around the points that asked for shadows.
    left="i4",
    top="i4",
    is_empty="?",
    digest="u8",
)

TEXTURE = record(
    is_cube="?",
    width="i4",
    height="i4",  # Of one face.
    levels="i4",
    start=("u4", (MAX_LEVELS,)),  # Where each mipmap level begins among the texels.
)


class Scenes(NamedTuple):
    """Copies of MuJoCo's scenes, a row for each picture of a batch."""

    geoms: np.ndarray
    lights: np.ndarray
    eyes: np.ndarray
    counts: np.ndarray  # Of the geoms and lights in use.
    replaced: np.ndarray  # For each of the model's geoms, whether it gives way to the background.


class Sky(NamedTuple):
    """The last sky that was drawn, or black. It is drawn again only when the camera has turned or zoomed."""

    texture: int
    canvas: np.ndarray
    outlook: np.ndarray


class Staged(NamedTuple):
    """One frame's scene. Here and in `Scratch`, a field in the singular is an array of one record."""

    stage: np.ndarray
    views: np.ndarray
    lights: np.ndarray
    shapes: np.ndarray
    strokes: np.ndarray  # Indices of shapes, in the order of painting.
    digests: np.ndarray  # One for each shape.
    textures: np.ndarray
    texels: np.ndarray
    meshes: Any = None  # `Meshes`, if the model shows any.

    @classmethod
    def allocate(cls, max_shapes: int, textures: np.ndarray, texels: np.ndarray) -> "Staged":
        stage, views, lights = np.zeros(1, STAGE), np.zeros(VIEWS, VIEW), np.zeros(MAX_LIGHTS, LIGHT)
        shapes, strokes = np.zeros(max_shapes, SHAPE), np.zeros(2 * max_shapes, np.int64)
        return cls(stage, views, lights, shapes, strokes, np.zeros(max_shapes, np.uint64), textures, texels)


class Scratch(NamedTuple):
    """The working memory. What one tile needs is small enough to stay in the processor's first cache."""

    samples: np.ndarray  # RAYS [view (direct or mirrored), sample]
    rays: np.ndarray  # One more set: through the pixels' centres, or from a light.
    surface: np.ndarray
    lookup: np.ndarray
    tile: np.ndarray
    kept_tiles: np.ndarray  # TILE [row, column], from earlier frames.
    last_setting: np.ndarray

    @classmethod
    def allocate(cls, rows: int, columns: int) -> "Scratch":
        samples = aligned(2 * SAMPLES, RAYS).reshape(2, SAMPLES)
        rays, surface, lookup, tile = (aligned(1, kind) for kind in (RAYS, SURFACE, LOOKUP, TILE))
        return cls(samples, rays, surface, lookup, tile, np.zeros((rows, columns), TILE), np.zeros(1, np.uint64))


def aligned(count: int, kind: np.dtype, line: int = 64) -> np.ndarray:
    """Returns zeroed records that start on a cache line, so that no SIMD load straddles two."""
    memory = np.zeros(count * kind.itemsize + line, np.uint8)
    start = -memory.ctypes.data % line
    return memory[start : start + count * kind.itemsize].view(kind)
