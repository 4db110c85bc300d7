"""Which policy and which learner each algorithm has."""

from collections.abc import Callable
from typing import Any

from gymnasium import spaces

from tfrl.config import algorithms
from tfrl.config.fields import Section
from tfrl.config.off_policy import ControlSettings, ExplorationSettings, QSettings
from tfrl.config.policy import PolicySettings
from tfrl.config.resolve import Config
from tfrl.core.data import Stateful
from tfrl.learners.a2c import A2C
from tfrl.learners.a3c import A3C
from tfrl.learners.acktr import ACKTR
from tfrl.learners.ddpg import DDPG
from tfrl.learners.dqn import DQN
from tfrl.learners.option_ppo import OptionPPO
from tfrl.learners.ppo import PPO
from tfrl.learners.r2d2 import R2D2
from tfrl.learners.sac import SAC
from tfrl.learners.trpo import TRPO
from tfrl.nets.actor_critic import ActorCritic
from tfrl.nets.control import DeterministicPolicy, SquashedGaussianPolicy
from tfrl.nets.observations import Reader
from tfrl.nets.options import OptionPolicy
from tfrl.nets.policy import Policy
from tfrl.nets.q_values import QPolicy
from tfrl.nets.recurrent import RecurrentActorCritic
from tfrl.nets.torsos import Transform
from tfrl.world import SoloWorld, World

LEARNERS: dict[str, tuple[Callable[[Any, Any, World], Stateful], type[Section]]] = {
    "ppo": (PPO, algorithms.PPOSettings),
    "trpo": (TRPO, algorithms.TRPOSettings),
    "a2c": (A2C, algorithms.A2CSettings),
    "acktr": (ACKTR, algorithms.ACKTRSettings),
    "a3c": (A3C, algorithms.A3CSettings),
    "option_ppo": (OptionPPO, algorithms.PPOSettings),
    "dqn": (DQN, QSettings),
    "async_q": (DQN, QSettings),
    "apex": (DQN, QSettings),
    "r2d2": (R2D2, QSettings),
    "ddpg": (DDPG, ControlSettings),
    "sac": (SAC, ControlSettings),
}


def learner_name(config: Config) -> str:
    return next(name for name in LEARNERS if name in config.tags)


def make_policy(
    config: Config, reader: Reader, actions: spaces.Space, value_count: int, torso: Transform | None
) -> Policy:
    sizes = config[PolicySettings]
    if "q" in config.tags:
        return QPolicy(reader, actions, sizes, torso, config[QSettings], config[ExplorationSettings])
    if "control" in config.tags:
        assert isinstance(actions, spaces.Box)
        if "sac" in config.tags:
            return SquashedGaussianPolicy(reader, actions, sizes, torso)
        return DeterministicPolicy(reader, actions, sizes, torso, config[ExplorationSettings])
    if "option_ppo" in config.tags:
        return OptionPolicy(reader, actions, sizes, value_count, torso, config[algorithms.OptionSettings])
    kind = RecurrentActorCritic if "recurrent" in config.tags else ActorCritic
    return kind(reader, actions, sizes, value_count, torso)


def make_learner(config: Config, policy: Policy, world: World) -> Stateful:
    """An asynchronous learner all-reduces nothing, so it gets a world of its own."""
    kind, section = LEARNERS[learner_name(config)]
    return kind(policy, config[section], SoloWorld() if "asynchronous" in config.tags else world)
