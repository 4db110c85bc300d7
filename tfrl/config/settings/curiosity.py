"""Settings of the exploration bonuses."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.core.errors import InputError


@dataclass(frozen=True)
class MixtureSettings(Section):
    title = "The task's reward and the bonus"

    curiosity: str = setting(
        "none",
        "the exploration bonus",
        choices=("none", "rdb", "db", "cdb", "icm", "rnd", "disagreement", "e3b", "re3"),
    )
    ext_coeff: float = setting(1.0, "weight of the task's reward", only="rollout|curious|information_gain")
    int_coeff: float = setting(0.1, "weight of the bonus", only="curious|information_gain")


@dataclass(frozen=True)
class CuriositySettings(Section):
    title = "Curiosity"
    only = "curious"

    curiosity_lr: float | None = setting(None, "the bonus's Adam step size", above=0, follows=("lr", 3e-4))
    curiosity_epochs: int | None = setting(1, "its passes over each batch", minimum=1, follows=("nepochs", 1))
    curiosity_minibatches: int | None = setting(None, "its steps per pass", minimum=1, follows=("nminibatches", 8))


@dataclass(frozen=True)
class BottleneckSettings(Section):
    title = "Dynamic Bottleneck"
    only = "rdb|db|cdb"

    loss_kl_weight: float = setting(0.1, "weight of the posterior's KL from the prior", minimum=0)
    loss_l2_weight: float = setting(0.1, "weight of the next features' negative log likelihood", minimum=0)
    loss_nce_weight: float = setting(0.5, "weight of InfoNCE", minimum=0)
    momentum_tau: float = setting(0.1, "how far the momentum networks move per epoch", minimum=0, maximum=1)
    standardize_targets: bool = setting(
        True, "standardise each target feature, so that small ones cannot collapse the KL"
    )
    rdb_features: str = setting(
        "control",
        "what rdb reads: the policy's features, or control features from an encoder of its own",
        only="rdb",
        choices=("policy", "control"),
    )
    aug: bool = setting(False, "train on images shifted at random by up to 4 pixels", only="db images")
    db_hidden_size: int = setting(256, "width of the posterior, predictor and projections", minimum=1)
    db_latent_size: int = setting(128, "dimensions of the bottleneck and the projections", minimum=2)
    dyn_from_pixels: bool = setting(False, "a flag of the reference script; only 0 is accepted")

    def __post_init__(self) -> None:
        if self.dyn_from_pixels:
            raise InputError(
                "dyn_from_pixels 1 is not a method: the reference never implemented it. "
                "The bottleneck learns from pixels already, so leave it at 0"
            )


@dataclass(frozen=True)
class ControllableSettings(Section):
    title = "Controllable Dynamic Bottleneck"
    only = "cdb"

    cdb_share: bool = setting(
        False, "the policy is an MLP on the occupancy maps, so it sees only what actions move", only="images rollout"
    )
    cdb_horizon: int = setting(4, "steps between the frames whose motion the gate compares with actions", minimum=1)
    cdb_memory: int = setting(8192, "past observations that novelty is measured against", minimum=1, maximum=100_000)
    cdb_floor: float = setting(0.1, "raise it if stray pixels pass the gate, so that they look less novel", minimum=0)
    cdb_neighbours: int = setting(3, "how many of the nearest of them count", minimum=1)


@dataclass(frozen=True)
class ICMSettings(Section):
    title = "ICM"
    only = "icm"

    icm_forward_weight: float = setting(0.2, "the forward loss's share; the rest is the inverse", above=0, maximum=1)


@dataclass(frozen=True)
class RNDSettings(Section):
    title = "RND"
    only = "rnd"

    int_gamma: float | None = setting(
        None,
        "discount of the bonus, which has its own value head",
        only="rollout",
        minimum=0,
        maximum=1,
        follows=("gamma", 0.99),
    )


@dataclass(frozen=True)
class DisagreementSettings(Section):
    title = "Disagreement"
    only = "disagreement"

    ensemble_size: int = setting(5, "forward models", minimum=2)
