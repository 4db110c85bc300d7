"""Settings of the networks that act."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.core.errors import InputError

ACTIVATIONS = ("tanh", "relu", "leaky_relu", "elu", "selu", "gelu", "silu", "sigmoid")


@dataclass(frozen=True)
class PolicySettings(Section):
    title = "Networks"

    torso: str = setting("auto", "auto convolves uint8 images and flattens the rest", choices=("auto", "mlp", "cnn"))
    encoder: str = setting(
        "nature",
        "the convolutions of Mnih et al., a much cheaper network on 4×4 patches, or that with a spatial softmax",
        only="images",
        choices=("nature", "patches", "keypoints"),
    )
    encoder_size: int = setting(48, "larger images are shrunk to this side for the encoder", only="patches", minimum=8)
    precision: str = setting(
        "float32",
        "of the encoder's products; auto times both, where the processor has bfloat16",
        only="images",
        choices=("float32", "bfloat16", "auto"),
    )
    conv_channels: tuple[int, ...] = setting(
        (32, 64, 64), "channels of the encoder's three layers", only="images", minimum=1
    )
    feature_size: int = setting(512, "width of the layer after the convolutions", only="images|curious|dbac", minimum=1)
    layernorm: bool = setting(False, "normalise the policy's image features", only="images")
    hidden_sizes: tuple[int, ...] = setting((64, 64), "widths of the dense layers", minimum=1)
    critic_reads_reward: bool = setting(
        False, "the critic also gets the previous step's reward; the actor never does", only="dbac continuous"
    )
    value_hidden_sizes: tuple[int, ...] | None = setting(
        None, "the same for a separate critic, if it differs", only="policy_gradient|control|dbac", minimum=1
    )
    activation: str = setting("tanh", "of the dense layers", choices=ACTIVATIONS)
    shared_torso: bool = setting(
        False,
        "actor and critic share all hidden layers, unless value_hidden_sizes is set",
        only="ppo|option_ppo|trpo|a2c|a3c|own_learner",
    )
    aux_losses: tuple[str, ...] = setting(
        (), "further losses that train the policy's torso", only="ppo|trpo|a2c|a3c|dqn|ddpg|sac|dbac|own_learner"
    )
    aux_coeff: float = setting(1.0, "their weight", only="auxiliary", minimum=0)
    lstm_size: int = setting(
        0, "width of an LSTM after the dense layers; 0 for none", only="ppo|a2c|a3c|r2d2", minimum=0
    )
    sequence_length: int = setting(16, "steps that the LSTM's gradient runs back through", only="recurrent", minimum=1)
    norm_obs: bool = setting(True, "standardise observations: vectors by running statistics, images by the warm-up's")
    whiten: bool = setting(False, "norm_obs also decorrelates an image's colours and frames", only="images")
    warmup_steps: int = setting(0, "random steps, over all ranks, that measure the observations first", minimum=0)
    scale_actions: bool = setting(
        True, "networks meet an unusual range of actions as −1 to 1, and huge bounds as none", only="continuous"
    )
    action_std: str = setting(
        "free",
        "the Gaussian's sd: learned, a function of the state, or fixed",
        only="gaussian",
        choices=("free", "state", "fixed"),
    )
    log_std_init: float = setting(
        0.0, "initial log sd of actions", only="continuous policy_gradient", minimum=-20, maximum=5
    )
    squash_output: bool = setting(
        False, "bound actions by tanh instead of clipping them", only="continuous policy_gradient"
    )
    use_sde: bool = setting(False, "generalised state-dependent exploration (gSDE)", only="continuous policy_gradient")
    sde_sample_freq: int = setting(
        4, "steps between draws of gSDE's noise; -1 for once a rollout", only="gsde", minimum=-1
    )
    full_std: bool = setting(True, "a gSDE sd for each feature and action, not only for each feature", only="gsde")
    use_expln: bool = setting(False, "let gSDE's sd grow logarithmically above 1", only="gsde")
    learn_features: bool = setting(False, "let gSDE's variance train the features too", only="gsde")

    def __post_init__(self) -> None:
        if self.aux_losses and self.lstm_size:
            raise InputError("aux_losses need a policy without an LSTM")
        if len(self.conv_channels) != 3:
            raise InputError(f"conv_channels must be three numbers such as 16,32,32, not {self.conv_channels}")

    @property
    def shares_torso(self) -> bool:
        return self.shared_torso and self.value_hidden_sizes is None
