"""Packs a model's meshes, skins and height fields into arrays of triangles, and follows them from frame to frame."""

import hashlib
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from tfrl.render.caster.mesh_records import FACETS, GRID, MESH, Meshes
from tfrl.render.caster.records import FIRST_LIGHT, NOTHING, VIEWS, aligned
from tfrl.render.height_fields import field_faces, field_vertex_count, place_field
from tfrl.render.scene import Scene
from tfrl.render.simplification import FEWEST_TRIANGLES, simplify, vertex_normals

_KIND = mujoco.mjtGeom
_MESH, _SDF, _FIELD, _SKIN = map(int, (_KIND.mjGEOM_MESH, _KIND.mjGEOM_SDF, _KIND.mjGEOM_HFIELD, _KIND.mjGEOM_SKIN))

# GL sharpens the creases of meshes without texcoords, keeps those with them and skins smooth, and height fields flat.
_SHARP, _SMOOTH, _FLAT = 0.8, -2.0, 2.0
_NO_TEXCOORDS = np.zeros((0, 2), np.float32)

# A finer grid takes longer to make, and a coarser one longer to search.
_FACES_PER_CELL = 3
_LEAST_CELLS = 512
_ENTRIES_PER_FACE, _ENTRIES_PER_CELL = 4, 8

_SIMPLIFIED: dict[tuple[bytes, float], tuple[np.ndarray, ...]] = {}


class _Surface(NamedTuple):
    """One mesh's share of the first six fields of `Meshes`."""

    vertices: np.ndarray
    normals: np.ndarray
    texcoords: np.ndarray
    faces: np.ndarray
    face_normals: np.ndarray
    face_texcoords: np.ndarray
    crease: float
    is_closed: bool


class MeshStore:
    """The triangles of a batch. Meshes are the first model's; skins and height fields are each simulation's own."""

    def __init__(self, model: mujoco.MjModel, scene: Scene, cells: np.ndarray | None = None) -> None:
        """With `cells`, each mesh is simplified on a grid of that size."""
        surfaces = [_mesh(model, index, 0.0 if cells is None else cells[index]) for index in range(model.nmesh)]
        surfaces += [_field(model, index) for index in range(model.nhfield)]
        surfaces += [_skin(model, index) for index in range(model.nskin)]
        self._first_field, self._first_skin = model.nmesh, model.nmesh + model.nhfield
        self._scene, self._catalog = scene, _catalog(surfaces)
        self._views = min(FIRST_LIGHT + model.nlight + 1, VIEWS)  # with the headlight
        self._field_sources = [b""] * model.nhfield
        # The index −1, which means "none", finds the appended entry.
        self._is_flat = np.append(model.tex_type == int(mujoco.mjtTexture.mjTEXTURE_2D), False)
        joined = {
            name: np.concatenate([getattr(each, name) for each in surfaces]).astype("u4" if "face" in name else "f4")
            for name in _Surface._fields[:6]
        }
        self._meshes = Meshes(
            **joined,
            uses=np.zeros(len(scene.geoms), MESH),
            grids=np.zeros((len(scene.geoms), self._views), GRID),
            points=np.zeros((self._views, 0, 3), np.float32),
            starts=np.zeros((self._views, 0), np.uint32),
            entries=np.zeros((self._views, 0), np.uint32),
            vertex_strips=np.zeros((self._catalog["vertex_count"].max(), 2), np.int32),
            spans=np.zeros((self._catalog["face_count"].max(), 5), np.int32),
            facets=aligned(1, FACETS),
        )

    def read(self, model: mujoco.MjModel) -> Meshes:
        """Returns the meshes of the simulation that the scene has just been updated from, until the next call."""
        geoms = self._scene.kept_geoms()
        kinds, data = geoms["type"], geoms["dataid"]
        indices = np.full(len(geoms), NOTHING)
        # MuJoCo counts each mesh's convex hull too.
        indices = np.where((kinds == _MESH) | (kinds == _SDF), data // 2, indices)
        indices = np.where(kinds == _FIELD, self._first_field + data, indices)
        indices = np.where(kinds == _SKIN, self._first_skin + geoms["objid"], indices)
        for field in data[kinds == _FIELD]:
            self._read_field(model, field)
        for skin in geoms["objid"][kinds == _SKIN]:
            self._read_skin(model, skin)

        uses = self._meshes.uses[: len(geoms)]
        uses[:] = self._catalog[indices]
        is_skin = kinds == _SKIN  # whose vertices are in the world's coordinates already
        uses["centre"] = np.where(is_skin[:, None], 0, geoms["pos"])
        uses["axes"] = np.where(is_skin[:, None, None], np.eye(3), geoms["mat"].reshape(-1, 3, 3).transpose(0, 2, 1))
        _map_textures(geoms, self._is_flat[geoms["texid"]], uses)
        self._share_out("points", uses["first_point"], uses["vertex_count"])
        self._share_out("starts", uses["first_cell"], uses["cell_limit"] + 1)
        self._share_out("entries", uses["first_entry"], uses["entry_limit"])
        return self._meshes

    def _read_field(self, model: mujoco.MjModel, field: int) -> None:
        rows, columns = model.hfield_nrow[field], model.hfield_ncol[field]
        heights, size = model.hfield_data[model.hfield_adr[field] :][: rows * columns], model.hfield_size[field]
        source = heights.tobytes() + size.tobytes()
        if source != self._field_sources[field]:
            self._field_sources[field], mesh = source, self._catalog[self._first_field + field]
            vertices = self._meshes.vertices[mesh["first_vertex"] :][: mesh["vertex_count"]]
            place_field(heights.reshape(rows, columns), size, vertices)
            mesh["version"] += 1

    def _read_skin(self, model: mujoco.MjModel, skin: int) -> None:
        mesh, native = self._catalog[self._first_skin + skin], self._scene.native
        first, count = model.skin_vertadr[skin], mesh["vertex_count"]
        self._meshes.vertices[mesh["first_vertex"] :][:count] = native.skinvert.reshape(-1, 3)[first:][:count]
        self._meshes.normals[mesh["first_normal"] :][:count] = native.skinnormal.reshape(-1, 3)[first:][:count]
        mesh["version"] += 1

    def _share_out(self, name: str, firsts: NDArray[np.int64], counts: NDArray[np.int64]) -> None:
        """Gives each use its part of an array [view, item, ...] of working memory, which grows if it must."""
        memory, total = getattr(self._meshes, name), counts.sum()
        firsts[:] = counts.cumsum() - counts
        if total > memory.shape[1]:
            self._meshes = self._meshes._replace(
                **{name: np.zeros((self._views, total, *memory.shape[2:]), memory.dtype)}
            )


def _map_textures(geoms: NDArray[np.void], is_flat: NDArray[np.bool_], uses: NDArray[np.void]) -> None:
    """Without texcoords, GL projects a flat texture along the mesh's z axis, and a cube map from its centre."""
    uses["has_texcoords"] &= is_flat
    size = np.where(geoms["size"] > 0, geoms["size"], 1)
    scale = np.where(geoms["texuniform"][:, None], size, 1)
    scale[is_flat, :2] *= geoms["texrepeat"][is_flat]
    is_projected = (is_flat & (uses["has_texcoords"] == 0))[:, None]
    uses["texture_scale"] = np.where(is_projected, scale / size * (0.5, -0.5, 0), scale)
    uses["texture_shift"] = np.where(is_projected, (-0.5, -0.5, 0), 0)


def _catalog(surfaces: list[_Surface]) -> NDArray[np.void]:
    """Returns a MESH record for each surface, and a last, empty one for shapes that are no meshes."""
    catalog = np.zeros(len(surfaces) + 1, MESH)
    meshes = catalog[:-1]
    for first, name in (
        ("first_face", "faces"),
        ("first_vertex", "vertices"),
        ("first_normal", "normals"),
        ("first_texcoord", "texcoords"),
    ):
        catalog[first][1:-1] = np.cumsum([len(getattr(each, name)) for each in surfaces[:-1]])
    for mesh, surface in zip(meshes, surfaces, strict=True):
        mesh["face_count"], mesh["vertex_count"] = len(surface.faces), len(surface.vertices)
        mesh["crease"], mesh["has_texcoords"] = surface.crease, len(surface.texcoords) > 0
        mesh["is_closed"] = surface.is_closed
    meshes["cell_limit"] = np.maximum(meshes["face_count"] // _FACES_PER_CELL, _LEAST_CELLS)
    meshes["entry_limit"] = _ENTRIES_PER_FACE * meshes["face_count"] + _ENTRIES_PER_CELL * meshes["cell_limit"]
    return catalog


def _mesh(model: mujoco.MjModel, index: int, cell: float) -> _Surface:
    def part(name: str, kind: str) -> np.ndarray:
        first, count = getattr(model, f"mesh_{kind}adr")[index], getattr(model, f"mesh_{kind}num")[index]
        return getattr(model, f"mesh_{name}")[first:][:count]

    has_texcoords = model.mesh_texcoordadr[index] >= 0
    vertices, faces, corners = part("vert", "vert"), part("face", "face"), part("facetexcoord", "face")
    texcoords = part("texcoord", "texcoord") if has_texcoords else _NO_TEXCOORDS
    if cell and len(faces) >= FEWEST_TRIANGLES:
        few_vertices, few_faces, kept = _simplified(vertices, faces, cell)
        if 0 < len(few_faces) < len(faces) / 2:
            normals, is_closed = vertex_normals(few_vertices, few_faces), _is_closed(few_vertices, few_faces)
            return _Surface(few_vertices, normals, texcoords, few_faces, few_faces, corners[kept], _SHARP, is_closed)
    normals, crease = part("normal", "normal"), _SMOOTH if has_texcoords else _SHARP
    return _Surface(
        vertices, normals, texcoords, faces, part("facenormal", "face"), corners, crease, _is_closed(vertices, faces)
    )


def _simplified(vertices: np.ndarray, faces: np.ndarray, cell: float) -> tuple[np.ndarray, ...]:
    """Once for all the renderers of a process, which may be one for each environment and episode."""
    key = hashlib.sha256(vertices.tobytes() + faces.tobytes()).digest(), cell
    if key not in _SIMPLIFIED:
        few_vertices, few_faces, kept = simplify(vertices, faces, cell)
        _SIMPLIFIED[key] = few_vertices.astype(np.float32), few_faces, kept
    return _SIMPLIFIED[key]


def _field(model: mujoco.MjModel, index: int) -> _Surface:
    rows, columns = int(model.hfield_nrow[index]), int(model.hfield_ncol[index])
    vertices, faces = np.zeros((field_vertex_count(rows, columns), 3)), field_faces(rows, columns)
    unused = np.zeros_like(faces)
    return _Surface(vertices, np.zeros((1, 3)), _NO_TEXCOORDS, faces, unused, unused, _FLAT, is_closed=True)


def _skin(model: mujoco.MjModel, index: int) -> _Surface:
    count, first_texcoord = model.skin_vertnum[index], model.skin_texcoordadr[index]
    faces = model.skin_face[model.skin_faceadr[index] :][: model.skin_facenum[index]]
    texcoords = model.skin_texcoord[first_texcoord:][:count] if first_texcoord >= 0 else _NO_TEXCOORDS
    vertices = model.skin_vert[model.skin_vertadr[index] :][:count]
    is_closed = _is_closed(vertices, faces)
    return _Surface(vertices, np.zeros_like(vertices), texcoords, faces, faces, faces, _SMOOTH, is_closed)


def _is_closed(vertices: NDArray[np.float32], faces: NDArray[np.int32]) -> bool:
    """Returns whether every edge has a twin that runs the other way. Vertices at one place count as one."""
    places = np.unique(vertices.view("V12").ravel(), return_inverse=True)[1]
    starts, ends = places[faces].ravel(), places[faces[:, [1, 2, 0]]].ravel()
    return np.array_equal(np.sort(starts * len(places) + ends), np.sort(ends * len(places) + starts))
