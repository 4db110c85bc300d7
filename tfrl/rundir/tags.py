"""What TensorBoard calls each column of progress.csv.

The numbers are there because it sorts by name, opens only the first two groups, and shows the first five curves in
its HParams table.
"""

import math
from collections.abc import Mapping

_SCORE, _EPISODES, _EVALUATION, _LEARNING, _SPEED = "1 Score", "2 Episodes", "3 Evaluation", "4", "5 Speed"

_COLUMNS = {
    "episode_return": f"{_SCORE}/return in training",
    "eval/episode_return": f"{_SCORE}/return in evaluation",
    "episode/success": f"{_SCORE}/success in training",
    "eval/success": f"{_SCORE}/success in evaluation",
    "episode_length": f"{_EPISODES}/length in steps",
    "episodes": f"{_EPISODES}/number so far",
    "coverage/cells": f"{_EPISODES}/regions visited so far",
    "steps_per_second": f"{_SPEED}/steps per second",
    "frames": f"{_SPEED}/frames so far",
    "wall_time": f"{_SPEED}/seconds so far",
    "time/act": f"{_SPEED}/time share of acting",
    "time/env": f"{_SPEED}/time share of environments",
    "time/reward": f"{_SPEED}/time share of the bonus",
    "time/foreground": f"{_SPEED}/time share of fitting the foreground",
    "time/replay": f"{_SPEED}/time share of replay",
    "time/update": f"{_SPEED}/time share of learning",
    "time/other": f"{_SPEED}/time share of the rest",
}
_GROUPS = {"episode": _EPISODES, "eval": _EVALUATION, "time": _SPEED}
_ACRONYMS = ("a2c", "a3c", "acktr", "dbac", "ddpg", "dqn", "gail", "icm", "ppo", "r2d2", "rnd", "sac", "trpo")
_PARTS = {name: name.upper() for name in _ACRONYMS} | {
    "apex": "Ape-X",
    "async_q": "Asynchronous Q-learning",
    "cdb": "Controllable bottleneck",
    "db": "Dynamic bottleneck",
    "disagreement": "Disagreement",
    "foreground": "Foreground",
    "rdb": "Robust bottleneck",
    "option_ppo": "Option PPO",
}
_QUANTITIES = {
    "approximate_kl": "approximate KL divergence",
    "episode_return": "reward per episode",
    "kept": "share of pixels kept",
    "kl": "KL divergence",
    "lr": "learning rate",
    "nce": "contrastive loss",
    "nce_chance": "contrastive loss by chance",
    "nll": "negative log likelihood",
    "random_actions": "share of random actions",
    "reward": "reward per step",
    "td_error": "TD error",
}
_OVERVIEW = ("episode_return", "eval/episode_return", "episode/success", "eval/success", "steps_per_second")


def plain_tag(column: str) -> str:
    if column in _COLUMNS:
        return _COLUMNS[column]
    part, _, quantity = column.partition("/") if "/" in column else ("other", "", column)
    if part == "eval" and quantity.endswith("/episode_return"):
        return f"{_SCORE}/return in evaluation on {quantity.rpartition('/')[0]}"
    if part in _GROUPS:
        return f"{_GROUPS[part]}/{quantity.replace('_', ' ')}"
    return f"{_LEARNING} {_PARTS.get(part, part)}/{_QUANTITIES.get(quantity, quantity.replace('_', ' '))}"


def with_plain_tags(row: Mapping[str, float]) -> dict[str, float]:
    return {plain_tag(column): value for column, value in row.items()}


def with_column_tags(row: Mapping[str, float]) -> dict[str, float]:
    """The tags of release 0.1. A run that started with them keeps them, or each of its curves would be cut in two."""
    return {**row, **{f"0_overview/{column.replace('/', '_')}": row.get(column, math.nan) for column in _OVERVIEW}}
