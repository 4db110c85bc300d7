"""Tags and conditions in the words that users know. Each phrase can follow "a run with"."""

from collections.abc import Sequence, Set

_ALGORITHMS = {
    **{name: name.upper() for name in ("gail", "ppo", "trpo", "a2c", "acktr", "a3c", "dqn", "r2d2", "ddpg", "sac")},
    "dbac": "DBAC",
    "option_ppo": "option PPO",
    "async_q": "asynchronous Q-learning",
    "apex": "Ape-X",
    "own_learner": "your own learner",
}
_RELATIVES = {
    "rollout": "an on-policy learner",
    "policy_gradient": "an on-policy learner",
    "off_policy": "an off-policy learner",
    "natural": "TRPO|ACKTR",
    "replay": "a replay buffer",
    "q": "Q-learning",
    "control": "DDPG|SAC",
    "asynchronous": "an asynchronous learner",
    "actors": "Ape-X|R2D2",
}
_ENVS = {"dmc": "a control-suite task", "atari": "an Atari game", "gym": "a Gymnasium env"}
_OBSERVATIONS = {"pixels": "pixel observations", "state": "state observations"}
_BONUSES = {name: f"curiosity {name}" for name in ("rdb", "db", "cdb", "icm", "rnd", "disagreement", "e3b", "re3")}
_RETURNS = {"bootstrapped": "bootstrapped returns", "monte_carlo": "Monte Carlo returns"}
_EXPLORATIONS = {"epsilon": "exploration epsilon", "boltzmann": "exploration boltzmann"}
_TOPICS = (_ALGORITHMS, _ENVS, _OBSERVATIONS, _BONUSES, _RETURNS, _EXPLORATIONS)
PHRASES = {
    **{tag: phrase for topic in (*_TOPICS, _RELATIVES) for tag, phrase in topic.items()},
    "custom": "an env passed from Python",
    "instance": "an env passed as an object",
    "mujoco": "pixels of a Gymnasium MuJoCo task",
    "arm": "pixels of Meta-World, Fetch or Jaco",
    "demonstrations": "an expert_dataset",
    "images": "images",
    "goals": "goals in the observations",
    "continuous": "continuous actions",
    "gaussian": "plain Gaussian actions",
    "gsde": "use_sde",
    "recurrent": "an LSTM",
    "curious": "a curiosity bonus",
    "information_gain": "DBAC's own bonus",
    "cdb_share": "cdb_share",
    "patches": "a patch encoder",
    "foreground": "foreground auto or learned",
    "auxiliary": "aux_losses",
    "teacher": "a teacher among aux_losses",
    "consistency": "consistency among aux_losses",
    "own_loss": "your own loss among aux_losses",
    "priorities": "prioritized replay",
    "her": "hindsight replay",
}
_SHORTER = {("dmc", "pixels"): "control-suite pixels", ("dmc", "images"): "control-suite images"}


def in_words(condition: str) -> str:
    """ "ppo|control" is "PPO, DDPG or SAC", and "dmc rollout" is "a control-suite task and an on-policy learner"."""
    alternatives = [_phrases(alternative.split()) for alternative in condition.split("|")]
    if all(len(phrases) == 1 for phrases in alternatives):
        return _listed("|".join(phrases[0] for phrases in alternatives).split("|"), "or")
    return ", or with ".join(
        _listed([each.replace("|", " or ") for each in phrases], "and") for phrases in alternatives
    )


def contrast(condition: str, tags: Set[str]) -> str:
    """How a run with these tags falls short of a condition, such as "has TRPO"."""
    nearest = min((set(each.split()) - tags for each in condition.split("|")), key=len)
    topics = [topic for topic in _TOPICS if nearest & {*topic, *(_RELATIVES if topic is _ALGORITHMS else ())}]
    instead = [phrase for topic in topics for tag, phrase in topic.items() if tag in tags]
    return f"has {_listed(instead, 'and')}" if instead else "is not such a run"


def _phrases(tags: list[str]) -> list[str]:
    for pair, phrase in _SHORTER.items():
        if set(pair) <= set(tags):
            return [*_phrases([tag for tag in tags if tag not in pair]), phrase]
    return [PHRASES.get(tag, tag) for tag in tags]


def _listed(phrases: Sequence[str], conjunction: str) -> str:
    *first, last = dict.fromkeys(phrases)
    return f"{', '.join(first)} {conjunction} {last}" if first else last
