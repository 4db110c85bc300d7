"""Settings of the learners of action values: their targets, their replay and their exploration."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.config.settings.algorithms import GradientSettings
from tfrl.config.settings.curiosity import MixtureSettings
from tfrl.core.errors import InputError


@dataclass(frozen=True)
class TargetSettings(GradientSettings):
    title = "Off-policy targets"

    n_step: int = setting(1, "rewards that a target adds up before it bootstraps", minimum=1, maximum=1000)
    target_period: int = setting(1, "gradient steps between moves of the target network", minimum=1)
    tau: float = setting(1.0, "how far such a move goes towards the trained network", above=0, maximum=1)


@dataclass(frozen=True)
class QSettings(TargetSettings):
    title = "Q-learning"
    only = "q"

    double_q: bool = setting(True, "the trained network picks the next action, and the target network values it")
    dueling: bool = setting(True, "an action's value is the state's plus the action's advantage")
    center_values: bool = setting(
        False, "start all values at the constant that best fits the first batch, not at 0", only="dqn"
    )
    huber: bool = setting(False, "Huber's loss instead of the squared error")
    optimizer: str = setting("adam", "rmsprop is the centred kind", choices=("adam", "rmsprop"))
    action_bins: int = setting(5, "evenly spaced values for each entry of an action", only="continuous", minimum=2)
    burn_in: int = setting(10, "steps before a sequence that only warm up the LSTM", only="r2d2", minimum=0)


@dataclass(frozen=True)
class ShiftSettings(TargetSettings):
    title = "Off-policy augmentation"

    random_shift: int = setting(4, "most pixels by which sampled images move; 0 for none", only="images", minimum=0)


@dataclass(frozen=True)
class ControlSettings(ShiftSettings):
    title = "DDPG and SAC"
    only = "control"

    action_penalty: float = setting(
        0.0, "weight of the mean squared action in the actor's loss", only="ddpg", minimum=0
    )
    initial_temperature: float = setting(1.0, "first weight of the entropy", only="sac", above=0)
    tune_temperature: bool = setting(True, "tune that weight; 0 keeps it at initial_temperature", only="sac")
    target_entropy: float | None = setting(
        None, "the entropy to which that weight is tuned (default: −1 for each entry of an action)", only="sac"
    )


@dataclass(frozen=True)
class DBACSettings(ShiftSettings, MixtureSettings):
    title = "Dynamic Bottleneck actor-critic"
    only = "dbac"

    dbac_kl_weight: float = setting(0.0005, "weight of the posterior's KL from the prior", minimum=0)
    dbac_l2_weight: float = setting(0.3, "weight of the predicted features' mean squared error", minimum=0)
    dbac_nce_weight: float = setting(0.05, "weight of InfoNCE", minimum=0)
    dbac_reward_weight: float = setting(1.0, "weight of the predicted rewards' squared error", minimum=0)


@dataclass(frozen=True)
class ReplaySettings(Section):
    title = "Replay"
    only = "replay"

    buffer_size: int = setting(100_000, "steps kept, over all ranks", minimum=1)
    learning_starts: int = setting(1000, "steps, with random actions, before the first gradient step", minimum=0)
    replay_ratio: float = setting(1.0, "gradient steps for each agent step", above=0)
    save_replay: bool = setting(True, "keep the replay in checkpoints; without it, a resumed run is not exact")
    prioritized: bool = setting(False, "sample steps by the size of their errors")
    priority_alpha: float = setting(0.6, "the power of the errors", only="priorities", minimum=0, maximum=1)
    priority_beta: float = setting(
        0.4, "the first power of the importance weights, which rises to 1", only="priorities", minimum=0, maximum=1
    )
    priority_epsilon: float = setting(1e-6, "added to each error", only="priorities", above=0)
    sequence_stride: int | None = setting(
        None, "steps between the starts of sequences (default: sequence_length)", only="r2d2", minimum=1
    )
    her: bool = setting(False, "hindsight experience replay", only="dqn|control|dbac")
    her_goals: int = setting(4, "samples with a later state as their goal, for each true one", only="her", minimum=1)


@dataclass(frozen=True)
class ExpertSettings(Section):
    title = "Demonstrations"
    only = "gail|dqn|control|dbac"

    expert_dataset: str = setting("", "demonstrations: an .npz file, or a local Minari data set's folder or id")
    allow_pickle: bool = setting(
        False, "read a ragged .npz, which can run code: only for files that you trust", only="gail|demonstrations"
    )
    traj_limitation: int = setting(
        -1, "use only the first so many episodes; -1 for all", only="gail|demonstrations", minimum=-1
    )
    expert_share: float = setting(
        0.25, "the share of each batch that they fill", only="demonstrations replay", above=0, maximum=1
    )

    def __post_init__(self) -> None:
        if self.traj_limitation == 0:
            raise InputError("traj_limitation must be at least 1, or -1 for all episodes")


@dataclass(frozen=True)
class ExplorationSettings(Section):
    title = "Off-policy exploration"
    only = "q|ddpg"

    exploration: str = setting(
        "epsilon", "random actions at rate ε, or a softmax", only="dqn|async_q", choices=("epsilon", "boltzmann")
    )
    epsilon_start: float = setting(1.0, "the first ε", only="epsilon", minimum=0, maximum=1)
    epsilon_end: float = setting(0.05, "the last ε", only="epsilon", minimum=0, maximum=1)
    epsilon_fraction: float = setting(0.2, "the part of the run over which ε falls", only="epsilon", above=0, maximum=1)
    epsilon_hold: int = setting(
        1, "most steps for which a random action is held; runs of n come with odds 1/n²", only="dqn epsilon", minimum=1
    )
    temperature: float = setting(1.0, "divides the values in the softmax", only="boltzmann", above=0)
    epsilon_base: float = setting(
        0.4, "environment i of N has ε = base^(1 + spread·i/(N − 1))", only="actors", minimum=0, maximum=1
    )
    epsilon_spread: float = setting(7.0, "see epsilon_base", only="actors", minimum=0)
    action_noise: str = setting(
        "normal", "independent draws, or an Ornstein-Uhlenbeck process", only="ddpg", choices=("normal", "ou")
    )
    noise_std: float = setting(0.2, "sd of each draw, where actions span −1 to 1", only="ddpg", minimum=0)
    random_actions: float = setting(0.0, "chance of a uniformly random action", only="ddpg", minimum=0, maximum=1)
