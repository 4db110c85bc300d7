"""Which Gymnasium ids tfrl draws itself."""

import contextlib
import sys

from gymnasium.envs.registration import load_env_creator

from tfrl.config.settings.environment import CUSTOM, EnvSettings
from tfrl.envs.gym.ids import find_spec, is_arm, make_registered
from tfrl.envs.layouts import is_screen


def is_filmed(settings: EnvSettings) -> bool:
    return settings.obs == "pixels" and can_be_filmed(settings.env, settings.distractor_version)


def can_be_filmed(env_id: str, distractor_version: int) -> bool:
    """Runs of earlier versions learned from Gymnasium's own pictures, and keep them."""
    return distractor_version > 2 if is_arm(env_id) else distractor_version > 1 and is_plain_mujoco(env_id)


def is_plain_mujoco(env_id: str) -> bool:
    """Whether an id is that of a `MujocoEnv` which observes a state, and loads and draws its model in the usual way."""
    if env_id == CUSTOM:
        return False
    spec = find_spec(env_id)
    creator: object = spec.entry_point
    with contextlib.suppress(Exception):  # making the env will say what is wrong
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
    base = getattr(sys.modules.get("gymnasium.envs.mujoco.mujoco_env"), "MujocoEnv", None)
    if base is None or not isinstance(creator, type) or not issubclass(creator, base):
        return False
    if any(getattr(creator, name) is not getattr(base, name) for name in ("render", "_initialize_simulation")):
        return False
    with contextlib.closing(make_registered(spec)) as env:
        return not is_screen(env.observation_space)
