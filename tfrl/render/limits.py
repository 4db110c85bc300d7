"""What the ray caster cannot draw."""

import mujoco
import numpy as np

from tfrl.render.scene import FREE_CAMERA

MAX_TRIANGLES = 5_000_000  # The ray caster needs about 200 bytes for each.


def shown_triangles(model: mujoco.MjModel) -> int:
    """Counts the triangles of the meshes, height fields and skins in visible groups, once for each use."""
    option, kind = mujoco.MjvOption(), mujoco.mjtGeom
    kinds, data = _of_shown(model, "type"), _of_shown(model, "dataid")
    meshes = data[(kinds == int(kind.mjGEOM_MESH)) | (kinds == int(kind.mjGEOM_SDF))]
    fields = data[kinds == int(kind.mjGEOM_HFIELD)]
    skins = option.skingroup.take(model.skin_group, mode="clip") > 0
    cells = (model.hfield_nrow[fields].astype(int) - 1) * (model.hfield_ncol[fields] - 1)
    return int(model.mesh_facenum[meshes].sum() + 2 * cells.sum() + model.skin_facenum[skins].sum())


def undrawable(model: mujoco.MjModel, camera_id: int, matt_boxes: bool = True) -> str | None:
    """Names the parts of a model that only GL can draw, or returns None if there are none."""
    kind, triangles = mujoco.mjtGeom, shown_triangles(model)
    kinds, materials = _of_shown(model, "type"), _of_shown(model, "matid")

    # The index −1, which means "none", finds the appended entry.
    textures = np.append(model.mat_texid[:, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)], -1)[materials]
    is_flat = np.append(model.tex_type == int(mujoco.mjtTexture.mjTEXTURE_2D), False)[textures]
    reflects = np.append(model.mat_reflectance > 0, False)[materials]
    is_plane = kinds == int(kind.mjGEOM_PLANE)
    is_solid = (kinds >= int(kind.mjGEOM_SPHERE)) & (kinds <= int(kind.mjGEOM_BOX))
    projection = int(model.vis.global_.orthographic if camera_id == FREE_CAMERA else model.cam_projection[camera_id])

    obstacles = {
        f"{triangles:,} triangles (the limit is {MAX_TRIANGLES:,})": triangles > MAX_TRIANGLES,
        "deformable bodies": model.nflex,
        "reflecting box": reflects & (kinds == int(kind.mjGEOM_BOX)) & (not matt_boxes),
        "wrapped textures": (is_solid & is_flat) | (is_plane & (textures >= 0) & ~is_flat),
        "orthographic camera": projection == int(mujoco.mjtProjection.mjPROJ_ORTHOGRAPHIC),
        "fisheye camera": projection == int(mujoco.mjtProjection.mjPROJ_FISHEYE),
    }
    return " and ".join(name for name, is_present in obstacles.items() if np.any(is_present)) or None


def _of_shown(model: mujoco.MjModel, field: str) -> np.ndarray:
    """Returns a field of the geoms and then the sites that are in visible groups."""
    option = mujoco.MjvOption()
    shown_geoms = option.geomgroup.take(model.geom_group, mode="clip") > 0
    shown_sites = option.sitegroup.take(model.site_group, mode="clip") > 0
    return np.concatenate([getattr(model, f"geom_{field}")[shown_geoms], getattr(model, f"site_{field}")[shown_sites]])
