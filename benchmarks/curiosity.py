"""Every bonus on cartpole swing-up with no task reward, under three backgrounds; and the sparse task under video.

    python benchmarks/curiosity.py --clips FOLDER --held_out_clips FOLDER

Prints Markdown tables. Finished runs in --out are kept and unfinished ones resume, so it can be stopped and run again.
"""

import argparse
import dataclasses
import json
import math
import multiprocessing
import os
import statistics
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

PRESET = "cdb-swingup-video"
SPARSE_PRESET = "cdb-sparse-video"
BONUSES = ("none", "db", "icm", "rnd", "disagreement", "cdb")
SEEDS = {"none": (0,), "noise": (0,), "video": (0, 1, 2)}
FIGURES = ("background_correlation", "novelty_auc", "state_r2", "coverage_vs_random")

# Each is tried against the defaults, on video with seed 0. Whichever covers more is used for that bonus everywhere.
ALTERNATIVES = {
    "db": {"loss_kl_weight": 0.01},
    "icm": {"curiosity_lr": 1.5e-3},
    "rnd": {"curiosity_lr": 1.5e-3},
    "disagreement": {"curiosity_lr": 1.5e-4},
}

# Single runs of cdb that stand outside the comparison: the background, and what else changes.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "floor": ("noise", {"cdb_floor": 1}),
    "colour": ("video", {"color_video": True}),
}


@dataclasses.dataclass(frozen=True)
class Cell:
    bonus: str
    background: str = "video"
    seed: int = 0
    is_alternative: bool = False
    preset: str = PRESET
    variant: str = ""

    @property
    def name(self) -> str:
        task = "swingup" if self.preset == PRESET else "sparse"
        words = [task, self.bonus, "alternative" * self.is_alternative, self.variant, self.background, str(self.seed)]
        return "-".join(word for word in words if word)


def measure(cell: Cell, flags: argparse.Namespace) -> dict[str, Any]:
    """Trains on one core and probes, unless that has been done."""
    logdir = flags.out / cell.name
    if not (logdir / "probe.json").exists():
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import tfrl
        from tfrl.config.files import read_layers
        from tfrl.config.resolve import merge

        settings = {"curiosity": cell.bonus, "img_source": cell.background, "seed": cell.seed, "threads": 1}
        if cell.background == "video":
            settings |= {"resource_files": flags.clips, "eval_resource_files": flags.held_out_clips}
        if cell.is_alternative:
            settings |= ALTERNATIVES[cell.bonus]
        if cell.variant:
            settings |= VARIANTS[cell.variant][1]
        agent = tfrl.PPO(config=cell.preset, logdir=logdir, **settings)
        agent.learn(merge(read_layers({"config": cell.preset}))["num_timesteps"])
        summary = json.loads((logdir / "summary.json").read_text())
        result = {"return": summary["episode_return"], **(agent.probe() if cell.preset == PRESET else {})}
        agent.close()
        (logdir / "probe.json").write_text(json.dumps(result))
        print(f"{cell.name}: {result}", flush=True)
    return json.loads((logdir / "probe.json").read_text())


def describe(values: Sequence[float], digits: int = 2) -> str:
    """The mean, and with several seeds their range."""
    if any(math.isnan(value) for value in values):
        return "n/a"
    mean, low, high = (
        f"{round(value, digits) + 0:.{digits}f}" for value in (statistics.fmean(values), min(values), max(values))
    )
    return mean if len(values) == 1 else f"{mean} ({low} to {high})"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print(f"{'|---' * len(names)}|")


def measure_all(cells: list[Cell], flags: argparse.Namespace) -> dict[Cell, dict[str, Any]]:
    with ProcessPoolExecutor(flags.jobs, multiprocessing.get_context("spawn")) as pool:
        return dict(zip(cells, pool.map(measure, cells, [flags] * len(cells)), strict=True))


def tune(flags: argparse.Namespace) -> set[str]:
    """The bonuses whose alternative covers more than their defaults."""
    tuned = [bonus for bonus in flags.bonuses if bonus in ALTERNATIVES]
    results = measure_all([Cell(bonus, is_alternative=which) for bonus in tuned for which in (False, True)], flags)
    coverage = {(cell.bonus, cell.is_alternative): found["coverage_vs_random"] for cell, found in results.items()}
    print_header("Bonus", "Alternative", "Coverage with the defaults", "With the alternative")
    for bonus in tuned:
        print_row(bonus, ALTERNATIVES[bonus], f"{coverage[bonus, False]:.2f}", f"{coverage[bonus, True]:.2f}")
    return {bonus for bonus in tuned if coverage[bonus, True] > coverage[bonus, False]}


def print_findings(label: str, rows: dict[tuple[str, str], list[Cell]], flags: argparse.Namespace) -> None:
    results = measure_all([cell for cells in rows.values() for cell in cells], flags)
    print_header("Background", label, *FIGURES)
    for labels, cells in rows.items():
        print_row(*labels, *(describe([results[cell][figure] for cell in cells]) for figure in FIGURES))


def compare_bonuses(flags: argparse.Namespace) -> None:
    changed = tune(flags)
    rows = {
        (background, bonus): [Cell(bonus, background, seed, bonus in changed) for seed in seeds]
        for background, seeds in SEEDS.items()
        for bonus in flags.bonuses
    }
    print_findings("Bonus", rows, flags)


def vary_cdb(flags: argparse.Namespace) -> None:
    rows = {
        (background, str(changes)): [Cell("cdb", background, variant=name)]
        for name, (background, changes) in VARIANTS.items()
    }
    print_findings("Change", rows, flags)


def solve_sparse_task(flags: argparse.Namespace) -> None:
    bonuses = [bonus for bonus in ("none", "cdb") if bonus in flags.bonuses]
    cells = [Cell(bonus, seed=seed, preset=SPARSE_PRESET) for bonus in bonuses for seed in flags.sparse_seeds]
    results = measure_all(cells, flags)
    print_header("Bonus", "Seed", "Return over the last 100 episodes")
    for cell, found in results.items():
        print_row(cell.bonus, cell.seed, f"{found['return']:.0f}")


PARTS = {"table": compare_bonuses, "variants": vary_cdb, "sparse": solve_sparse_task}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", required=True, help="the videos to train under")
    parser.add_argument("--held_out_clips", required=True, help="other videos, for the probe")
    parser.add_argument("--out", type=Path, default=Path("runs/curiosity"))
    parser.add_argument("--bonuses", nargs="+", choices=BONUSES, default=BONUSES)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sparse_seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="runs at once")
    flags = parser.parse_args()
    for part in flags.parts:
        PARTS[part](flags)


if __name__ == "__main__":
    main()
