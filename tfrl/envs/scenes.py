"""Test scenes, as changes to a run's settings. None of the published benchmarks' reaches the physics."""

import contextlib
import dataclasses
from typing import Any

from tfrl.config.settings.environment import ALL_SCENES, ROBOT_SCENES, EnvSettings
from tfrl.core.errors import InputError, suggest
from tfrl.envs.backgrounds.library import POOL_LIMIT
from tfrl.envs.dmc.ids import is_simulated
from tfrl.envs.factory import make_batch
from tfrl.envs.gym.mujoco_ids import is_filmed

_STOCK: dict[str, Any] = {
    "img_source": "none",
    "color_video": None,
    "keep_floor": None,
    "num_clips": None,
    "recolor": "none",
    "distraction": "none",
    "camera_distraction": "auto",
    "color_distraction": "auto",
    "distraction_dynamic": False,
    "sensor_noise": 0.0,
    "randomize": (),
    "eval_scenes": (),
}
_VIDEO = {"img_source": "video", "color_video": True}
_DISTRACTING = {**_VIDEO, "distraction_dynamic": True}
_CHANGES: dict[str, dict[str, Any]] = {
    "clean": {},
    # DMControl Generalization Benchmark (Hansen and Wang 2021)
    "color_easy": {"recolor": "easy"},
    "color_hard": {"recolor": "hard"},
    "video_easy": {**_VIDEO, "keep_floor": True, "num_clips": 10, "total_frames": 1000},
    "video_hard": {**_VIDEO, "keep_floor": False, "num_clips": 100, "total_frames": 5000},
    # Distracting Control Suite (Stone et al. 2021)
    "distracting_easy": {**_DISTRACTING, "distraction": "easy", "total_frames": 400},
    "distracting_medium": {**_DISTRACTING, "distraction": "medium", "total_frames": 800},
    "distracting_hard": {**_DISTRACTING, "distraction": "hard", "total_frames": 5000},
}

DECIDED_BY_SCENES = (*_STOCK, "total_frames")
"""The settings whose values in a run make no difference to a published scene."""


def is_drawn_by_tfrl(settings: EnvSettings) -> bool:
    return settings.obs == "pixels" and (is_simulated(settings.env) or is_filmed(settings))


def scene_settings(settings: EnvSettings, name: str) -> EnvSettings:
    """A run's settings with its own distractors replaced by a scene's. The observations keep their shape.

    Made with `evaluation=True`, a scene with video shows `eval_resource_files`, or else `resource_files`, or else
    held-out generated clips.
    """
    if name not in ALL_SCENES:
        raise InputError(f"there is no scene {name!r}; choose from {', '.join(ALL_SCENES)}{suggest(name, ALL_SCENES)}")
    if not is_drawn_by_tfrl(settings):
        raise InputError(
            f"scenes need the pixels of a MuJoCo task that tfrl draws, which this run of {settings.env} lacks"
        )
    if name == "delayed":
        return dataclasses.replace(settings, action_delay=settings.action_delay + 1, eval_scenes=())
    if name in ROBOT_SCENES:
        kinds = dict.fromkeys([*settings.randomize, name.removeprefix("random_")])
        return dataclasses.replace(settings, randomize=tuple(kinds), eval_scenes=())
    changes: dict[str, Any] = _STOCK | _CHANGES[name] | {"distractor_version": max(2, settings.distractor_version)}
    if changes["img_source"] == "none":
        changes |= {"resource_files": (), "eval_resource_files": ()}
    elif settings.image_size:
        changes["total_frames"] = min(changes["total_frames"], POOL_LIMIT // (3 * max(settings.frame_shape) ** 2))
    return dataclasses.replace(settings, **changes)


def try_scenes(settings: EnvSettings, eval_freq: int, seed: int) -> list[str]:
    """Finds out before training whether its `eval_scenes` can be shown. Returns their background files."""
    if settings.eval_scenes and not eval_freq:
        raise InputError("eval_scenes would be ignored without eval_freq, the steps between evaluations")
    files = []
    for name in settings.eval_scenes:
        scene = dataclasses.replace(scene_settings(settings, name), env_workers=0)
        with contextlib.closing(make_batch(scene, [0], seed, evaluation=True)) as trial:
            files += trial.files
    return list(dict.fromkeys(files))
