"""Settings of each learner."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.errors import InputError

SCHEDULES = ("constant", "linear")


@dataclass(frozen=True)
class PPOSettings(Section):
    title = "PPO"
    only = "ppo"

    lr: float = setting(3e-4, "Adam's step size", above=0, when={"dmc pixels": 5e-4, "pixels": 2.5e-4})
    lr_schedule: str = setting(
        "constant", "linear decays lr to 0 at num_timesteps", choices=SCHEDULES, when={"dmc pixels": "linear"}
    )
    cliprange: float = setting(0.2, "how far a probability ratio may leave 1", above=0, when={"atari": 0.1})
    cliprange_schedule: str = setting("constant", "linear decays cliprange to 0 at num_timesteps", choices=SCHEDULES)
    cliprange_vf: float | None = setting(None, "how far a value may leave its old estimate", above=0)
    ent_coeff: float = setting(0.0, "weight of the entropy bonus", when={"pixels": 0.001})
    vf_coeff: float = setting(0.5, "weight of the squared value error", minimum=0, when={"dmc pixels": 4.0})
    nepochs: int = setting(10, "passes over each batch", minimum=1, when={"pixels": 4})
    nminibatches: int = setting(8, "gradient steps per pass", minimum=1, when={"instance": 32})
    batch_size: int | None = setting(None, "samples per gradient step on all ranks, instead of nminibatches", minimum=1)
    max_grad_norm: float | None = setting(0.5, "limit on the norm of the all-reduced gradient", above=0)
    target_kl: float | None = setting(None, "end an update once the approximate KL passes 1.5 times this", above=0)

    def minibatch_count(self, samples: int) -> int:
        """Gradient steps per pass over a batch of this many samples."""
        return self.nminibatches if self.batch_size is None else -(-samples // self.batch_size)


@dataclass(frozen=True)
class TRPOSettings(Section):
    title = "TRPO"
    only = "trpo"

    timesteps_per_batch: int = setting(1024, "steps per rank and iteration", minimum=1)
    max_kl: float = setting(0.01, "size of the trust region", above=0)
    cg_iters: int = setting(10, "conjugate-gradient iterations", minimum=1)
    cg_damping: float = setting(0.01, "added to the Fisher matrix's diagonal", minimum=0)
    entcoeff: float = setting(0.0, "weight of the entropy bonus")
    vf_stepsize: float = setting(3e-4, "the value network's Adam step size", above=0)
    vf_iters: int = setting(3, "the value network's passes over each batch", minimum=1)
    vf_batch_size: int = setting(128, "the value network's samples per rank and step", minimum=1)


@dataclass(frozen=True)
class GAILSettings(Section):
    title = "GAIL"
    only = "gail"

    expert_dataset: str = setting("", "demonstrations: an .npz file, or a local Minari data set's folder or id")
    allow_pickle: bool = setting(False, "read a ragged .npz, which can run code: only for files that you trust")
    traj_limitation: int = setting(-1, "use only the first so many episodes; -1 for all", minimum=-1)
    gail_learner: str = setting("trpo", "the algorithm that follows the learned reward", choices=("trpo", "ppo"))
    gail_reward: str = setting(
        "positive",
        "positive is −log(1 − D), which favours long episodes; logit is log D − log(1 − D)",
        choices=("positive", "logit"),
    )
    g_step: int = setting(3, "policy updates per discriminator update", minimum=1)
    d_step: int = setting(1, "gradient steps in a discriminator update", minimum=1)
    d_stepsize: float = setting(3e-4, "the discriminator's Adam step size", above=0)
    hidden_size_adversary: int = setting(100, "width of the discriminator's two layers", minimum=1)
    adversary_entcoeff: float = setting(1e-3, "weight of the discriminator's entropy bonus", minimum=0)

    def __post_init__(self) -> None:
        if self.traj_limitation == 0:
            raise InputError("traj_limitation must be at least 1, or -1 for all episodes")
