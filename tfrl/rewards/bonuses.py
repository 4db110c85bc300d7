"""The bonuses by name."""

from collections.abc import Callable

from gymnasium import spaces

from tfrl.config.curiosity import (
    BottleneckSettings,
    ControllableSettings,
    CuriositySettings,
    DisagreementSettings,
    ICMSettings,
)
from tfrl.config.policy import PolicySettings
from tfrl.config.resolve import Config
from tfrl.config.run import RewardSettings
from tfrl.core.ranges import scaled
from tfrl.nets.observations import ObservationReader
from tfrl.rewards import Bonus
from tfrl.rewards.bottleneck import DynamicBottleneck
from tfrl.rewards.controllable import ControllableBottleneck
from tfrl.rewards.curiosity import Context
from tfrl.rewards.disagreement import Disagreement
from tfrl.rewards.icm import ICM
from tfrl.rewards.rnd import RND
from tfrl.world import World


def make_bonus(config: Config, reader: ObservationReader, action_space: spaces.Space, world: World) -> Bonus:
    action_space = scaled(action_space) if config[PolicySettings].scale_actions else action_space
    context = Context(
        reader, action_space, config[PolicySettings], config[CuriositySettings], world, xla=not reader.has_images
    )
    makers: dict[str, Callable[[], Bonus]] = {
        "db": lambda: DynamicBottleneck(context, config[BottleneckSettings]),
        "cdb": lambda: ControllableBottleneck(context, config[BottleneckSettings], config[ControllableSettings]),
        "icm": lambda: ICM(context, config[ICMSettings]),
        "rnd": lambda: RND(context),
        "disagreement": lambda: Disagreement(context, config[DisagreementSettings]),
    }
    return makers[config[RewardSettings].curiosity]()
