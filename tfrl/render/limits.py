"""What the ray caster cannot draw."""

import mujoco
import numpy as np

from tfrl.render.scene import FREE_CAMERA


def undrawable(model: mujoco.MjModel, camera_id: int) -> str | None:
    """Names the parts of a model that only GL can draw, or returns None if there are none."""
    option, kind = mujoco.MjvOption(), mujoco.mjtGeom
    shown_geoms = option.geomgroup.take(model.geom_group, mode="clip") > 0
    shown_sites = option.sitegroup.take(model.site_group, mode="clip") > 0
    kinds = np.concatenate([model.geom_type[shown_geoms], model.site_type[shown_sites]])
    sizes = np.concatenate([model.geom_size[shown_geoms], model.site_size[shown_sites]])
    materials = np.concatenate([model.geom_matid[shown_geoms], model.site_matid[shown_sites]])

    # The index −1, which means "none", finds the appended entry.
    textures = np.append(model.mat_texid[:, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)], -1)[materials]
    is_flat = np.append(model.tex_type == int(mujoco.mjtTexture.mjTEXTURE_2D), False)[textures]
    reflects = np.append(model.mat_reflectance > 0, False)[materials]
    is_plane = kinds == int(kind.mjGEOM_PLANE)
    is_solid = (kinds >= int(kind.mjGEOM_SPHERE)) & (kinds <= int(kind.mjGEOM_BOX))
    is_orthographic = model.vis.global_.orthographic if camera_id == FREE_CAMERA else model.cam_projection[camera_id]

    obstacles = {
        "meshes": kinds > int(kind.mjGEOM_BOX),
        "height field": kinds == int(kind.mjGEOM_HFIELD),
        "skin": model.nskin,
        "deformable bodies": model.nflex,
        "endless plane": is_plane & (sizes[:, :2] <= 0).any(axis=1),
        "reflecting box": reflects & (kinds == int(kind.mjGEOM_BOX)),
        "wrapped textures": (is_solid & is_flat) | (is_plane & (textures >= 0) & ~is_flat),
        "orthographic camera": is_orthographic,
    }
    return " and ".join(name for name, is_present in obstacles.items() if np.any(is_present)) or None
