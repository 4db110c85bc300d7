"""Looking up Gymnasium ids."""

import contextlib
import dataclasses
import importlib
import importlib.util
import io
import logging
import re
import types
import warnings
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, load_env_creator, parse_env_id

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError, suggest
from tfrl.envs.dmc.ids import JACO, task_ids
from tfrl.render.backend import is_deprecation

INSTALL_ATARI = "Atari games need ale-py: pip install ale-py, which is tfrl's extra `atari`"
INSTALL_ROBOTICS = "it needs gymnasium-robotics, which is tfrl's extra `robotics`"
INSTALL_METAWORLD = "pip install imageio, and then pip install --no-deps metaworld, since it asks for an older MuJoCo"
_SUITES = {"metaworld/": "MetaWorld", JACO: "Jaco"}
_ROBOTICS_ID = re.compile(r"^(Fetch|HandReach|HandManipulate|AdroitHand|PointMaze|AntMaze)\w*(-v\d+)?$")
_ATARI_ID = re.compile(r"^ALE/|NoFrameskip-v\d+$")


def find_spec(env_id: str) -> EnvSpec:
    """The registration of `Id` or `module:Id`. Without a version, the latest."""
    module, _, name = env_id.rpartition(":")
    if env_id.startswith(tuple(_SUITES)):
        return _suite_spec(env_id)
    if module:
        _import_registering_module(module, env_id)
    if _ROBOTICS_ID.match(name) and importlib.util.find_spec("gymnasium_robotics"):
        register_robotics()
    has_atari = importlib.util.find_spec("ale_py") is not None
    if has_atari and (name not in gymnasium.registry or is_atari(gymnasium.registry[name])):
        _register_atari()
    with contextlib.suppress(gymnasium.error.Error):
        namespace, title, version = parse_env_id(name)
        version = find_highest_version(namespace, title) if version is None else version
        name = get_env_id(namespace, title, version)
    if name in gymnasium.registry:
        return gymnasium.registry[name]
    if _ATARI_ID.search(name) and not has_atari:
        raise InputError(f"cannot make {env_id}: {INSTALL_ATARI}")
    if _ROBOTICS_ID.match(name) and not importlib.util.find_spec("gymnasium_robotics"):
        raise InputError(f"cannot make {env_id}: {INSTALL_ROBOTICS}")
    hint = suggest(name, [*gymnasium.registry, *task_ids()]) or "; if a package registers it, write package:Id"
    raise InputError(f"unknown env {env_id}{hint}")


def spec_of(settings: EnvSettings) -> EnvSpec:
    """With the settings' `env_kwargs`."""
    return with_keywords(find_spec(settings.env), settings.keywords)


def with_keywords(spec: EnvSpec, keywords: dict[str, Any]) -> EnvSpec:
    return dataclasses.replace(spec, kwargs=spec.kwargs | keywords) if keywords else spec


def is_arm(env_id: str) -> bool:
    """Whether it is a task of Meta-World, Jaco or Fetch."""
    return env_id.startswith(tuple(_SUITES)) or bool(re.fullmatch(r"(gymnasium_robotics:)?Fetch\w+(-v\d+)?", env_id))


def _suite_spec(env_id: str) -> EnvSpec:
    prefix, kind = next(pair for pair in _SUITES.items() if env_id.startswith(pair[0]))
    if kind == "MetaWorld" and not importlib.util.find_spec("metaworld"):
        raise InputError(f"cannot make {env_id}: {INSTALL_METAWORLD}")
    from tfrl.envs.gym.suites import task_names  # loads MuJoCo, which other environments do not need

    known = [prefix + name for name in task_names(kind)]
    if env_id not in known:
        raise InputError(f"unknown env {env_id}{suggest(env_id, known) or f'; ids look like {known[0]}'}")
    return EnvSpec(env_id, f"tfrl.envs.gym.suites:{kind}", kwargs={"task": env_id.removeprefix(prefix)})


def portable_spec(env_id: str) -> EnvSpec:
    """A registration that can be sent to another process, in which the user's script has not run."""
    spec = find_spec(env_id)
    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        creator: Any = load_env_creator(spec.entry_point)
        return dataclasses.replace(spec, entry_point=creator)
    return spec


def adopt_spec(env_id: str, spec: EnvSpec) -> None:
    """Registers a `portable_spec`, after any module that would register the same id and warn about it."""
    with contextlib.suppress(InputError):
        find_spec(env_id)
    gymnasium.registry[spec.id] = spec


def is_atari(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith("ale_py")


def make_registered(spec: EnvSpec, **arguments: Any) -> gymnasium.Env:
    """`gymnasium.make` without its checker and its advice, and with one line for what is not installed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if re.search("mujoco|robotics|suites", str(spec.entry_point)):
                _redirect_mujoco_warnings()
            return gymnasium.make(spec, disable_env_checker=True, **arguments)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"cannot make {spec.id}: {' '.join(str(error).split())}") from None
    except TypeError as error:
        if (
            not (unknown := re.search(r"unexpected keyword argument '(\w+)'", str(error)))
            or unknown[1] not in spec.kwargs
        ):
            raise
        raise InputError(f"env_kwargs has {unknown[1]}, which {spec.id} does not take") from None


def _redirect_mujoco_warnings() -> None:
    """MuJoCo would print its warnings once for each environment, and leave a log file in the working directory."""
    import mujoco

    def warn(message: str) -> None:
        if not is_deprecation(message):
            logging.getLogger("tfrl").warning("MuJoCo: %s", message)

    if mujoco.get_mju_user_warning() is None:
        mujoco.set_mju_user_warning(warn)


def _import_registering_module(module: str, env_id: str) -> None:
    try:
        importlib.import_module(module)
    except (ImportError, ValueError, TypeError) as error:
        local = Path(f"{module}.py").exists() and getattr(error, "name", None) == module
        hint = "; set PYTHONPATH=. to import from the working directory" if local else ""
        raise InputError(f"cannot import the module of {env_id}: {error}{hint}") from None


def _register_atari() -> None:
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or each game prints a banner


def register_robotics() -> None:
    """Version 1.4 compares NumPy's integers with MuJoCo's joint types, which from MuJoCo 4.2 are never equal."""
    import mujoco

    with contextlib.redirect_stderr(io.StringIO()):  # its import prints news about other tasks
        from gymnasium_robotics.utils import mujoco_utils
    joints = types.SimpleNamespace(**{name: int(kind) for name, kind in mujoco.mjtJoint.__members__.items()})
    mujoco_utils.mujoco = types.SimpleNamespace(**vars(mujoco) | {"mjtJoint": joints})
