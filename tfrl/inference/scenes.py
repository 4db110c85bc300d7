"""One agent's scores in several scenes."""

import dataclasses
from collections.abc import Sequence

from tfrl.core.data import Episode, Metrics, average
from tfrl.envs.scenes import scene_settings
from tfrl.inference.evaluation import Evaluator
from tfrl.world import World


def in_scenes(evaluator: Evaluator, names: Sequence[str]) -> dict[str, Evaluator]:
    """An evaluator for each scene. They share the seed, so episode i starts from the same state in all."""
    return {
        name: dataclasses.replace(evaluator, settings=scene_settings(evaluator.settings, name), source=None)
        for name in names
    }


def evaluated_backgrounds(evaluator: Evaluator) -> dict[str, str]:
    """What the scores of a run's periodic evaluation are from, by the start of their columns."""
    scenes = {f"eval/{name}": each for name, each in in_scenes(evaluator, evaluator.settings.eval_scenes).items()}
    return {columns: each.backgrounds for columns, each in {"eval": evaluator, **scenes}.items() if each.backgrounds}


def scene_metrics(evaluator: Evaluator, episodes: int, world: World) -> Metrics:
    """`eval/<scene>/episode_return` and its like, for each of the settings' `eval_scenes`."""
    return {
        f"eval/{scene}/{name}": mean
        for scene, each in in_scenes(evaluator, evaluator.settings.eval_scenes).items()
        for name, mean in _means(each.evaluate(episodes, world)).items()
    }


def _means(episodes: Sequence[Episode]) -> Metrics:
    return average(
        [{"episode_return": each.total_reward, "episode_length": each.length, **each.metrics} for each in episodes]
    )
