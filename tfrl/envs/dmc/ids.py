"""The names of the suite's tasks."""

import sys
from typing import Any

from tfrl.config.plugins import file_of, is_gymnasium_id, is_reference, load_reference, reference_to
from tfrl.core.errors import InputError, suggest

FIXED_MODELS = frozenset(
    {"acrobot", "ball_in_cup", "cartpole", "cheetah", "dog", "hopper", "humanoid", "humanoid_CMU", "pendulum", "walker"}
)
"""Domains whose resets leave the model alone. Their simulations can share one."""

JACO = "dmc/manipulation-"  # these tasks are stepped by dm_control, as Gymnasium's are by their own code
_PREFIXES = ("dmc/", "dm_control/")


def is_dmc(env_id: str) -> bool:
    return env_id.startswith(_PREFIXES) and not env_id.startswith(JACO)


def is_simulated(env_id: str) -> bool:
    """Whether tfrl steps the physics itself. Unlike `is_dmc`, this imports the code that a reference names."""
    return own_task(env_id) is not None or is_dmc(env_id)


def own_task(env_id: str) -> Any:
    """The `MjcfTask` that a reference names. None for any other env, and for a registered `module:Id`."""
    if not is_reference(env_id):
        return None
    try:
        found = load_reference(env_id)
    except InputError:
        if file_of(env_id):
            raise
        return None
    if _is_task(found) and not is_gymnasium_id(env_id):
        return found
    if file_of(env_id):
        raise InputError(f"env {env_id} must be a subclass of tfrl.MjcfTask; a Gymnasium env runs as module:Id")
    return None


def named_if_task(env: Any) -> Any:
    """The reference to an `MjcfTask` that Python passed as a class. Any other env passes through."""
    if _is_task(type(env)):
        raise InputError(f"pass the class {type(env).__name__} itself, since each environment makes its own")
    return reference_to(env) if _is_task(env) else env


def _is_task(thing: Any) -> bool:
    base = getattr(sys.modules.get("tfrl.envs.dmc.task"), "MjcfTask", None)  # a subclass has imported it
    return base is not None and isinstance(thing, type) and issubclass(thing, base)


def task_ids() -> dict[str, tuple[str, str]]:
    """The domain and task of every `dmc/<domain>-<task>`."""
    from tfrl.render import load_suite  # a second's work, which other environments do not need

    return {f"dmc/{domain}-{task}": (domain, task) for domain, task in load_suite().ALL_TASKS}


def split_id(env_id: str) -> tuple[str, str]:
    """The domain and task of our id, or of Shimmy's `dm_control/<domain>-<task>-v0`. A reference's domain is ""."""
    if is_reference(env_id):
        return "", env_id
    known = task_ids()
    name = "dmc/" + env_id.partition("/")[2].removesuffix("-v0")
    if name in known:
        return known[name]
    siblings = [task for domain, task in known.values() if name.partition("-")[0] == f"dmc/{domain}"]
    hint = suggest(name, known) or "; ids look like dmc/cheetah-run"
    raise InputError(f"unknown env {env_id}" + (f" (tasks: {', '.join(siblings)})" if siblings else "") + hint)
