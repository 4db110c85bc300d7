"""What tells one Gymnasium environment from another that goes by the same name."""

import contextlib
import hashlib
import inspect
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.config.code_files import is_library
from tfrl.config.plugins import digests_of
from tfrl.envs.dmc.model_files import model_digests
from tfrl.envs.gym.ids import make_registered
from tfrl.envs.gym.making import is_factory, made_by

_NO_DIFFERENCE = ("self", "env", "seed", "render_mode")  # arguments
_MODEL_FIELDS = ("body_mass", "geom_size", "geom_friction", "dof_damping", "jnt_stiffness", "actuator_gear")


def describe_id(spec: EnvSpec) -> dict[str, str]:
    """Digests by name. A library's environment is known by its registration."""
    home = spec.entry_point if isinstance(spec.entry_point, str) else getattr(spec.entry_point, "__module__", "")
    if not is_library(home.replace(":", ".").partition(".")[0]):
        return describe_source(lambda: make_registered(spec))
    arguments = spec.kwargs | {"max_episode_steps": spec.max_episode_steps}
    return dict(_of_arguments(spec.id, arguments))


def describe_source(source: Any) -> dict[str, str]:
    """The same for an instance or a factory. What a factory draws anew for each environment is left out."""
    if not is_factory(source):
        return dict(_described(source))
    descriptions = []
    for _ in range(2):
        env = made_by(source)
        descriptions.append(dict(_described(env)))
        with contextlib.suppress(AttributeError):  # the old interface does not promise it
            env.close()
    return {name: digest for name, digest in descriptions[0].items() if descriptions[1].get(name) == digest}


def _described(env: Any) -> Iterator[tuple[str, str]]:
    """Each wrapper's and the environment's class, arguments and code, and the constants of a library's."""
    layers = [env]
    while (inner := vars(layers[-1]).get("env") or next(iter(vars(layers[-1]).get("envs", [])), None)) is not None:
        layers.append(inner)
    for layer in layers:
        kind, own = type(layer), vars(layer)
        parameters = inspect.signature(kind.__init__).parameters
        arguments = {name: own.get(name, own.get(f"_{name}")) for name in parameters} | own.get("_saved_kwargs", {})
        yield _entry(kind.__name__, None)
        if not is_library(kind.__module__.partition(".")[0]):
            yield from digests_of(kind).items()
        elif layer is layers[-1]:
            arguments |= {name: value for name, value in own.items() if type(value) is float}
        yield from _of_arguments(kind.__name__, arguments | own.get("_ezpickle_kwargs", {}))
    model: Any = vars(layers[-1]).get("model")
    if type(model).__name__ == "MjModel":
        fields = {name: getattr(model, name) for name in _MODEL_FIELDS} | {"gravity": model.opt.gravity}
        yield from (_entry(f"model.{name}", values.astype(np.float32).round(5)) for name, values in fields.items())
        yield from model_digests(vars(layers[-1]).get("fullpath", "<>")).items()


def _of_arguments(owner: str, arguments: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A file counts by its content, wherever it lies."""
    for name, value in arguments.items():
        if isinstance(value, str | Path) and str(value).endswith(".xml"):
            yield from model_digests(value).items() if Path(value).is_file() else ()
        elif name not in _NO_DIFFERENCE and _plain(value) is not None:
            yield _entry(f"{owner}.{name}", value)


def _entry(name: str, value: Any) -> tuple[str, str]:
    return name, hashlib.sha256(ascii((name, _plain(value))).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    """None for an object whose text could hold an address. A function counts by its code and what it closes over."""
    match value:
        case bool() | int() | float() | str() | np.generic() | np.ndarray():
            return np.asarray(value).tolist() if np.asarray(value).dtype != object else None
        case list() | tuple():
            return [_plain(item) for item in value]
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case types.FunctionType():
            code, cells = value.__code__, [cell.cell_contents for cell in value.__closure__ or ()]
            return [code.co_code.hex(), code.co_names, _plain([code.co_consts, [c for c in cells if not callable(c)]])]
        case gymnasium.spaces.Box() | gymnasium.spaces.Discrete():
            return str(value)
    return None
