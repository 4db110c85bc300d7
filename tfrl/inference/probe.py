"""Whether a bonus ignores the background, prefers new states, knows the state, and has led anywhere.

Transitions are staged from the poses that the run kept, under held-out backgrounds and with random actions.
"""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrl.config.environment import EnvSettings
from tfrl.config.run import RunSettings
from tfrl.core.errors import InputError, RunError
from tfrl.core.randomness import stream
from tfrl.core.spaces import require_same_spaces
from tfrl.envs.dmc.batch import DmcBatch
from tfrl.envs.dmc.staging import Transitions, stage
from tfrl.model.coverage import KEPT_POSES, Visits
from tfrl.model.model import Model
from tfrl.ops.statistics import area_under_curve, correlation, held_out_r2, unexplained
from tfrl.rewards import in_chunks, score

MOST_RANDOM_STEPS = 500_000
OVERSHOOT = 1.25  # unvisited states are sought at up to this many times the run's top speeds
FEWEST_SAMPLES = 32  # a statistic of fewer transitions is not reported
_ENVS = 16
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
    if "curious" in model.config.tags:
        bonus = model.bonus
        subject = Subject(
            lambda each: score(bonus, model.maker, each.observations, each.actions, each.next_observations),
            lambda each: in_chunks(lambda rows: bonus.features(each.observations[rows]), len(each)),
        )
        with contextlib.closing(make_stage(settings, model.config[RunSettings].seed)) as envs:
            require_same_spaces(model, envs)
            findings = measure_bonus(subject, envs, settings, model.visits, seed, samples)
    return dataclasses.replace(findings, **measure_coverage(model.visits, trained_on, seed, steps))


def make_stage(settings: EnvSettings, run_seed: int) -> DmcBatch:
    return DmcBatch(settings, range(_ENVS), run_seed, evaluation=True)


def measure_bonus(
    subject: Subject, envs: DmcBatch, settings: EnvSettings, visits: Visits, seed: int, samples: int
) -> Findings:
    random = stream(seed, "probe")
    depth = max(2, settings.frame_stack if settings.obs == "pixels" else 1)
    poses = visits.poses[:samples]
    bonuses, second_bonuses, taken, features, states, novel_bonuses = [], [], [], [], [], []

    def staged(starts: np.ndarray, is_visited: bool, takes: int) -> list[Transitions]:
        """The same physics in several takes, without the transitions that land on the wrong side."""
        actions = random.uniform(-1, 1, (depth, _ENVS, *(envs.action_space.shape or ()))).astype(np.float32)
        scenes, *looks = random.integers(2**31, size=(1 + takes, _ENVS))
        try:
            filmed = [stage(envs, starts, actions, scenes, each) for each in looks]
        except RunError:  # a redrawn pose can be one that the physics rejects
            return []
        kept = (np.isin(filmed[0].cells, visits.cells) == is_visited).all(axis=1)
        return [each[kept] for each in filmed] if kept.any() else []

    scattered = envs.grid.scatter(poses, random, OVERSHOOT)
    for start in range(0, len(poses) - _ENVS + 1, _ENVS):
        if takes := staged(poses[start : start + _ENVS], is_visited=True, takes=2):
            bonuses += subject.bonus(takes[0]).tolist()
            second_bonuses += subject.bonus(takes[1]).tolist()
            taken += list(takes[0].actions)
            features += list(subject.features(takes[0]))
            states += list(takes[0].states)
        for take in staged(scattered[start : start + _ENVS], is_visited=False, takes=1):
            novel_bonuses += subject.bonus(take).tolist()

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
    is_comparable = len(novel_bonuses) >= FEWEST_SAMPLES
    has_features = len(features[0]) > 0
    by_dimension = held_out_r2(np.array(features), np.array(states)) if has_features else np.zeros(0)
    return dataclasses.replace(
        findings,
        novelty_auc=area_under_curve(np.array(novel_bonuses), np.array(bonuses)) if is_comparable else math.nan,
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
