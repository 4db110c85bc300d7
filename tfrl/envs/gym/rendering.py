"""Getting a picture out of a Gymnasium environment, also on a machine without a screen."""

import contextlib
import ctypes.util
import os
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from tfrl.core.errors import InputError
from tfrl.core.images import as_picture

_HEADLESS_LIBRARIES = {"egl": "EGL", "osmesa": "OSMesa"}  # by their value of MUJOCO_GL


def name_of(env: gymnasium.Env) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else str(env.unwrapped).strip("<>").removesuffix(" instance")


def rendered(env: gymnasium.Env) -> np.ndarray:
    """The environment's own picture, uint8 [H, W, C]."""
    picture = None
    if env.render_mode == "rgb_array":
        try:
            with _mujoco_graphics(env):
                picture = env.render()
        except Exception as error:  # a missing graphics library surfaces as anything from AttributeError to OSError
            cause = " ".join(str(error).split()) or type(error).__name__
            raise InputError(f"{name_of(env)} cannot render: {cause}") from error
    if picture is None:
        raise InputError(f"{name_of(env)} cannot render: it needs render_mode='rgb_array'")
    return drawn_frame(picture)


def drawn_frame(picture: Any) -> np.ndarray:
    """uint8 [H, W, C], from bytes or floats with their colours first or last."""
    frame = as_picture(np.asarray(picture))
    if frame.ndim not in (2, 3):
        raise InputError(f"a rendered picture must be one frame, not a stack or an array of {frame.shape}")
    has_colours_first = frame.ndim == 3 and frame.shape[0] <= 4 < min(frame.shape[1:])
    return np.ascontiguousarray(np.moveaxis(frame, 0, -1)) if has_colours_first else np.atleast_3d(frame)


@contextlib.contextmanager
def _mujoco_graphics(env: gymnasium.Env) -> Iterator[None]:
    """Left alone, Gymnasium's MuJoCo tasks ask for a window where none can open, and draw in each other's contexts."""
    renderer = getattr(env.unwrapped, "mujoco_renderer", None)
    viewer = getattr(renderer, "viewer", None)
    if viewer is not None:
        viewer.make_context_current()
    if renderer is None or viewer is not None or any(map(os.environ.get, ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"))):
        yield
        return
    usable = [backend for backend, library in _HEADLESS_LIBRARIES.items() if ctypes.util.find_library(library)]
    if not usable:
        raise InputError("it needs EGL or OSMesa (Debian and Ubuntu: apt install libegl1 libgl1)")
    os.environ["MUJOCO_GL"] = usable[0]
    try:
        yield
    finally:
        del os.environ["MUJOCO_GL"]
