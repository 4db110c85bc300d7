"""The user's own MuJoCo model as a task, which is then stepped, drawn and saved as the control suite's are."""

import copy
import inspect
import math
import re
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tfrl.core.errors import InputError
from tfrl.render import load_suite

load_suite()  # chooses the GL back end, so it has to precede dm_control's import

from dm_control.mujoco import Physics  # noqa: E402
from dm_control.rl import control  # noqa: E402
from dm_control.suite import base  # noqa: E402

MOST_GEOMS = 10_000
MOST_MODEL_BYTES = 2**30  # compiled, with its meshes and textures
_OWN_KEYS = ("episode_return", "episode_length", "sd", "returns", "lengths", "backgrounds")  # of an evaluation


class MjcfTask(base.Task):
    """A dm_control `Task` that names its model. A subclass sets `xml` and defines `get_reward`.

    `physics` is dm_control's. A checkpoint holds it, `self.random`, and the attributes that are arrays or plain values.
    """

    xml: ClassVar[str | Path]  # an MJCF file, relative to the Python file that names it; or the XML itself
    control_timestep: ClassVar[float] = 0.02  # seconds; a multiple of the model's timestep
    time_limit: ClassVar[float] = 20.0  # seconds in an episode; math.inf for no limit
    settings: Any = None  # the values of its own `Settings`

    @classmethod
    def model_source(cls) -> str:
        """The path of its model, or the XML itself."""
        if str(cls.xml).lstrip().startswith("<"):
            return str(cls.xml)
        owner = next(each for each in cls.__mro__ if "xml" in vars(each))
        folder = Path(getattr(inspect.getmodule(owner), "__file__", None) or "").parent  # a notebook has no file
        return str(folder / Path(cls.xml).expanduser())

    def initialize_episode(self, physics: Any) -> None:
        """Changes the model's rest pose into an episode's start. What is random comes from `self.random`."""

    def get_observation(self, physics: Any) -> Mapping[str, Any]:
        """The parts of the state vector, for `obs: state`, privileged training and the probe."""
        return {"state": physics.get_state()}

    def get_reward(self, physics: Any) -> float:
        """The reward for the control step that has just been taken."""
        raise NotImplementedError("a task must define it")

    def get_termination(self, physics: Any) -> bool | float | None:
        """True ends the episode, and so does dm_control's discount of 0.0. Its discount of 1.0 cuts it short."""
        return None

    def get_info(self, physics: Any) -> Mapping[str, Any]:
        """Numbers or truth values, such as "success". Those of an episode's last step are logged."""
        return {}


def checked_info(info: Any) -> dict[str, float]:
    if not isinstance(info, Mapping):
        raise InputError(f"get_info must return a dict, not {type(info).__name__}")
    for key, value in info.items():
        if not isinstance(key, str) or not re.fullmatch(r"[\w.-]+", key) or key in _OWN_KEYS:
            raise InputError(f"get_info's keys must be single words other than {', '.join(_OWN_KEYS)}, not {key!r}")
        if not _is_numeric(value) or np.size(value) != 1 or not np.isfinite(value):
            raise InputError(f"get_info's {key} must be one finite number or truth value, not {value!r:.40}")
    return {key: float(np.asarray(value).item()) for key, value in info.items()}


def load_task(kind: type[MjcfTask], name: str, seed: int, settings: Any = None) -> control.Environment:
    """What `suite.load` gives for one of its own tasks. Whatever is wrong with the task shows here."""
    physics = _compile(kind, name)
    for attribute in ("control_timestep", "time_limit"):
        if not isinstance(value := getattr(kind, attribute), int | float) or not value > 0:
            raise InputError(f"{name}: {attribute} must be a positive number of seconds, not {value!r}")
    substeps = kind.control_timestep / physics.timestep()
    if not 0.5 < substeps < math.inf or abs(substeps - round(substeps)) > 1e-8:
        raise InputError(
            f"{name}: control_timestep {kind.control_timestep} must be a multiple of the model's timestep, "
            f"{physics.timestep()}"
        )
    task = _asked(name, "__init__", kind)
    task.random.seed(seed)
    if settings:
        task.settings = settings
    _rehearse(name, copy.deepcopy(task), physics.copy(share_model=False))
    steps = kind.time_limit / kind.control_timestep
    environment = control.Environment(physics, task, n_sub_steps=round(substeps))
    environment._step_limit = steps if math.isinf(steps) else math.ceil(steps - 1e-6)  # 0.14 / 0.02 is just over 7
    return environment


def _compile(kind: type[MjcfTask], name: str) -> Any:
    xml = getattr(kind, "xml", None)
    if not isinstance(xml, str | Path):
        raise InputError(f"{name} needs the attribute xml: the name of an MJCF file, or its text")
    if str(xml).lstrip().startswith("<"):
        origin, compile_model = "its xml", Physics.from_xml_string
    else:
        xml = origin = kind.model_source()
        compile_model = Physics.from_xml_path
        if not Path(xml).is_file():
            raise InputError(f"{name}: there is no model file {xml}")
    try:
        physics = compile_model(xml)
    except (ValueError, control.PhysicsError) as error:
        raise InputError(f"{name}: MuJoCo cannot load {origin}: {' '.join(str(error).split())}") from None
    model = physics.model
    if not model.nu:
        raise InputError(f"{name}: {origin} has no <actuator>, so there is nothing for an agent to control")
    if len(unbounded := np.flatnonzero((model.actuator_biastype != 0) & (model.actuator_ctrllimited == 0))):
        servo = model.id2name(int(unbounded[0]), "actuator") or f"number {unbounded[0]}"
        raise InputError(
            f"{name}: the servo {servo} of {origin} has no ctrlrange, so actions cannot span it; "
            'give it one, or inheritrange="1" for its joint\'s'
        )
    if model.ngeom > MOST_GEOMS:
        raise InputError(f"{name}: {origin} has {model.ngeom:,} geoms, and the limit is {MOST_GEOMS:,}")
    if model.nbuffer > MOST_MODEL_BYTES:
        raise InputError(
            f"{name}: {origin} compiles to {model.nbuffer / 2**20:,.0f} MiB, and the limit is "
            f"{MOST_MODEL_BYTES / 2**20:,.0f}; shrink its meshes or textures"
        )
    return physics


def _rehearse(name: str, task: MjcfTask, physics: Any) -> None:
    with physics.reset_context():
        _asked(name, "initialize_episode", task.initialize_episode, physics)
    parts = _asked(name, "get_observation", task.get_observation, physics)
    if not isinstance(parts, Mapping) or not parts or not all(map(_is_numeric, parts.values())):
        raise InputError(f"{name}: get_observation must return a dict of numbers or arrays, not {type(parts).__name__}")
    reward = _asked(name, "get_reward", task.get_reward, physics)
    if not _is_numeric(reward) or np.ndim(reward) or not np.isfinite(reward):
        raise InputError(f"{name}: get_reward must return one finite number, not {' '.join(repr(reward).split())}")
    _asked(name, "get_termination", task.get_termination, physics)
    checked_info(_asked(name, "get_info", task.get_info, physics))


def _is_numeric(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "biuf"


def _asked(name: str, method: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames and frames[0].filename != __file__ else ""
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise InputError(f"{name}: {method} failed with {cause}{place}") from error
