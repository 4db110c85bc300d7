"""A contact sheet or an animation of what the agent would see."""

import contextlib
import dataclasses
import os
from pathlib import Path

import cv2
import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.core.observations import image_fields
from tfrl.envs.dmc.ids import is_simulated
from tfrl.envs.factory import make_batch
from tfrl.envs.frames import to_color
from tfrl.envs.gym.mujoco_ids import is_filmed
from tfrl.envs.media import ANIMATION_SUFFIXES, write_animation, write_picture

_COLUMNS = 6  # environments in a row
_SMALLEST_TILE = 160  # pixels; smaller frames are enlarged by a whole factor
_LABEL_HEIGHT = 22
_FPS = 12.5
_LARGEST_ANIMATION = 2**30  # bytes of frames in memory


def write_preview(
    settings: EnvSettings, path: str | os.PathLike, *, seed: int = 0, steps: int = 40, beside_gl: bool = False
) -> list[str]:
    """Shows the newest frame of several environments under random actions: a row for training, one for evaluation.

    A .png shows the last of the steps, and an animation all of them. `beside_gl` puts GL's picture of the same states
    under each row. Returns each row's label and description.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", *ANIMATION_SUFFIXES):
        raise InputError(f"cannot write {path}: the name must end in one of .png, {', '.join(ANIMATION_SUFFIXES)}")
    if settings.obs != "pixels":
        raise InputError(f"{settings.env} is observed as a state, so there is nothing to preview; set obs to pixels")
    if beside_gl and not (is_simulated(settings.env) or is_filmed(settings)):
        raise InputError(f"only MuJoCo tasks can be shown beside GL, not {settings.env}")
    if steps < 0:
        raise InputError(f"steps must be at least 0, not {steps}")
    variants = {"": settings} | ({", GL": dataclasses.replace(settings, renderer="gl")} if beside_gl else {})

    with contextlib.ExitStack() as stack:
        rows = {}
        for split in ("training", "evaluation"):
            for ending, variant in variants.items():
                batch = make_batch(variant, range(_COLUMNS), seed, evaluation=split == "evaluation")
                rows[split + ending] = stack.enter_context(contextlib.closing(batch))
        space = rows["training"].action_space
        space.seed(seed)
        sheets = [_sheet({label: batch.reset() for label, batch in rows.items()}, settings.frame_stack)]
        if suffix != ".png" and steps * sheets[0].nbytes > _LARGEST_ANIMATION:
            raise InputError(f"steps must be at most {_LARGEST_ANIMATION // sheets[0].nbytes} for this animation")
        for _ in range(steps):
            actions = np.array([space.sample() for _ in range(_COLUMNS)])
            observations = {label: batch.step(actions).observation for label, batch in rows.items()}
            if suffix == ".png":
                sheets.clear()
            sheets.append(_sheet(observations, settings.frame_stack))

    if suffix == ".png":
        write_picture(path, sheets[-1])
    else:
        write_animation(path, sheets, _FPS)
    return [f"{label}: {batch.description}" for label, batch in rows.items()]


def _sheet(observations: dict[str, np.ndarray], frame_stack: int) -> np.ndarray:
    parts = []
    rows = {
        f"{label}, {name}" if name else label: each[name] if name else each
        for label, each in observations.items()
        for name in image_fields(each) or [""]
    }
    for label, stacks in rows.items():
        newest = to_color(stacks[..., -(stacks.shape[-1] // frame_stack) :])
        zoom = -(-_SMALLEST_TILE // newest.shape[1])
        tiles = newest.repeat(zoom, axis=1).repeat(zoom, axis=2)
        row = np.hstack(list(np.pad(tiles, ((0, 0), (0, 2), (1, 1), (0, 0)), constant_values=255)))
        heading = np.full((_LABEL_HEIGHT, row.shape[1], 3), 255, np.uint8)
        cv2.putText(heading, label, (2, _LABEL_HEIGHT - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
        parts += [heading, row]
    return np.vstack(parts)
