"""The names of the suite's tasks."""

from tfrl.core.errors import InputError, suggest

FIXED_MODELS = frozenset(
    {"acrobot", "ball_in_cup", "cartpole", "cheetah", "dog", "hopper", "humanoid", "humanoid_CMU", "pendulum", "walker"}
)
"""Domains whose resets leave the model alone. Their simulations can share one."""

_PREFIXES = ("dmc/", "dm_control/")


def is_dmc(env_id: str) -> bool:
    return env_id.startswith(_PREFIXES)


def task_ids() -> dict[str, tuple[str, str]]:
    """The domain and task of every `dmc/<domain>-<task>`."""
    from tfrl.render import load_suite  # a second's work, which other environments need not pay

    return {f"dmc/{domain}-{task}": (domain, task) for domain, task in load_suite().ALL_TASKS}


def split_id(env_id: str) -> tuple[str, str]:
    """The domain and task of one of our ids, or of Shimmy's `dm_control/<domain>-<task>-v0`."""
    known = task_ids()
    name = "dmc/" + env_id.partition("/")[2].removesuffix("-v0")
    if name in known:
        return known[name]
    siblings = [task for domain, task in known.values() if name.partition("-")[0] == f"dmc/{domain}"]
    hint = suggest(name, known) or "; ids look like dmc/cheetah-run"
    raise InputError(f"unknown env {env_id}" + (f" (tasks: {', '.join(siblings)})" if siblings else "") + hint)
