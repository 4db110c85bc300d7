"""Adds finished runs of the studies in this folder to scores.csv, and prints its Markdown table.

python benchmarks/robust/table.py runs/robust runs/robust-privileged
"""

import argparse
import csv
import itertools
import statistics
from pathlib import Path

import yaml

from tfrl.config.plugins import short_form

SCORES = Path(__file__).with_name("scores.csv")
KEY = ("study", "env", "variant", "scene", "seed")
FIGURES = ("score", "score_at_1m_frames", "frames", "minutes")
NO_VARIANT = ("env", "eval_freq", "num_timesteps", "seed")  # these settings in a folder's name make no variant
MILLION = range(950_000, 1_050_000)  # frames, since evaluations fall between iterations


def rows_of(run: Path, study: str) -> list[dict[str, object]]:
    """One for each scene in which the run was evaluated, or none if it has not finished."""
    settings = yaml.safe_load((run / "config.yaml").read_text())
    with (run / "progress.csv").open() as file:
        log = list(csv.DictReader(file))
    last, near = log[-1], sorted(log, key=lambda row: abs(int(row["frames"]) - 1_000_000))
    if int(last["timesteps"]) < settings["num_timesteps"]:
        return []
    variant = ",".join(part for part in run.name.split(",") if part.partition("=")[0] not in NO_VARIANT)
    rows = []
    for column in (name for name in last if name.startswith("eval/") and name.endswith("episode_return")):
        early = [round(float(row[column])) for row in near if row[column] and int(row["frames"]) in MILLION]
        key = study, short_form(settings["env"]), variant, "".join(column.split("/")[1:-1]), str(settings["seed"])
        minutes = round(float(last["wall_time"]) / 60, 1)
        figures = round(float(last[column])), early[0] if early else "", last["frames"], minutes
        rows.append(dict(zip(KEY + FIGURES, key + figures, strict=True)))
    return rows


def print_table(rows: list[dict[str, str]]) -> None:
    print("| Study | Task | Variant | Scene | Score (by seed) | At 1M frames | Frames | CPU-minutes |")
    print(f"{'|---' * 8}|")
    for names, group in itertools.groupby(rows, lambda row: [row[name] for name in KEY[:-1]]):
        scores, early, frames, minutes = zip(*([row[name] for name in FIGURES] for row in group), strict=True)
        cells = [
            f"{statistics.fmean(map(float, scores)):.0f} ({', '.join(map(str, scores))})",
            f"{statistics.fmean(map(float, early)):.0f}" if all(early) else "",
            f"{statistics.fmean(map(float, frames)) / 1e6:.1f}M",
            f"{statistics.fmean(map(float, minutes)):.1f}",
        ]
        print(f"| {' | '.join([*names, *cells])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="*", type=Path, help="their folders")
    rows = list(csv.DictReader(SCORES.read_text().splitlines())) if SCORES.exists() else []
    for study in parser.parse_args().studies:
        rows += [row for log in sorted(study.glob("*/progress.csv")) for row in rows_of(log.parent, study.name)]
    latest = {tuple(row[name] for name in KEY): row for row in rows}
    rows = [latest[key] for key in sorted(latest)]
    with SCORES.open("w", newline="") as file:
        writer = csv.DictWriter(file, KEY + FIGURES, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print_table(rows)


if __name__ == "__main__":
    main()
