"""`tfrl probe`: measure a trained bonus."""

import dataclasses
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tfrl.cli.trained import agent_parser, load_evaluator
from tfrl.config.reading.flags import whole_number
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.run import RewardSettings
from tfrl.world import connect

if TYPE_CHECKING:
    from tfrl.inference.probe import Findings

DESCRIPTION = """Measure whether a run's bonus ignores held-out backgrounds, prefers unvisited states and knows the
simulator's state, how much of the state space the run covered, and how well its foreground matches the true mask.
Settings of the picture, such as --img_source noise or --eval_resource_files, replace the run's."""


def main(arguments: Sequence[str]) -> int:
    parser = agent_parser("probe", DESCRIPTION)
    parser.add_argument("--json", action="store_true", help="print JSON, with the counts behind each figure")
    parser.add_argument(
        "--samples", type=whole_number(64), default=2048, help="transitions to measure [2048; at most 8192]"
    )
    parser.add_argument(
        "--coverage_steps", type=whole_number(1), default=500_000, help="compare at most so many first steps [500000]"
    )
    parser.add_argument("--seed", default=0, help="of the actions and backgrounds [0]")
    parser.add_settings([EnvSettings])
    parser.set_defaults(stochastic=False)
    flags = parser.read(arguments)

    evaluator = load_evaluator(flags)
    if connect().rank != 0:
        return 0
    from tfrl.inference.probe import probe

    findings = probe(evaluator.model, evaluator.settings, evaluator.seed, flags.samples, flags.coverage_steps)
    curiosity, steps = evaluator.model.config[RewardSettings].curiosity, evaluator.model.progress.timesteps
    shown = evaluator.backgrounds
    if flags.json:
        figures = {name: _plain(value) for name, value in dataclasses.asdict(findings).items()}
        print(json.dumps({"curiosity": curiosity, "timesteps": steps, "backgrounds": shown or None, **figures}))
    else:
        place = " with ".join(filter(None, [evaluator.settings.env, shown]))
        print(f"curiosity {curiosity} on {place}, after {steps:,} steps\n{_table(findings)}")
    return 0


def _plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return None if math.isnan(value) else value


def _table(findings: "Findings") -> str:
    visited, unvisited = findings.visited_transitions, findings.unvisited_transitions
    meanings = {
        "background_correlation": f"of {visited:,} transitions under two backgrounds; 1 ignores them",
        "correlation_beyond_action": "the same, of what the action alone does not explain",
        "novelty_auc": f"{unvisited:,} unvisited against {visited:,} visited transitions at like speeds; 0.5 is chance",
        "state_r2": "of a linear probe from features to state; 1 is perfect",
        "coverage_vs_random": f"{findings.cells:,} cells against {findings.random_cells:,}, "
        f"in {findings.coverage_steps:,} steps",
        "foreground_iou": "of the learned mask and the true one; 1 is perfect",
    }
    figures = {name: getattr(findings, name) for name in meanings}
    return "\n".join(
        f"{name:<26}{'n/a':>6}" if math.isnan(figure) else f"{name:<26}{figure:6.2f}   {meanings[name]}"
        for name, figure in figures.items()
    )
