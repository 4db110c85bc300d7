"""Meshes with no more detail than a picture can show.

Vertices are clustered on a grid (Rossignac and Borrel 1993), and each cluster's vertex goes where it is nearest the
planes of its triangles (Lindstrom 2000), which keeps edges sharp. Libraries that collapse edges keep a mesh's
topology, so the screw holes of a CAD part stop them at thousands of triangles.
"""

import mujoco
import numpy as np

from tfrl.render.scene import Scene

FEWEST_TRIANGLES = 200  # of a mesh that is worth simplifying
_FEWEST_CELLS = 6  # along a mesh's diagonal, so that it keeps its shape if it comes nearer
_PULL = 0.05  # towards a cluster's centre, which settles what its planes leave open


def cell_sizes(model: mujoco.MjModel, scene: Scene, height: int) -> np.ndarray:
    """For each mesh, how wide a pixel is at the nearest geom that shows it, in the model's rest pose."""
    rest = mujoco.MjData(model)
    for update in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_tendon):
        update(model, rest)
    scene.update(model, rest)
    eye = mujoco.mjv_averageCamera(*scene.native.camera)
    pixel = (eye.frustum_top - eye.frustum_bottom) / eye.frustum_near / height  # at a distance of 1
    geoms = np.flatnonzero(model.geom_type == int(mujoco.mjtGeom.mjGEOM_MESH))
    distances = np.linalg.norm(rest.geom_xpos[geoms] - eye.pos, axis=1)
    sizes = np.full(model.nmesh, np.inf)
    np.minimum.at(sizes, model.geom_dataid[geoms], pixel * np.maximum(distances, model.geom_rbound[geoms]))
    return 2 ** (np.round(4 * np.log2(sizes)) / 4)  # so that a model which has moved a little needs no new meshes


def simplify(vertices: np.ndarray, faces: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns new vertices and faces, and the old face that each new one stands for."""
    vertices = vertices.astype(np.float64)
    extent = np.ptp(vertices, axis=0)
    cell = min(cell, float(np.linalg.norm(extent)) / _FEWEST_CELLS)
    counts = np.maximum(2, np.round(extent / cell)).astype(np.int64)  # a plate keeps both its sides
    places = np.minimum((vertices - vertices.min(axis=0)) / np.maximum(extent, 1e-12) * counts, counts - 1)
    clusters = np.unique(np.ravel_multi_index(tuple(places.astype(np.int64).T), counts), return_inverse=True)[1]

    merged = clusters[faces]
    kept = np.flatnonzero((merged != np.roll(merged, 1, axis=1)).all(axis=1))
    turned = np.take_along_axis(merged[kept], (merged[kept].argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    kept = np.sort(kept[np.unique(turned, axis=0, return_index=True)[1]])
    used, new_faces = np.unique(merged[kept], return_inverse=True)
    return _representatives(vertices, faces, clusters)[used], new_faces.reshape(-1, 3), kept


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    sums = _sums(faces.ravel(), _area_vectors(vertices, faces).repeat(3, axis=0), len(vertices))
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30)


def _representatives(vertices: np.ndarray, faces: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """argminₓ Σ area·(n·(x − corner))² over each cluster's corners, within the cluster's bounds."""
    count, owners, corners = clusters.max() + 1, clusters[faces].ravel(), vertices[faces].reshape(-1, 3)
    normals = _area_vectors(vertices, faces)
    normals = (normals / np.sqrt(np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30))).repeat(3, axis=0)
    quadrics = _sums(owners, (normals[:, :, None] * normals[:, None]).reshape(-1, 9), count).reshape(count, 3, 3)
    moments = _sums(owners, normals * (normals * corners).sum(axis=1, keepdims=True), count)
    centres = _sums(clusters, vertices, count) / np.bincount(clusters)[:, None]
    pulls = (_PULL * np.trace(quadrics, axis1=1, axis2=2) + 1e-30)[:, None]
    best = np.linalg.solve(quadrics + pulls[..., None] * np.eye(3), (moments + pulls * centres)[..., None])[..., 0]
    low, high = centres.copy(), centres.copy()
    np.minimum.at(low, clusters, vertices)
    np.maximum.at(high, clusters, vertices)
    return np.clip(best, low, high)


def _area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    first, second, third = vertices[faces.T]
    return np.cross(second - first, third - first)


def _sums(groups: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    return np.stack([np.bincount(groups, column, count) for column in rows.T], axis=1)
