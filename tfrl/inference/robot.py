"""A policy as a robot's control loop needs it: from the sensors' latest readings to the actuators' controls."""

import contextlib
import dataclasses
import math
from typing import Any

from gymnasium import spaces

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.core.observations import DEPTH_SUFFIX
from tfrl.core.spaces import require_same_spaces
from tfrl.envs import make_batch
from tfrl.envs.scenes import is_drawn_by_tfrl
from tfrl.inference.networks import OpenNetworks
from tfrl.model.model import Model
from tfrl.runtime.backend import tf

_GREY = [[0.299], [0.587], [0.114]]  # as OpenCV weighs red, green and blue


class RobotNetworks:
    """Frames may have any size. The carry holds whether an episode is under way, the last frames, and any memory."""

    def __init__(self, model: Model) -> None:
        self._networks, self._settings, space = OpenNetworks(model), model.config[EnvSettings], model.observation_space
        self._robot = _describe_robot(model)
        self._is_dict = isinstance(space, spaces.Dict)
        self._parts = dict(space) if isinstance(space, spaces.Dict) else dict.fromkeys(self._robot["cameras"], space)
        self._remembered = {
            name: (*part.shape[:2], part.shape[2] - part.shape[2] // self._settings.frame_stack)
            for name, part in self._parts.items()
            if isinstance(part, spaces.Box) and len(part.shape) == 3
        }
        self._memory_size = model.policy.carry_size if model.policy.remembers else 0
        self.carry_size = 1 + sum(map(math.prod, self._remembered.values())) + self._memory_size

    def signature(self) -> list[Any]:
        inputs = {name: self._spec(name) for name in self._parts if name != "achieved_goal"}
        return [inputs, tf.TensorSpec((None, self.carry_size), name="carry")]

    def act(self, readings: dict[str, tf.Tensor], carry: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The controls, and the next carry."""
        observations, kept, start, has_started = dict(readings), [], 1, tf.reshape(carry[:, :1], [-1, 1, 1, 1]) > 0
        for name, shape in self._remembered.items():
            stack = frame = self._frame(name, readings[name])
            if size := math.prod(shape):
                earlier, start = tf.reshape(carry[:, start : start + size], [-1, *shape]), start + size
                repeated = tf.concat([frame] * (self._settings.frame_stack - 1), axis=-1)
                stack = tf.concat([tf.where(has_started, earlier, repeated), frame], axis=-1)
                kept.append(tf.reshape(stack[..., -shape[2] :], [-1, size]))
            observations[name] = tf.cast(stack, tf.uint8)
        if "achieved_goal" in self._parts:  # which the policy does not read
            observations["achieved_goal"] = readings["desired_goal"]
        seen = observations if self._is_dict else next(iter(observations.values()))
        actions, *memory = (
            self._networks.act(seen, carry[:, start:]) if self._memory_size else [self._networks.act(seen)]
        )
        controls = tf.constant(self._robot["scale"]) * tf.cast(actions, tf.float32) + self._robot["offset"]
        return controls, tf.concat([tf.ones_like(carry[:, :1]), *kept, *memory], axis=1)

    def describe(self) -> dict[str, Any]:
        """What a control loop has to know."""
        robot, inputs = self._robot, {}
        for name, spec in self.signature()[0].items():
            facts = {"type": spec.dtype.name, "shape": spec.shape.as_list()}
            if name in robot["cameras"]:
                facts |= {"meaning": "the latest RGB frame, whose middle is used", "trained_at": robot["cameras"][name]}
            elif name.endswith(DEPTH_SUFFIX):
                facts |= {"meaning": "metres along the camera's axis", "max_depth": robot["max_depth"]}
            elif name == "proprio":
                facts |= {"meaning": "these joints' positions, and then their speeds", "joints": robot["joints"]}
            inputs[name] = facts
        meaning = "zeros at an episode's start, and then the last next_carry"
        inputs["carry"] = {"type": "float32", "shape": [None, self.carry_size], "meaning": meaning}
        rates = {"control_hz": robot["control_hz"], "action_delay": self._settings.action_delay}
        return rates | {"inputs": inputs, "action": robot["action"]}

    def _spec(self, name: str) -> tf.TensorSpec:
        if name not in self._remembered:
            return tf.TensorSpec((None, *(self._parts[name].shape or ())), tf.float32, name)
        if name.endswith(DEPTH_SUFFIX):
            return tf.TensorSpec((None, None, None), tf.float32, name)
        return tf.TensorSpec((None, None, None, 3), tf.uint8, name)

    def _frame(self, name: str, reading: tf.Tensor) -> tf.Tensor:
        """Whole numbers from 0 to 255, [B, H, W, C]."""
        if name.endswith(DEPTH_SUFFIX):
            limit = self._robot["max_depth"]
            is_near = tf.logical_and(reading > 0, reading < limit)  # a camera gives 0 or NaN where it measured nothing
            pixels = tf.expand_dims(tf.where(is_near, reading * (255 / limit), 255.0), -1)
        else:
            pixels = tf.cast(reading, tf.float32)
        frames = _shrunk(pixels, *self._settings.frame_shape)
        if self._settings.grayscale and frames.shape[-1] == 3:
            frames = tf.reshape(tf.matmul(tf.reshape(frames, [-1, 3]), _GREY), [-1, *frames.shape[1:3], 1])
        return tf.floor(frames + 0.5)


def _shrunk(pixels: tf.Tensor, height: int, width: int) -> tf.Tensor:
    """The largest middle part of the right shape, averaged over areas, in operations that every runtime has."""
    channels, (rows, columns) = pixels.shape[-1], tf.unstack(tf.shape(pixels)[1:3])
    side = tf.minimum(tf.cast(rows, tf.float32) / height, tf.cast(columns, tf.float32) / width)  # of a new pixel

    def weights(old: tf.Tensor, new: int) -> tf.Tensor:
        starts = (tf.cast(old, tf.float32) - new * side) / 2 + side * tf.range(float(new))
        places = tf.expand_dims(tf.cast(tf.range(old), tf.float32), 1)
        return tf.maximum(tf.minimum(places + 1, starts + side) - tf.maximum(places, starts), 0) / side

    narrow = tf.matmul(tf.reshape(tf.transpose(pixels, [0, 3, 1, 2]), [-1, columns]), weights(columns, width))
    turned = tf.transpose(tf.reshape(narrow, [-1, rows, width]), [0, 2, 1])
    small = tf.matmul(tf.reshape(turned, [-1, rows]), weights(rows, height))
    return tf.transpose(tf.reshape(small, [-1, channels, width, height]), [0, 3, 2, 1])


def _describe_robot(model: Model) -> dict[str, Any]:
    settings = model.config[EnvSettings]
    if not is_drawn_by_tfrl(settings):
        raise InputError(f"the form robot needs the pixels of a MuJoCo task, which this run of {settings.env} lacks")
    bare = {"img_source": "none", "resource_files": (), "eval_resource_files": (), "color_video": None}
    plain = dataclasses.replace(settings, **bare, keep_floor=None, env_workers=0, eval_scenes=())  # type: ignore[arg-type]
    with contextlib.closing(make_batch(plain, [0], seed=0)) as envs:
        require_same_spaces(model, envs)
        return dict(envs.describe_robot())  # type: ignore[attr-defined]
