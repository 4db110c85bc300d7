"""Settings of each learner that trains on fresh rollouts. A name that several share is declared once, in a base."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.core.errors import InputError

SCHEDULES = ("constant", "linear")


@dataclass(frozen=True)
class GradientSettings(Section):
    title = "Gradient steps"

    lr: float = setting(3e-4, "the optimiser's step size", above=0)
    lr_schedule: str = setting("constant", "linear decays lr to 0 at num_timesteps", choices=SCHEDULES)
    max_grad_norm: float | None = setting(0.5, "limit on the norm of the all-reduced gradient", above=0)
    batch_size: int | None = setting(
        None,
        "samples per gradient step on all ranks; for PPO, instead of nminibatches",
        only="ppo|option_ppo|replay",
        minimum=1,
    )
    weight_decay: float = setting(
        0.0,
        "each step shrinks the torsos' kernels, or with a replay all kernels, by this times lr",
        only="ppo|own_learner|replay",
        minimum=0,
        maximum=10,
    )


@dataclass(frozen=True)
class ActorCriticSettings(GradientSettings):
    title = "Actor-critic losses"

    ent_coeff: float = setting(0.0, "weight of the entropy bonus")
    vf_coeff: float = setting(0.5, "weight of the value error", minimum=0)


@dataclass(frozen=True)
class MinibatchSettings(ActorCriticSettings):
    title = "Minibatches"

    nepochs: int = setting(10, "passes over each batch", minimum=1)
    nminibatches: int = setting(8, "gradient steps per pass", minimum=1)

    def minibatch_count(self, samples: int) -> int:
        """Gradient steps per pass over a batch of this many samples."""
        return self.nminibatches if self.batch_size is None else -(-samples // self.batch_size)


@dataclass(frozen=True)
class PPOSettings(MinibatchSettings):
    title = "PPO"
    only = "ppo|option_ppo"

    cliprange: float = setting(0.2, "how far a probability ratio may leave 1", above=0)
    cliprange_schedule: str = setting("constant", "linear decays cliprange to 0 at num_timesteps", choices=SCHEDULES)
    cliprange_vf: float | None = setting(None, "how far a value may leave its old estimate", only="ppo", above=0)
    target_kl: float | None = setting(None, "end an update once the approximate KL passes 1.5 times this", above=0)

    @property
    def kl_limit(self) -> tuple[str, float] | None:
        return ("approximate_kl", 1.5 * self.target_kl) if self.target_kl else None


@dataclass(frozen=True)
class OptionSettings(Section):
    title = "Option PPO"
    only = "option_ppo"

    option_sizes: tuple[int, ...] = setting(
        (), "how many of the action's entries each option owns, in order (default: two halves)", minimum=1
    )
    option_steps: int = setting(4, "steps for which a chosen option acts", minimum=1)

    def slice_sizes(self, action_size: int) -> tuple[int, ...]:
        if action_size < 2:
            raise InputError("option_ppo needs actions with at least 2 entries to share between its options")
        sizes = self.option_sizes or (action_size - action_size // 2, action_size // 2)
        if sum(sizes) != action_size:
            raise InputError(f"option_sizes add up to {sum(sizes)}, but an action has {action_size} entries")
        return sizes


@dataclass(frozen=True)
class A2CSettings(ActorCriticSettings):
    title = "A2C"
    only = "a2c"

    returns: str = setting(
        "n_step", "bootstrap at the end of each segment, or play whole episodes", choices=("n_step", "monte_carlo")
    )
    baseline: str = setting(
        "learned",
        "the critic's value, or the other environments' mean return from the same step",
        only="monte_carlo",
        choices=("learned", "leave_one_out"),
    )
    rms_decay: float = setting(0.95, "decay of RMSprop's mean square", minimum=0, maximum=1)
    rms_epsilon: float = setting(1e-5, "added to that mean square", above=0)


@dataclass(frozen=True)
class A3CSettings(ActorCriticSettings):
    title = "A3C"
    only = "a3c"

    ent_decay: float = setting(0.999, "multiplies ent_coeff at each gradient step", minimum=0, maximum=1)
    ent_floor: float = setting(0.025, "where that decay stops")


@dataclass(frozen=True)
class NaturalGradientSettings(Section):
    title = "Natural gradients"

    timesteps_per_batch: int = setting(
        1024, "steps per rank and iteration (TRPO on DMC pixels: 2,048 ÷ ranks)", minimum=1
    )
    max_kl: float = setting(0.01, "size of the trust region; ACKTR's target", above=0)
    entcoeff: float = setting(0.0, "weight of the entropy bonus")
    vf_stepsize: float = setting(3e-4, "the value network's step size", above=0)
    vf_iters: int = setting(3, "the value network's passes over each batch", minimum=1)


@dataclass(frozen=True)
class TRPOSettings(NaturalGradientSettings):
    title = "TRPO"
    only = "trpo"

    cg_iters: int = setting(10, "conjugate-gradient iterations", minimum=1)
    cg_damping: float = setting(0.01, "added to the Fisher matrix's diagonal", minimum=0)
    vf_batch_size: int = setting(
        128, "the value network's samples per rank and step (on DMC pixels: 256 ÷ ranks)", minimum=1
    )


@dataclass(frozen=True)
class ACKTRSettings(NaturalGradientSettings):
    title = "ACKTR"
    only = "acktr"

    kfac_stepsize: float = setting(0.03, "the policy's first step size, which then follows max_kl", above=0, maximum=1)
    kfac_damping: float = setting(0.01, "added to the diagonal of the policy's Fisher matrix", above=0)
    vf_damping: float = setting(0.1, "the same for the value network", above=0)
    kfac_decay: float = setting(0.99, "decay of the Kronecker factors' running means", minimum=0, maximum=1)
    kfac_momentum: float = setting(0.9, "momentum of the natural gradient", minimum=0, maximum=0.999)
    kfac_period: int = setting(1, "iterations between eigendecompositions", minimum=1)


@dataclass(frozen=True)
class GAILSettings(Section):
    title = "GAIL"
    only = "gail"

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
