"""Settings of the run as a whole, of the rollouts, and of the rewards that the learner sees."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.config.registry import ALGORITHMS
from tfrl.config.settings.curiosity import MixtureSettings


@dataclass(frozen=True)
class RunSettings(Section):
    title = "Run"

    algo: str = setting("ppo", "the learning algorithm", choices=tuple(ALGORITHMS))
    seed: int = setting(0, "every random stream derives from it", minimum=0)
    num_timesteps: int = setting(1_000_000, "agent steps over all ranks, rounded up to whole iterations", minimum=1)
    logdir: str = setting("", "the run directory; an existing one is resumed (default: a new folder under runs/)")
    accept_changes: bool = setting(False, "resume although code, models or data have changed; the run records it")
    exp_name: str = setting("", "a name for the run, which starts the default folder's name")
    label: str = setting("", "what reports call its method (default: the settings that tell it from the others)")
    comments: str = setting("", "free text, kept in config.yaml")
    save_freq: int = setting(100_000, "steps between checkpoints; 0 for none by steps", minimum=0)
    save_minutes: float = setting(10.0, "minutes between checkpoints; 0 for none by the clock", minimum=0)
    save_period: bool = setting(False, "keep every save_freq checkpoint, not just the last few")
    keep_checkpoints: int = setting(3, "how many of the latest checkpoints to keep", minimum=2)
    eval_freq: int = setting(0, "steps between evaluations, whose best agent is kept; 0 for none", minimum=0)
    eval_episodes: int = setting(10, "episodes in an evaluation", minimum=1)
    full_tensorboard_log: bool = setting(False, "add histograms of weights, actions and advantages to TensorBoard")
    verbose: int = setting(1, "0 prints only warnings, 1 adds the progress bar, 2 adds every metric", minimum=0)
    eager: bool = setting(False, "run TensorFlow eagerly, so that a debugger can stop inside a loss")
    threads: int | None = setting(None, "TensorFlow threads per rank (default: its share of the cores)", minimum=1)
    stall_timeout: float = setting(1800.0, "seconds without progress on a rank that end the job; 0 waits", minimum=0)


@dataclass(frozen=True)
class RolloutSettings(Section):
    title = "Rollout"

    num_envs: int | None = setting(
        None,
        "environments on all ranks (usually 8; 16 for A2C, DBAC; 1 for DQN, DDPG, SAC; 64 for TRPO on DMC pixels)",
        minimum=1,
    )
    envs_per_process: int | None = setting(None, "environments on each rank, instead of num_envs", minimum=1)
    nsteps_per_seg: int = setting(
        256,
        "steps in a segment; all but PPO learn after each one (PPO on DMC pixels: 2,048 ÷ envs, from 32 to 128)",
        only="ppo|option_ppo|a2c|a3c|off_policy|own_learner",
        minimum=1,
    )
    nsegs_per_env: int = setting(
        1, "segments from each environment per iteration", only="ppo|option_ppo|a2c bootstrapped|a3c", minimum=1
    )
    steps_per_iteration: int = setting(
        1000, "steps over all ranks between logs, rounded up to whole segments", only="off_policy", minimum=1
    )
    queue_size: int = setting(
        1, "segments that a rank may send before it waits for rank 0's answer", only="asynchronous", minimum=1
    )
    stagger: bool = setting(
        False, "cut each environment's first episode short, so that a segment sees every phase", only="dmc bootstrapped"
    )
    nlumps: int = setting(1, "groups in which a rank's environments are stepped in turn", minimum=1)


@dataclass(frozen=True)
class RewardSettings(MixtureSettings):
    title = "Rewards and returns"

    gamma: float = setting(0.99, "discount per agent step", minimum=0, maximum=1)
    lam: float = setting(0.95, "λ of generalised advantage estimation", only="bootstrapped", minimum=0, maximum=1)
    norm_adv: bool = setting(
        True, "standardise advantages over all ranks; A3C's on each", only="ppo|natural|a2c|a3c|own_learner"
    )
    norm_rew: bool = setting(True, "divide each kind of reward by the running sd of its discounted sum", only="rollout")
    clip_rewards: bool = setting(False, "learn from rewards clipped to ±1", only="off_policy")
    life_loss_ends: bool = setting(
        False, "a lost life ends the return, though not the episode", only="off_policy atari"
    )
    use_news: bool = setting(
        True, "end returns with the episode; 0 lets them run on into the next one", only="bootstrapped"
    )
    center_bonus: bool = setting(
        False,
        "subtract the batch's mean from the bonus, which then does not reward staying alive",
        only="curious rollout",
    )
