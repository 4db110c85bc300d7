"""The policies that the algorithms' records name, and building a run's policy and learner from its record."""

from gymnasium import spaces

from tfrl.config.resolve import Config
from tfrl.config.settings.algorithms import OptionSettings
from tfrl.config.settings.off_policy import ExplorationSettings, QSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.data import Stateful
from tfrl.nets.observations import Reader
from tfrl.nets.torsos import Transform
from tfrl.policies.actor_critic import ActorCritic
from tfrl.policies.control import DeterministicPolicy, SquashedGaussianPolicy
from tfrl.policies.dbac import ContinuousBottleneckPolicy, DiscreteBottleneckPolicy
from tfrl.policies.options import OptionPolicy
from tfrl.policies.policy import Policy
from tfrl.policies.q_values import QPolicy
from tfrl.policies.recurrent import RecurrentActorCritic
from tfrl.world import SoloWorld, World

Torso = Transform | None


def learner_name(config: Config) -> str:
    return config.algorithm.name


def make_policy(config: Config, reader: Reader, actions: spaces.Space, value_count: int, torso: Torso) -> Policy:
    return config.algorithm.call("policy", config, reader, actions, value_count, torso)


def make_learner(config: Config, policy: Policy, world: World) -> Stateful:
    """An asynchronous learner all-reduces nothing, so it gets a world of its own."""
    algorithm = config.algorithm
    settings = config[algorithm.settings] if algorithm.settings else None
    return algorithm.call("learner", policy, settings, SoloWorld() if "asynchronous" in config.tags else world)


def actor_critic(config: Config, reader: Reader, actions: spaces.Space, value_count: int, torso: Torso) -> Policy:
    kind = RecurrentActorCritic if "recurrent" in config.tags else ActorCritic
    return kind(reader, actions, config[PolicySettings], value_count, torso)


def option_policy(config: Config, reader: Reader, actions: spaces.Space, value_count: int, torso: Torso) -> Policy:
    return OptionPolicy(reader, actions, config[PolicySettings], value_count, torso, config[OptionSettings])


def q_policy(config: Config, reader: Reader, actions: spaces.Space, _: int, torso: Torso) -> Policy:
    return QPolicy(reader, actions, config[PolicySettings], torso, config[QSettings], config[ExplorationSettings])


def deterministic_policy(config: Config, reader: Reader, actions: spaces.Box, _: int, torso: Torso) -> Policy:
    return DeterministicPolicy(reader, actions, config[PolicySettings], torso, config[ExplorationSettings])


def bottleneck_policy(config: Config, reader: Reader, actions: spaces.Space, _: int, torso: Torso) -> Policy:
    if isinstance(actions, spaces.Box):
        return ContinuousBottleneckPolicy(reader, actions, config[PolicySettings], torso)
    return DiscreteBottleneckPolicy(reader, actions, config[PolicySettings], torso)


def squashed_gaussian_policy(config: Config, reader: Reader, actions: spaces.Box, _: int, torso: Torso) -> Policy:
    return SquashedGaussianPolicy(reader, actions, config[PolicySettings], torso)
