"""MuJoCo's own list of what there is to draw, as NumPy records.

Both renderers start from `mjv_updateScene`, so they agree on which geoms, sites and tendons are visible, on their
colours, on the sag of a slack tendon, and on the camera and its headlight.
"""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco.introspect.structs import STRUCTS
from numpy.typing import NDArray

from tfrl.core.errors import InputError, suggest

FREE_CAMERA = -1
_C_TYPES = {"int": "i4", "float": "f4", "char": "i1", "mjtByte": "u1", "mjtBool": "u1", "mjtNum": "f8"}


class Scene:
    """The shapes, lights and camera of one simulation at a time. The arrays are views of MuJoCo's own memory."""

    def __init__(self, model: mujoco.MjModel, camera_id: int, scenery: str) -> None:
        tendon_pieces = 2 * model.nwrap + model.ntendon * model.vis.quality.numslices
        objects = model.ngeom + model.nsite + model.nskin + model.nflex
        self.native = mujoco.MjvScene(model, maxgeom=objects + tendon_pieces + 1)
        self.geoms = _records("mjvGeom", _first_geom(self.native), self.native.maxgeom)
        self.lights = _records("mjvLight", self.native.lights[0], len(self.native.lights))
        self.eyes = _records("mjvGLCamera", self.native.camera[0], len(self.native.camera))
        self.replaced = replaced_geoms(model, scenery)
        self._option = mujoco.MjvOption()
        self._option.flags[int(mujoco.mjtVisFlag.mjVIS_RANGEFINDER)] = False  # As in dm_control.
        self._camera = mujoco.MjvCamera()
        self._camera.fixedcamid = camera_id
        self._is_free = camera_id == FREE_CAMERA
        if not self._is_free:
            self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._categories = int(mujoco.mjtCatBit.mjCAT_ALL)
        is_plane = model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)
        self._has_endless_plane = bool((model.geom_size[is_plane, :2] <= 0).any())

    def update(self, model: mujoco.MjModel, data: mujoco.MjData) -> int:
        """Reads the current poses and colours, and returns how many entries of `geoms` are in use."""
        if self._is_free:
            mujoco.mjv_defaultFreeCamera(model, self._camera)
        if self._has_endless_plane:  # which would otherwise be centred under the camera of the picture before
            mujoco.mjv_updateCamera(model, data, self._camera, self.native)
        mujoco.mjv_updateScene(model, data, self._option, None, self._camera, self._categories, self.native)
        return self.native.ngeom

    def kept_geoms(self) -> NDArray[np.void]:
        """Returns a copy of the entries of `geoms` that are in use and do not give way to the background."""
        geoms = self.geoms[: self.native.ngeom]
        is_geom = geoms["objtype"] == int(mujoco.mjtObj.mjOBJ_GEOM)
        is_kept = ~is_geom
        is_kept[is_geom] = ~self.replaced[geoms["objid"][is_geom]]
        return geoms.compress(is_kept)


def replaced_geoms(model: mujoco.MjModel, scenery: str) -> NDArray[np.bool_]:
    """Returns [ngeom]: whether a geom gives way to the background.

    The floor is every level plane, with the planes that share its material (the manipulator's ramps). A plane named
    "background" stands in for the sky in the manipulator and stacker domains.
    """
    is_plane = model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)
    is_sky = is_plane & np.array([model.geom(index).name == "background" for index in range(model.ngeom)], bool)
    is_level = is_plane.copy()
    is_level[is_plane] = [_faces_up(model, geom) for geom in np.flatnonzero(is_plane).tolist()]
    floor_materials = model.geom_matid[is_level & (model.geom_matid >= 0)]
    is_floor = is_level | (is_plane & np.isin(model.geom_matid, floor_materials))
    return {"all": np.zeros_like(is_plane), "floor": is_sky, "none": is_sky | is_floor}[scenery]


def _faces_up(model: mujoco.MjModel, geom: int) -> bool:
    """A geom's orientation is relative to its body's, and that to its parent's."""
    orientation, body = model.geom_quat[geom].copy(), model.geom_bodyid[geom]
    while body:
        mujoco.mju_mulQuat(orientation, model.body_quat[body], orientation.copy())
        body = model.body_parentid[body]
    return bool(np.abs(orientation[1:3]).max() < 1e-6)


def find_camera(model: mujoco.MjModel, camera_id: int | str) -> int:
    """Returns the index of a camera given by index or name."""
    names = [model.camera(index).name for index in range(model.ncam)]
    if isinstance(camera_id, str):
        if camera_id in names:
            return names.index(camera_id)
    elif FREE_CAMERA <= camera_id < model.ncam:
        return int(camera_id)
    choices = ", ".join(f"{index} ({name or 'unnamed'})" for index, name in enumerate(["free", *names], FREE_CAMERA))
    hint = suggest(camera_id, names) if isinstance(camera_id, str) else ""
    raise InputError(f"this task has no camera_id {camera_id!r}; choose from {choices}{hint}")


def _first_geom(scene: mujoco.MjvScene) -> mujoco.MjvGeom:
    scene.ngeom = 1
    return scene.geoms[0]


@functools.cache
def _layout(struct: str) -> np.dtype:
    """Returns the layout of a C struct, from the description that MuJoCo ships, so that it follows the version."""
    fields = []
    for field in STRUCTS[struct].fields:
        declared: Any = field
        element = getattr(declared.type, "inner_type", declared.type).name
        is_enum = element.startswith("mjt") and element not in _C_TYPES
        fields.append((declared.name, "i4" if is_enum else _C_TYPES[element], getattr(declared.type, "extents", ())))
    return np.dtype(fields, align=True)


def _records(struct: str, first: Any, count: int) -> NDArray[np.void]:
    """Views a C array of structs, which the bindings offer only as one slow Python object per element."""
    layout = _layout(struct)
    assert layout.fields is not None
    address = first.pos.ctypes.data - layout.fields["pos"][1]
    return np.frombuffer(memoryview((ctypes.c_byte * (count * layout.itemsize)).from_address(address)), layout)


class SceneRenderer:
    """What both renderers hold: a batch's simulations, and the one scene through which each is drawn in turn."""

    def __init__(self, physics: Sequence[Any], height: int, width: int, camera_id: int, scenery: str) -> None:
        self._physics = list(physics)
        self._arguments: tuple[Any, ...] = (self._physics, height, width, camera_id, scenery)
        self._height, self._width = height, width
        self._shows_background = scenery != "all"
        self._scene = Scene(self._physics[0].model.ptr, camera_id, scenery)

    def __reduce__(self) -> tuple[Any, ...]:
        """Makes a copy by building it anew, since copied views of MuJoCo's memory would never change again."""
        return type(self), self._arguments
