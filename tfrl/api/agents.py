"""A class for each algorithm. `Agent` describes their arguments and methods."""

import dataclasses
from pathlib import Path
from typing import Any

from tfrl.api.agent import Agent
from tfrl.rewards.demonstrations import ExpertDataset


class PPO(Agent):
    """Proximal policy optimisation."""

    algo = "ppo"


class TRPO(Agent):
    """Trust region policy optimisation."""

    algo = "trpo"


class A2C(Agent):
    """Synchronous advantage actor-critic, or with `returns="monte_carlo"` REINFORCE."""

    algo = "a2c"


class ACKTR(Agent):
    """Actor-critic using Kronecker-factored trust regions."""

    algo = "acktr"


class A3C(Agent):
    """Asynchronous advantage actor-critic."""

    algo = "a3c"


class OptionPPO(Agent):
    """PPO over options that each own a slice of the action vector."""

    algo = "option_ppo"


class DQN(Agent):
    """Deep Q-learning."""

    algo = "dqn"


class AsyncQ(Agent):
    """Asynchronous n-step Q-learning, without a replay."""

    algo = "async_q"


class ApeX(Agent):
    """Q-learning on one rank, from the prioritised steps of actors on the others."""

    algo = "apex"


class R2D2(Agent):
    """Ape-X with an LSTM."""

    algo = "r2d2"


class DDPG(Agent):
    """Deep deterministic policy gradient, with hindsight replay on goal environments."""

    algo = "ddpg"


class SAC(Agent):
    """Soft actor-critic."""

    algo = "sac"


class GAIL(Agent):
    """Generative adversarial imitation of `expert_dataset`, a path or an `ExpertDataset`."""

    algo = "gail"

    def __init__(
        self,
        policy: str = "auto",
        env: Any = None,
        expert_dataset: ExpertDataset | str | Path | None = None,
        **settings: Any,
    ) -> None:
        given: dict[str, Any] = {} if expert_dataset is None else {"expert_dataset": expert_dataset}
        if isinstance(expert_dataset, ExpertDataset):
            given = dataclasses.asdict(expert_dataset)
            given["expert_dataset"] = given.pop("expert_path")
        super().__init__(policy, env, **given | settings)


load = Agent.load
