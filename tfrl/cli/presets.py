"""`tfrl presets`: list the presets, or print one."""

import contextlib
import dataclasses
from collections.abc import Sequence

from tfrl.config.catalog import SECTIONS, SettingsSource
from tfrl.config.defaults import presets
from tfrl.config.reading.files import dump
from tfrl.config.reading.flags import Parser, layers_from
from tfrl.config.resolve import Config, resolve
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.spaces import space_tags
from tfrl.world import SoloWorld

DESCRIPTION = "List the presets. With a name, and any settings, print every setting that such a run would have."


def main(arguments: Sequence[str]) -> int:
    parser = Parser("tfrl presets", DESCRIPTION, usage="tfrl presets [NAME [--setting X ...]]")
    parser.add_settings(SECTIONS)
    if not arguments:
        for name, path in presets().items():
            print(f"{name:<22}{path.read_text('utf-8').splitlines()[0].removeprefix('# ')}")
        return 0
    flags = parser.read(arguments if arguments[0].startswith("-") else ["--config", *arguments])
    print(dump(_resolved(layers_from(flags)).values()), end="")
    return 0


def _resolved(layers: Sequence[SettingsSource]) -> Config:
    """The environment's spaces decide what applies. Backgrounds do not, so none is read."""
    from tfrl.envs import make_batch
    from tfrl.job.job import make_plan

    plan = make_plan(layers, SoloWorld())
    torso, env = plan.config[PolicySettings].torso, plan.config[EnvSettings]
    plain = dataclasses.replace(env, img_source="color", color_video=None, resource_files=(), eval_resource_files=())
    with contextlib.closing(make_batch(plain, [0], seed=0, torso=torso)) as envs:
        return resolve(plan.layers, plan.config.env_tags | space_tags(envs.observation_space, envs.action_space, torso))
