"""Whether a bonus ignores the background, prefers new states, knows the state, and has led anywhere; and how well the
foreground finds the body.

Episodes are staged from the poses that the run kept, under held-out backgrounds and with random actions. Their first
steps only fill the bonus's memory, so that it is measured as training meets it.
"""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.run import RunSettings
from tfrl.core.errors import InputError, RunError
from tfrl.core.randomness import stream
from tfrl.core.spaces import require_same_spaces
from tfrl.envs.dmc.batch import DmcBatch
from tfrl.envs.dmc.staging import Transitions, stage
from tfrl.model.coverage import KEPT_POSES, Visits
from tfrl.model.model import Model
from tfrl.ops.statistics import area_under_curve, correlation, held_out_r2, matched_pairs, unexplained

MOST_RANDOM_STEPS = 500_000
OVERSHOOT = 1.25  # unvisited states are sought at up to this many times the run's top speeds
FEWEST_SAMPLES = 32  # a statistic of fewer transitions is not reported
HISTORY, MEASURED = 20, 4  # steps of a staged episode
LIKE_SPEEDS = 0.1  # the largest relative difference. Unvisited states are faster, and speed alone is no novelty
_ENVS = 16
_MASKED_POSES = 256
_RANDOM_ENVS = 8


@dataclass(frozen=True)
class Subject:
    """A bonus under test. A trained one reads only observations and actions; one with known answers may read more."""

    bonus: Callable[[Transitions], np.ndarray]  # [B]
    features: Callable[[Transitions], np.ndarray]  # [B, F], of the first observation


@dataclass(frozen=True)
class Findings:
    """A figure is NaN where it has no meaning, as a correlation has none for a constant bonus."""

    background_correlation: float = math.nan
    correlation_beyond_action: float = math.nan
    novelty_auc: float = math.nan
    state_r2: float = math.nan
    coverage_vs_random: float = math.nan
    foreground_iou: float = math.nan
    state_r2_by_dimension: tuple[float, ...] = ()
    visited_transitions: int = 0
    unvisited_transitions: int = 0
    cells: int = 0
    random_cells: int = 0
    coverage_steps: int = 0


def probe(
    model: Model, settings: EnvSettings, seed: int = 0, samples: int = KEPT_POSES, steps: int = MOST_RANDOM_STEPS
) -> Findings:
    """Measures a model's bonus, or only its coverage if it has none."""
    if not model.visits.steps:
        raise InputError("this agent has recorded no states: the probe needs one that has trained on a dmc/ task")
    trained_on = model.config[EnvSettings]
    for name in ("env", "frame_skip"):
        if getattr(settings, name) != getattr(trained_on, name):
            raise InputError(f"{name} must stay {getattr(trained_on, name)}, since the recorded states belong to it")

    findings = Findings()
    if model.has_bonus:
        with contextlib.closing(make_stage(settings, model.config[RunSettings].seed)) as envs:
            require_same_spaces(model, envs)
            findings = measure_bonus(_subject(model), envs, settings, model.visits, seed, samples)
    if model.masks_frames:
        findings = dataclasses.replace(findings, foreground_iou=measure_foreground(model, settings, seed))
    return dataclasses.replace(findings, **measure_coverage(model.visits, trained_on, seed, steps))


def _subject(model: Model) -> Subject:
    latest: list[np.ndarray] = []  # the last step's next observations, whole and as shown: the next step begins there

    def bonus(each: Transitions) -> np.ndarray:
        before = latest[1] if latest and latest[0] is each.observations else model.shown(each.observations)
        latest[:] = each.next_observations, model.shown(each.next_observations)
        steps = model.maker.of_arrays(before, each.actions, latest[1])
        return np.asarray(model.bonus.reward(steps.including(memories=lambda: list(each.memories))))

    return Subject(bonus, lambda each: model.bonus.features(model.shown(each.observations)))


def make_stage(settings: EnvSettings, run_seed: int) -> DmcBatch:
    return DmcBatch(settings, range(_ENVS), run_seed, evaluation=True)


def measure_foreground(model: Model, settings: EnvSettings, seed: int) -> float:
    """The intersection over union of its mask and the renderer's, which has the floor only where video leaves it."""
    assert model.foreground
    bare = settings
    if settings.img_source == "none":
        bare = dataclasses.replace(settings, img_source="color", keep_floor=False, eval_resource_files=())
    random, run_seed, counts = stream(seed, "probe's masks"), model.config[RunSettings].seed, np.zeros(2)
    with (
        contextlib.closing(make_stage(settings, run_seed)) as envs,
        contextlib.closing(make_stage(bare, run_seed)) as twins,
    ):
        require_same_spaces(model, envs)
        for _ in range(_MASKED_POSES // _ENVS):
            poses, (scenes, looks) = random.choice(model.visits.poses, _ENVS), random.integers(2**31, size=(2, _ENVS))
            seen, _ = (each.place(poses, scenes.tolist(), looks.tolist()) for each in (envs, twins))
            panorama = model.foreground.panorama
            found = model.foreground.masks(panorama.of(seen)[..., -model.foreground.channels :])[..., 0] > 0.5
            places = [twins.sensors.names.index(name) for name in panorama.cameras] or [0]
            true = np.concatenate([twins.true_masks(place) for place in places], axis=2)
            counts += np.sum(found & true), np.sum(found | true)
    return float(counts[0] / counts[1]) if counts[1] else math.nan


def measure_bonus(
    subject: Subject,
    envs: DmcBatch,
    settings: EnvSettings,
    visits: Visits,
    seed: int,
    samples: int,
    history: int = HISTORY,
) -> Findings:
    random = stream(seed, "probe")
    poses = visits.poses[: samples // MEASURED]
    bonuses, second_bonuses, taken, features, states, speeds, novel_bonuses, novel_speeds = ([] for _ in range(8))

    def staged(starts: np.ndarray, is_visited: bool, takes: int) -> Iterator[tuple[Transitions, np.ndarray]]:
        """The transitions that land on the right side, and their bonuses in several takes of the same physics."""
        actions = random.uniform(-1, 1, (history + MEASURED, _ENVS, *(envs.action_space.shape or ())))
        scenes, *looks = random.integers(2**31, size=(1 + takes, _ENVS))
        try:
            filmed = [stage(envs, starts, actions.astype(np.float32), scenes, each) for each in looks]
        except RunError:  # a redrawn pose can be one that the physics rejects
            return
        rewards = np.array([[subject.bonus(step) for step in take] for take in filmed])
        for time, step in list(enumerate(filmed[0]))[history:]:
            if (kept := (np.isin(step.cells, visits.cells) == is_visited).all(axis=1)).any():
                yield step[kept], rewards[:, time, kept]

    scattered = envs.grid.scatter(visits.poses, random, OVERSHOOT)
    for start in range(0, len(poses) - _ENVS + 1, _ENVS):
        for step, (first, second) in staged(poses[start : start + _ENVS], is_visited=True, takes=2):
            bonuses += first.tolist()
            second_bonuses += second.tolist()
            taken += list(step.actions)
            features += list(subject.features(step))
            states += list(step.states)
            speeds += step.speeds.tolist()
        for step, (only,) in staged(scattered[start : start + _ENVS], is_visited=False, takes=1):
            novel_bonuses += only.tolist()
            novel_speeds += step.speeds.tolist()

    findings = Findings(visited_transitions=len(bonuses), unvisited_transitions=len(novel_bonuses))
    if len(bonuses) < FEWEST_SAMPLES:
        return findings
    if settings.is_distracted:
        twins = np.array([bonuses, second_bonuses])
        findings = dataclasses.replace(
            findings,
            background_correlation=correlation(*twins),
            correlation_beyond_action=correlation(*(unexplained(each, np.array(taken)) for each in twins)),
        )
    are_alike = matched_pairs(np.array(novel_speeds), np.array(speeds), LIKE_SPEEDS)
    has_features = len(features[0]) > 0
    by_dimension = held_out_r2(np.array(features), np.array(states)) if has_features else np.zeros(0)
    return dataclasses.replace(
        findings,
        novelty_auc=area_under_curve(np.array(novel_bonuses), np.array(bonuses), are_alike, FEWEST_SAMPLES),
        state_r2=float(np.nanmean(by_dimension)) if has_features else math.nan,
        state_r2_by_dimension=tuple(by_dimension.tolist()),
    )


def measure_coverage(visits: Visits, settings: EnvSettings, seed: int, most_steps: int) -> dict[str, Any]:
    steps = min(visits.steps, most_steps)
    blind = EnvSettings(settings.env, frame_skip=settings.frame_skip, max_episode_steps=settings.max_episode_steps)
    cells, random_cells = visits.cells_within(steps), _random_cells(blind, seed, steps)
    return {
        "coverage_vs_random": cells / random_cells,
        "cells": cells,
        "random_cells": random_cells,
        "coverage_steps": steps,
    }


@functools.cache
def _random_cells(settings: EnvSettings, seed: int, steps: int) -> int:
    """How many cells uniformly random actions enter."""
    random, cells = stream(seed, "probe's random policy"), set()
    with contextlib.closing(DmcBatch(settings, range(_RANDOM_ENVS), seed, evaluation=True)) as envs:
        envs.reset()
        for taken in range(0, steps, _RANDOM_ENVS):
            step = envs.step(random.uniform(-1, 1, (_RANDOM_ENVS, *(envs.action_space.shape or ()))))
            assert step.physics_state
            cells.update(step.physics_state.cells[: steps - taken].tolist())
    return len(cells)
