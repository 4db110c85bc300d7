"""What a robot senses: its cameras' colours and depths, and its own joints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.core.observations import DEPTH_SUFFIX, PROPRIO, joined
from tfrl.envs.dmc.simulation import mujoco
from tfrl.envs.dmc.view import View
from tfrl.envs.frames import to_grey

_SLIDE, _HINGE = 2, 3  # of mjtJoint
_DEPTH_IN_EXTENTS = 3  # the default `max_depth`, in the model's `stat.extent`


class Sensors:
    """Gives the newest frame of each simulation, or with any sensor settings, a record with a field for each sensor."""

    def __init__(self, settings: EnvSettings, view: View, physics: Sequence[Any], is_dict: bool = False) -> None:
        """`physics` have the `.model` and `.data` whose joints are read."""
        self._settings, self._view, self._physics = settings, view, physics
        model = physics[0].model
        self.is_dict = is_dict or settings.has_sensors
        self.names = [model.camera(camera).name or "camera" for camera in view.cameras]
        self.joints = actuated_joints(model) if settings.proprio else np.zeros(0, int)
        if settings.proprio and not len(self.joints):
            raise InputError(f"proprio needs actuated hinges or slides, and {settings.env} has none")
        self._places = model.jnt_qposadr[self.joints], model.jnt_dofadr[self.joints]
        self.max_depth = settings.max_depth or _DEPTH_IN_EXTENTS * float(model.stat.extent)
        for name in self.names if self.is_dict else ():
            if name == PROPRIO or name.endswith((DEPTH_SUFFIX, "_goal")):
                raise InputError(f"rename the camera {name}, which could be taken for another part of the observation")

    def space(self) -> spaces.Space:
        """Of observations, whose frames are stacked."""
        settings = self._settings

        def stack(channels: int) -> spaces.Box:
            return spaces.Box(0, 255, (*self._view.shape, settings.frame_stack * channels), np.uint8)

        colors = stack(1 if settings.grayscale else 3)
        if not self.is_dict:
            return colors
        parts = dict.fromkeys(self.names, colors)
        parts |= {name + DEPTH_SUFFIX: stack(1) for name in self.names if settings.depth}
        if settings.proprio:
            parts[PROPRIO] = spaces.Box(-np.inf, np.inf, (2 * len(self.joints),), np.float32)
        return spaces.Dict(dict(parts))

    def read(self, indices: Sequence[int]) -> np.ndarray:
        view, settings, parts = self._view, self._settings, {}
        for camera, name in enumerate(self.names):
            frames = view.render(indices, view.shape, camera)
            parts[name] = view.with_noise(indices, to_grey(frames) if settings.grayscale else frames, camera)
            if settings.depth:
                levels = np.rint(255 * np.minimum(view.depth(indices, camera) / self.max_depth, 1))
                parts[name + DEPTH_SUFFIX] = levels.astype(np.uint8)[..., None]
        if settings.proprio:
            positions, speeds = self._places
            readings = [(data.qpos[positions], data.qvel[speeds]) for data in (self._physics[i].data for i in indices)]
            parts[PROPRIO] = np.array(readings, np.float32).reshape(len(indices), -1)
        return joined(dict(sorted(parts.items())), len(indices)) if self.is_dict else parts[self.names[0]]

    def describe(self) -> dict[str, Any]:
        """What a real robot has to supply in their place."""
        model, (height, width) = self._physics[0].model, self._view.shape
        cameras = {
            name: {"height": height, "width": width, "vertical_field_of_view": float(model.cam_fovy[camera])}
            for name, camera in zip(self.names, self._view.cameras, strict=True)
        }
        joints = [model.joint(joint).name for joint in self.joints]
        return {"cameras": cameras, "max_depth": self.max_depth if self._settings.depth else None, "joints": joints}


def actuated_joints(model: Any) -> np.ndarray:
    """The hinges and slides that an actuator drives, itself or by a fixed tendon, or that carry a mocap-driven hand."""
    kind, targets, driven = mujoco.mjtTrn, model.actuator_trnid[:, 0], np.zeros(model.njnt, bool)
    driven[targets[np.isin(model.actuator_trntype, [int(kind.mjTRN_JOINT), int(kind.mjTRN_JOINTINPARENT)])]] = True
    for tendon in targets[model.actuator_trntype == int(kind.mjTRN_TENDON)]:
        wraps = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
        driven[model.wrap_objid[wraps[model.wrap_type[wraps] == int(mujoco.mjtWrap.mjWRAP_JOINT)]]] = True
    for weld in np.flatnonzero(model.eq_type == int(mujoco.mjtEq.mjEQ_WELD)):
        ends = np.array([model.eq_obj1id[weld], model.eq_obj2id[weld]])
        bodies = model.site_bodyid[ends] if model.eq_objtype[weld] == int(mujoco.mjtObj.mjOBJ_SITE) else ends
        for body in bodies if (model.body_mocapid[bodies] >= 0).any() else ():
            while body:
                driven[model.jnt_bodyid == body], body = True, model.body_parentid[body]
    return np.flatnonzero(driven & np.isin(model.jnt_type, [_SLIDE, _HINGE]))
