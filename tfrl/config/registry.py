"""Every algorithm, as one record each. Tags are what an algorithm shares with its relatives:

rollout          learns from fresh segments, so any bonus works under it
policy_gradient  has a distribution over actions, and a critic
natural          takes one large step for each batch
off_policy       learns action values, against a lagging copy of its network
replay           keeps past steps, and learns from samples of them
q                takes the best of a list of actions
control          has an actor that climbs its critic, for continuous actions
asynchronous     ranks send their work to rank 0, and do not wait for each other
actors           of several ranks, rank 0 only learns and the others only act
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tfrl.config.fields import Section
from tfrl.config.plugins import load_reference, loaded
from tfrl.config.settings import algorithms
from tfrl.config.settings.off_policy import ControlSettings, DBACSettings, QSettings
from tfrl.core.errors import InputError

Code = str | Callable[..., Any]
"""A class or function, or a reference to one, so that reading settings need not load TensorFlow."""

_EXTENDED = ("ddpg", "sac", "dqn", "dbac")
_ON_POLICY = ("rollout", "policy_gradient")


@dataclass(frozen=True)
class Algorithm:
    """All that tfrl needs to know of an algorithm. The defaults are those of an on-policy actor-critic."""

    name: str  # starts its logged columns
    settings: type[Section] | None = None
    tags: Collection[str] = _ON_POLICY
    policy: Code = "tfrl.model.algorithms:actor_critic"  # (config, reader, actions, value count, torso)
    learner: Code | None = None  # (policy, settings, world)
    round: Code = "tfrl.training.rounds.on_policy:OnPolicyRound"  # (job, model)
    replay: Code = "tfrl.training.rounds.replays:transitions"  # (job, horizon): what a sample of its replay holds
    num_envs: int = 8
    aliases: Mapping[str, str] = field(default_factory=dict)  # other libraries' keywords for its settings
    check: Code | None = None  # (config, action space): raises InputError for a run that it cannot train
    class_name: str = ""  # of a built-in one in the Python API
    summary: str = ""

    def call(self, part: str, *arguments: Any) -> Any:
        """Calls its policy, learner, round, replay or check."""
        code = getattr(self, part)
        return (load_reference(code) if isinstance(code, str) else code)(*arguments)


def _off_policy(name: str, *tags: str, round: str, **rest: Any) -> Algorithm:
    return Algorithm(name, tags=("off_policy", *tags), round=f"tfrl.training.rounds.off_policy:{round}", **rest)


_Q: dict[str, Any] = {"settings": QSettings, "policy": "tfrl.model.algorithms:q_policy"}
_CONTROL: dict[str, Any] = {"settings": ControlSettings, "num_envs": 1, "check": "tfrl.job.validation:check_control"}

_RECORDS = (
    Algorithm(
        "ppo",
        algorithms.PPOSettings,
        learner="tfrl.learners.ppo:PPO",
        class_name="PPO",
        summary="Proximal policy optimisation.",
    ),
    Algorithm(
        "trpo",
        algorithms.TRPOSettings,
        (*_ON_POLICY, "natural"),
        learner="tfrl.learners.trpo:TRPO",
        aliases={
            "ent_coef": "entcoeff",
            "learning_rate": "vf_stepsize",
            "batch_size": "vf_batch_size",
            "n_critic_updates": "vf_iters",
            "cg_max_steps": "cg_iters",
            "target_kl": "max_kl",
        },
        class_name="TRPO",
        summary="Trust region policy optimisation.",
    ),
    Algorithm("gail", tags=(), class_name="GAIL"),  # the rest is that of its `gail_learner`
    Algorithm(
        "a2c",
        algorithms.A2CSettings,
        learner="tfrl.learners.a2c:A2C",
        round="tfrl.training.rounds.episodic:segments_or_episodes",
        num_envs=16,
        aliases={"alpha": "rms_decay", "epsilon": "rms_epsilon", "rms_prop_eps": "rms_epsilon", "eps": "rms_epsilon"},
        class_name="A2C",
        summary='Synchronous advantage actor-critic, or with `returns="monte_carlo"` REINFORCE.',
    ),
    Algorithm(
        "acktr",
        algorithms.ACKTRSettings,
        (*_ON_POLICY, "natural"),
        learner="tfrl.learners.acktr:ACKTR",
        aliases={"ent_coef": "entcoeff", "learning_rate": "kfac_stepsize", "kfac_update": "kfac_period"},
        check="tfrl.job.validation:check_acktr",
        class_name="ACKTR",
        summary="Actor-critic using Kronecker-factored trust regions.",
    ),
    Algorithm(
        "a3c",
        algorithms.A3CSettings,
        (*_ON_POLICY, "asynchronous"),
        learner="tfrl.learners.a3c:A3C",
        round="tfrl.training.rounds.asynchronous:AsynchronousRound",
        class_name="A3C",
        summary="Asynchronous advantage actor-critic.",
    ),
    Algorithm(
        "option_ppo",
        algorithms.PPOSettings,
        policy="tfrl.model.algorithms:option_policy",
        learner="tfrl.learners.option_ppo:OptionPPO",
        check="tfrl.job.validation:check_options",
        class_name="OptionPPO",
        summary="PPO over options that each own a slice of the action vector.",
    ),
    _off_policy(
        "dqn",
        *("replay", "q"),
        **_Q,
        learner="tfrl.learners.dqn:DQN",
        round="OffPolicyRound",
        num_envs=1,
        aliases={"n_steps": "n_step"},
        class_name="DQN",
        summary="Deep Q-learning.",
    ),
    _off_policy(
        "async_q",
        *("q", "asynchronous"),
        **_Q,
        learner="tfrl.learners.dqn:DQN",
        round="AsynchronousQRound",
        class_name="AsyncQ",
        summary="Asynchronous n-step Q-learning, without a replay.",
    ),
    _off_policy(
        "apex",
        *("replay", "q", "asynchronous", "actors"),
        **_Q,
        learner="tfrl.learners.dqn:DQN",
        round="ActorLearnerRound",
        class_name="ApeX",
        summary="Q-learning on one rank, from the prioritised steps of actors on the others.",
    ),
    _off_policy(
        "r2d2",
        *("replay", "q", "asynchronous", "actors"),
        **_Q,
        learner="tfrl.learners.r2d2:R2D2",
        replay="tfrl.training.rounds.replays:sequences",
        round="ActorLearnerRound",
        class_name="R2D2",
        summary="Ape-X with an LSTM.",
    ),
    _off_policy(
        "ddpg",
        *("replay", "control"),
        **_CONTROL,
        policy="tfrl.model.algorithms:deterministic_policy",
        learner="tfrl.learners.ddpg:DDPG",
        round="OffPolicyRound",
        aliases={"n_steps": "n_step"},
        class_name="DDPG",
        summary="Deep deterministic policy gradient, with hindsight replay on goal environments.",
    ),
    _off_policy(
        "sac",
        *("replay", "control"),
        **_CONTROL,
        policy="tfrl.model.algorithms:squashed_gaussian_policy",
        learner="tfrl.learners.sac:SAC",
        round="OffPolicyRound",
        aliases={"n_steps": "n_step", "target_update_interval": "target_period"},
        class_name="SAC",
        summary="Soft actor-critic.",
    ),
    _off_policy(
        "dbac",
        "replay",
        settings=DBACSettings,
        policy="tfrl.model.algorithms:bottleneck_policy",
        learner="tfrl.learners.dbac:DBAC",
        replay="tfrl.training.rounds.replays:unrolled_transitions",
        round="OffPolicyRound",
        num_envs=16,
        aliases={"n_steps": "n_step"},
        class_name="DBAC",
        summary="The Dynamic Bottleneck actor-critic.",
    ),
)
ALGORITHMS = {each.name: replace(each, tags=(each.name, *each.tags)) for each in _RECORDS}


def find_algorithm(name: str) -> Algorithm:
    """A built-in algorithm, or a loaded reference's. A learner's class stands for a record with the defaults."""
    found: Any = ALGORITHMS.get(name) or loaded(name)
    if isinstance(found, type) and hasattr(found, "update"):
        own = {"name": vars(found).get("name", found.__name__.lower()), "settings": getattr(found, "Settings", None)}
        if not hasattr(found, "extends"):
            return Algorithm(**own, learner=found)
        if found.extends not in _EXTENDED:
            raise InputError(f"algo {name} may extend {', '.join(_EXTENDED)}, not {found.extends!r}")
        base = ALGORITHMS[found.extends]
        if not issubclass(own["settings"], base.settings or Section):
            raise InputError(f"algo {name} extends {base.name}, so its Settings must inherit those of that learner")
        return replace(base, **own, learner=found, class_name="")
    if not isinstance(found, Algorithm):
        raise InputError(
            f"algo {name} is no tfrl.Algorithm, and no subclass of tfrl.PolicyLearner or tfrl.ReplayLearner"
        )
    if name not in ALGORITHMS and (found.learner is None or {"rollout", "off_policy"}.isdisjoint(found.tags)):
        raise InputError(f"algo {name} needs a learner, and rollout or off_policy among its tags")
    return found


def tags_of(name: str) -> set[str]:
    """A plug-in's name is no tag, since it could be mistaken for one that has a meaning."""
    tags = set(find_algorithm(name).tags)
    return tags | {"own_learner"} if "rollout" in tags and tags.isdisjoint(ALGORITHMS) else tags
