"""Every bonus under colour clips: probed after exploring with no task reward, and scored on two sparse tasks.

    python benchmarks/curiosity.py --clips FOLDER --held_out_clips FOLDER

Prints Markdown tables. Each finished run adds a row to --scores and is not run again, and an unfinished one resumes.
"""

import argparse
import csv
import itertools
import math
import multiprocessing
import os
import statistics
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

BONUSES = ("none", "rdb", "db", "cdb", "icm", "rnd", "disagreement", "e3b", "re3")
TASKS = {
    "explore": ("cartpole-swingup", "finger-spin", "reacher-easy", "ball_in_cup-catch"),
    "explore-sparse": ("cartpole-swingup_sparse", "pendulum-swingup"),
}
FIGURES = {
    "explore": ("background_correlation", "correlation_beyond_action", "novelty_auc", "state_r2", "coverage_vs_random"),
    "explore-sparse": ("return",),
}
COLUMNS = (*FIGURES["explore"], *FIGURES["explore-sparse"], "minutes")


class Cell(NamedTuple):
    preset: str
    task: str
    bonus: str
    seed: int


def measure(cell: Cell, flags: argparse.Namespace) -> dict[str, object]:
    """Trains on one core, and measures under the held-out clips."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import tfrl
    from tfrl.rundir.summary import read_summary

    logdir = flags.out / "-".join(map(str, cell))
    clips = {"resource_files": flags.clips, "eval_resource_files": flags.held_out_clips}
    work = {"curiosity": cell.bonus, "seed": cell.seed, "threads": 1, "verbose": 0}
    agent = tfrl.PPO(env=f"dmc/{cell.task}", config=cell.preset, logdir=logdir, **clips, **work).learn()
    figures = agent.probe() if cell.preset == "explore" else {"return": tfrl.evaluate_policy(agent, None, 30)[0]}
    agent.close()
    figures["minutes"] = read_summary(logdir)["wall_time"] / 60
    return cell._asdict() | {name: round(figures[name], 3) for name in COLUMNS if name in figures}


def read_scores(path: Path) -> dict[Cell, dict[str, str]]:
    rows = csv.DictReader(path.read_text().splitlines() if path.exists() else [])
    return {Cell(row["preset"], row["task"], row["bonus"], int(row["seed"])): row for row in rows}


def add_score(path: Path, row: dict[str, object]) -> None:
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, (*Cell._fields, *COLUMNS), lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerow(row)


def describe(values: Sequence[float]) -> str:
    """The mean, and with several seeds their range."""
    if any(math.isnan(value) for value in values):
        return "n/a"
    digits = 2 if max(values) < 20 else 0
    mean, low, high = (
        f"{round(value, digits) + 0:.{digits}f}" for value in (statistics.fmean(values), min(values), max(values))
    )
    return mean if len(values) == 1 else f"{mean} ({low} to {high})"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare(preset: str, flags: argparse.Namespace) -> None:
    tasks = [task for task in TASKS[preset] if task in flags.tasks]
    cells = list(itertools.starmap(Cell, itertools.product([preset], tasks, flags.bonuses, flags.seeds)))
    results = read_scores(flags.scores)
    with ProcessPoolExecutor(flags.jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=9) as pool:
        for run in as_completed([pool.submit(measure, cell, flags) for cell in cells if cell not in results]):
            add_score(flags.scores, run.result())
    results, figures = read_scores(flags.scores), (*FIGURES[preset], "minutes")
    print()
    print_row("Task", "Bonus", *figures)
    print(f"{'|---' * (2 + len(figures))}|")
    for task, bonus in itertools.product(tasks, flags.bonuses):
        runs = [results[Cell(preset, task, bonus, seed)] for seed in flags.seeds]
        print_row(task, bonus, *(describe([float(run[figure]) for run in runs]) for figure in figures))


def main() -> None:
    every_task = [task for tasks in TASKS.values() for task in tasks]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", required=True, help="the videos to train under")
    parser.add_argument("--held_out_clips", required=True, help="other videos, to measure under")
    parser.add_argument("--out", type=Path, default=Path("runs/curiosity"))
    parser.add_argument("--scores", type=Path, help="a CSV file of finished runs (default: scores.csv in --out)")
    parser.add_argument("--tasks", nargs="+", choices=every_task, default=every_task)
    parser.add_argument("--bonuses", nargs="+", choices=BONUSES, default=BONUSES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="runs at once")
    flags = parser.parse_args()
    flags.scores = flags.scores or flags.out / "scores.csv"
    flags.scores.parent.mkdir(parents=True, exist_ok=True)
    for preset, tasks in TASKS.items():
        if set(tasks) & set(flags.tasks):
            compare(preset, flags)


if __name__ == "__main__":
    main()
