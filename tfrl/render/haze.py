"""The band of haze with which GL hides the far edge of an endless plane under a sky."""

import math
from collections.abc import Callable

import mujoco
import numpy as np

from tfrl.render.scene import Scene

_SKY_DISTANCE = 0.7  # of the far clipping plane's
_SAMPLES = (np.arange(4) + 0.5) / 4  # heights within a pixel


def hazy_plane(model: mujoco.MjModel) -> int | None:
    """The first plane that is endless both ways, if the model has a sky box."""
    is_endless = (model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)) & (model.geom_size[:, :2] == 0).all(axis=1)
    has_sky = (model.tex_type == int(mujoco.mjtTexture.mjTEXTURE_SKYBOX)).any()
    return int(is_endless.argmax()) if has_sky and is_endless.any() else None


def add_haze(
    picture: np.ndarray,
    scene: Scene,
    model: mujoco.MjModel,
    data: mujoco.MjData,
    plane: int,
    covered: Callable[[], np.ndarray],
) -> None:
    """Blends it into a picture of the scene, apart from the pixels that are `covered` by nearer things.

    GL draws a cone around the camera, from the plane up to the camera's height, whose radius grows by the share
    `vis.map.haze` on the way. It is opaque at one height between, and fades to nothing at both rims.
    """
    eye = mujoco.mjv_averageCamera(*scene.native.camera)
    normal = data.geom_xmat[plane].reshape(3, 3)[:, 2]
    elevation, growth = float((eye.pos - data.geom_xpos[plane]) @ normal), float(model.vis.map.haze)
    if elevation <= 0 or growth <= 0:
        return
    slopes = _slopes(eye, normal, *picture.shape[:2]) * _SKY_DISTANCE * eye.frustum_far / elevation
    heights = np.where(slopes < 0, (1 + slopes * (1 - growth)) / (1 - np.minimum(slopes, 0) * growth), 1)
    angle = math.atan2(1, growth)
    densest = math.sqrt(0.5) * growth * math.sin(angle) / math.sin(0.75 * math.pi - angle)
    opacity = np.interp(heights, [0, densest, 1], [0, 1, 0]).mean(axis=1)
    if opacity.any():
        opacity[covered()] = 0
        picture[:] = np.rint(picture + opacity[..., None] * (255 * model.vis.rgba.haze[:3] - picture))


def _slopes(eye: mujoco.MjvGLCamera, normal: np.ndarray, height: int, width: int) -> np.ndarray:
    """How steeply each sample's ray rises from the plane, [H, samples, W]."""
    span = eye.frustum_top - eye.frustum_bottom
    half_width = eye.frustum_width or span * width / height / 2
    ups = (eye.frustum_top - span * (np.arange(height)[:, None, None] + _SAMPLES[:, None]) / height) / eye.frustum_near
    rights = (eye.frustum_center + half_width * ((2 * np.arange(width) + 1) / width - 1)) / eye.frustum_near
    rises = eye.forward @ normal + ups * (eye.up @ normal) + rights * (np.cross(eye.forward, eye.up) @ normal)
    return rises / np.sqrt(np.maximum(1 + ups**2 + rights**2 - rises**2, 1e-12))
