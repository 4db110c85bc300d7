"""The data of triangle meshes. To the kernels, a skin or a height field is a mesh whose vertices change."""

from typing import NamedTuple

import numpy as np

from tfrl.render.caster.records import LANES, MAX_LIGHTS, SAMPLES, record

MESH = record(  # One use of a mesh in a scene. Indices of vertices, normals and texcoords count from its own first.
    first_face="i8",
    face_count="i8",  # 0 for a shape that is no mesh.
    first_vertex="i8",
    vertex_count="i8",
    first_normal="i8",
    first_texcoord="i8",
    version="i8",  # Changes whenever the vertices do.
    cell_limit="i8",  # For one grid.
    entry_limit="i8",
    first_point="i8",  # Its places in the working memory.
    first_cell="i8",
    first_entry="i8",
    centre=(3,),
    axes=(3, 3),  # Rows: the mesh's own x, y and z.
    crease="f4",  # A corner takes its triangle's normal if the cosine between that and its own is less than this.
    is_closed="i4",
    has_texcoords="i4",  # If not, positions stand in for them.
    texture_scale=(3,),  # Texture coordinates are scale · texcoords + shift.
    texture_shift=(3,),
)

GRID = record(  # Cells over a mesh's image in one view.
    corner=(2,),
    density=(2,),  # Strips per unit of length,
    strips=("i4", (2,)),  # and their numbers.
    is_sampled="?",  # Whether rays pass only along the middles of strips.
    coarseness="i8",  # A cell is 2 ** coarseness strips wide and high.
    columns="i8",  # Of cells.
    rows="i8",
)

FACETS = record(  # What a tile shows of one mesh.
    # For each pixel:
    centres=(3, LANES),  # The direction of its central ray.
    shown=("i4", (SAMPLES, LANES)),  # Its samples' triangles, until they are listed.
    lit=(MAX_LIGHTS, LANES),
    colour=(3, LANES),  # Sums over its fragments.
    coverage=(LANES,),
    # For each fragment:
    pixel=("u4", (SAMPLES * LANES,)),
    face=("i4", (SAMPLES * LANES,)),
    share=(SAMPLES * LANES,),  # Of the pixel's samples.
    # For each of the fragments in hand:
    corner=(3, 3, LANES),
    normal=(3, 3, LANES),
    texcoord=(3, 3, LANES),
    flat_normal=(3, LANES),
    direction=(3, LANES),
    weight=(3, LANES),  # The barycentric coordinates of the pixel's centre.
    glow=(3, LANES),
    fragment_count="i8",
    pixel_count="i8",  # Of those that have a fragment.
)


class Meshes(NamedTuple):
    """A model's triangles, their uses in one frame, and the working memory for those."""

    vertices: np.ndarray
    normals: np.ndarray
    texcoords: np.ndarray
    faces: np.ndarray  # [face, corner]: indices of vertices,
    face_normals: np.ndarray  # of normals,
    face_texcoords: np.ndarray  # and of texcoords.
    uses: np.ndarray  # MESH [shape]
    grids: np.ndarray  # GRID [shape, view]
    points: np.ndarray  # [view, point, 3]: the vertices in each view's coordinates.
    starts: np.ndarray  # [view, cell]: where each cell's list begins among the entries.
    entries: np.ndarray  # [view, entry]: faces.
    vertex_strips: np.ndarray  # While one grid is made: the column and row of each vertex,
    spans: np.ndarray  # and each seen triangle's first and last column, first and last row, and index.
    facets: np.ndarray
