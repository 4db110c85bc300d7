import json
import math
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import optuna
import pytest
import yaml
from scipy import stats

from benchmarks.jobs import kill, read_results, read_table
from mpi_launch import cli
from tests import jobs
from tests.test_docs import blocks
from tfrl.config.reading.files import read_layers
from tfrl.config.resolve import merge
from tfrl.studies.processes import Processes
from tfrl.studies.search import journal, worker
from tfrl.studies.search.plan import read_search, survey

TOY = "config: debug\nenv: tests.toys:Matching-v0\n"
LR = "search:\n  lr: {low: 1e-6, high: 1, log: true}\n"
SCRIPTED = f"{TOY}num_timesteps: 1000\nseeds: 3\n{LR}"
RUNS = Path("runs/study")


@pytest.fixture
def search(tmp_path, monkeypatch):
    """Writes a study file and runs it in this process, with scripted runs."""
    make = Processes.__init__

    def scripted(self, *arguments):
        make(self, *arguments)
        self._command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("scripted_run.py"))]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Processes, "__init__", scripted)
    monkeypatch.setattr(Processes, "catch_signals", lambda _: None)
    monkeypatch.setattr(worker, "POLL_SECONDS", 0.01)

    def run(text, *flags):
        if text:
            Path("study.yaml").write_text(text)
        return cli.main(["--sweep", "study.yaml", "--jobs=1", *flags])

    return run


def starts():
    return {path.parent.name: path.read_text().count("started") for path in sorted(RUNS.rglob("output.log"))}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (LR, "needs a budget"),
        ("trials: 3", "search must hold"),
        (f"trials: 0\n{LR}", "trials must be from 1 to 10,000"),
        (f"trails: 3\n{LR}", "did you mean trials"),
        (f"trials: 3\n{LR}grid: {{gamma: [1]}}", "not both"),
        (f"trials: 3\n{LR}gamma: {{low: 0, high: 1}}", "indent it under search"),
        (f"trials: 3\n{LR}metric: eval/episode_return", "needs an eval_freq"),
        (f"trials: 3\n{LR}seeds: [1000001]", "would not be fresh"),
        (f"trials: 3\n{LR}seeds: 1e18", "may have 10,000 seeds"),
        (f"trials: 3\n{LR}seed: 4", "give seeds"),
        (f"trials: 3\n{LR}  max_kl: [0.1, 0.2]", "max_kl would be ignored"),
        (f"trials: 3\n{LR}  algo: [ppo, sac, a2c]", "sac needs continuous actions"),
        (f"trials: 3\n{LR}  other: [{{lr: 1}}]", "both lr and other set lr"),
        *(
            (f"trials: 3\nsearch:\n  {line}", complaint)
            for line, complaint in [
                ("lr: 0.1", "must be a range"),
                ("lrr: {low: 1, high: 2}", "did you mean lr"),
                ("lr: {low: 1}", "both low and high"),
                ("lr: {min: 1, max: 2}", "but no 'min'"),
                ("lr: {low: 0,001, high: 0,1}", "decimals with a point"),
                ("lr: {low: 2, high: 1}", "low must be below high"),
                ("gamma: {low: 0, high: 1, log: true}", "low above 0"),
                ("gamma: {low: 0.5, high: 2}", "gamma must be at most 1"),
                ("gamma: {low: 0.5, high: 1, step: 0.3}", "do not lead from"),
                ("nepochs: {low: 1.5, high: 4}", "whole number"),
                ("algo: {low: 1, high: 2}", "list its choices"),
                ("hidden_sizes: {low: 1, high: 2}", "list its choices"),
                ("lr: [0.001, 1e-3]", "listed twice"),
                ("num_timesteps: [10, 20]", "equal steps"),
            ]
        ),
    ],
)
def test_a_search_is_checked_before_any_trial_starts(search, capsys, text, complaint):
    assert search(TOY + text) == 2
    assert complaint in capsys.readouterr().err
    assert not Path("runs").exists()


def test_a_missing_extra_is_one_line(search, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert search(f"trials: 3\n{SCRIPTED}") == 2
    assert capsys.readouterr().err.endswith("needs optuna; install it with: pip install 'tfrl[tune]'\n")


def test_the_manuals_example_is_valid(search):
    Path("study.yaml").write_text(blocks("tuning.md", "yaml")[0])
    assert survey(read_search(Path("study.yaml")), Path("study.yaml"), runs_here=False).cells


@pytest.mark.slow
def test_a_search_closes_in_on_the_best_and_scores_it_on_fresh_seeds(search):
    more = "  nepochs: {low: 1, high: 3}\n  curiosity: [none, rnd]\n  int_coeff: {low: 0.1, high: 0.5, step: 0.1}\n"
    assert search(f"trials: 30\nprune: false\n{SCRIPTED}{more}") == 0
    rows, result = read_table(RUNS / "trials.csv"), json.loads((RUNS / "result.json").read_text())
    misses = [abs(math.log10(float(row["lr"])) + 3) for row in rows]
    assert [row["state"] for row in rows] == ["done"] * 30
    assert np.mean(misses[20:]) < np.mean(misses[:10])

    top, best = max(rows, key=lambda row: float(row["score"])), merge(read_layers({"config": RUNS / "best.yaml"}))
    assert (best["lr"], best["nepochs"]) == (pytest.approx(float(top["lr"])), int(top["nepochs"]))
    assert ("int_coeff" in best, "seed" in best) == (top["curiosity"] == "rnd", False)
    fresh = 10 - misses[result["trial"]] + np.array([0, 0.01, 0])
    assert result["fresh_scores"] == pytest.approx(dict(zip("012", fresh, strict=True)))
    assert result["fresh_margin_95"] == pytest.approx(stats.t.ppf(0.975, 2) * stats.sem(fresh))

    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(RUNS / "journal.log")))
    assert optuna.load_study(study_name="tfrl", storage=storage).best_trial.number == int(top["trial"])


def test_a_poor_trial_is_stopped_and_a_good_one_is_not(search, monkeypatch):
    values = iter([1e-4, 1e-2, 1e-6, 1e-3])
    monkeypatch.setattr(optuna.samplers.TPESampler, "sample_independent", lambda *_: next(values))
    monkeypatch.setattr(optuna.samplers.TPESampler, "infer_relative_search_space", lambda *_: {})
    assert search(f"trials: 2\n{SCRIPTED}") == 0
    report = journal.Journal.report

    def release_the_good_one(self, trial, stage, *arguments, **options):
        if (trial.number, stage) == (3, 5):
            Path("hold").unlink()
        return report(self, trial, stage, *arguments, **options)

    monkeypatch.setattr(journal.Journal, "report", release_the_good_one)
    Path("hold").touch()
    assert search(f"trials: 4\n{SCRIPTED}") == 0
    rows = read_table(RUNS / "trials.csv")
    assert [(row["state"], float(row["score"])) for row in rows[2:]] == [
        ("pruned", pytest.approx(2.1)),
        ("done", pytest.approx(10.01)),
    ]
    assert not (RUNS / "trials/trial-0002/summary.json").exists()
    assert yaml.safe_load((RUNS / "best.yaml").read_text())["lr"] == 1e-3


def test_workers_share_the_budget_and_run_nothing_twice(search):
    Path("study.yaml").write_text(f"trials: 9\nprune: false\n{SCRIPTED}")
    Path("hold").touch()
    statuses = []
    workers = [threading.Thread(target=lambda: statuses.append(search("")), daemon=True) for _ in range(3)]
    for count, each in enumerate(workers, 1):
        each.start()
        while len(starts()) < count and each.is_alive():
            time.sleep(0.01)
    Path("hold").unlink()
    for each in workers:
        each.join(120)
    assert (statuses, list(starts().values())) == ([0] * 3, [1] * 12)
    assert len({row["lr"] for row in read_table(RUNS / "trials.csv")}) == 9


def test_a_dead_workers_trial_keeps_its_values_even_after_half_an_entry(search, capsys):
    assert search(f"trials: 2\n{SCRIPTED}", "--status") == 0
    assert "2 waiting" in capsys.readouterr().out
    assert not Path("runs").exists()
    left = journal.Journal(read_search(Path("study.yaml"))).claim_trial(())
    left.claim.close()
    with (RUNS / "journal.log").open("a") as file:
        file.write('{"op_code":')
    assert search("", "--status") == 0
    assert "1 unfinished, 1 waiting" in capsys.readouterr().out
    assert search("") == 0
    assert "resumed  trial 0" in capsys.readouterr().out
    assert float(read_table(RUNS / "trials.csv")[0]["lr"]) == pytest.approx(left.varied["lr"])


def test_failed_and_impossible_trials_hold_up_no_other(search):
    more = "  comments: ['=1+1', diverges]\n  nminibatches: [2, 100]\n  nsteps_per_seg: [4, 16]\n"
    assert search(f"trials: 24\nprune: false\n{SCRIPTED}{more}") == 0
    rows = read_table(RUNS / "trials.csv")
    for row in rows:
        is_impossible = (row["nminibatches"], row["nsteps_per_seg"]) == ("100", "4")
        cause = "only 32 steps" if is_impossible else "not finite" if row["comments"] == "diverges" else ""
        assert (row["state"], cause in row["failure"]) == ("failed" if cause else "done", True)
    assert {row["comments"] for row in rows} == {"'=1+1", "diverges"}


def test_a_search_in_which_everything_fails_does_not_spend_its_budget(search, capsys):
    assert search(f"trials: 50\ncomments: diverges\n{SCRIPTED}") == 1
    assert ("5 trials in a row failed" in capsys.readouterr().err, len(starts())) == (True, 5)


def test_a_mistyped_metric_loses_no_trial_and_other_changes_are_refused(search, capsys):
    assert search(f"trials: 1\nmetric: episode_retrun\n{SCRIPTED}") == 2
    assert "did you mean episode_return?" in capsys.readouterr().err
    assert search(f"trials: 1\nverbose: 0\n{SCRIPTED.replace('1000', '1e3')}") == 0
    assert search(f"trials: 1\ngamma: 0.5\nmetric: frames\n{SCRIPTED.replace('1e-6', '1e-5')}") == 2
    complaint = capsys.readouterr().err
    assert all(part in complaint for part in ("lr was from 1e-06 to", "metric was", "gamma was not given"))


def test_a_plug_ins_own_setting_is_searched(search):
    code = "import tfrl\nclass Counts:\n  class Settings(tfrl.Settings):\n    cells: int = tfrl.setting(4, 'how many')"
    Path("counts.py").write_text(code)
    more = "  curiosity: ['counts.py:Counts']\n  cells: {low: 10, high: 20}\n"
    assert search(f"trials: 4\n{SCRIPTED}{more}") == 0
    cells = [yaml.safe_load(path.read_text()) for path in RUNS.glob("trials/*/cell.yaml")]
    assert [10 <= each["cells"] <= 20 for each in cells] == [True] * 4


def test_a_damaged_journal_is_named(search, capsys):
    assert search(f"trials: 1\n{SCRIPTED}") == 0
    (RUNS / "journal.log").write_bytes(b"\0" + (RUNS / "journal.log").read_bytes())
    assert (search(""), search("", "--status")) == (2, 2)
    assert capsys.readouterr().err.count("journal.log is damaged") == 2


def test_a_slurm_script_is_an_array_of_workers(search):
    assert search(f"trials: 1\n{SCRIPTED}", "--slurm=job.sh", "--jobs=3") == 0
    script = Path("job.sh").read_text()
    assert "#SBATCH --array=0-2\n" in script
    assert cli.main(script.splitlines()[-1].split()[4:]) == 0
    assert (RUNS / "result.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("stops", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_real_search_survives_a_kill_and_a_signal_and_its_best_settings_train(tmp_path, stops):
    budget = "trials: 2\nnum_timesteps: 12800\nsave_freq: 640" if stops else "trials: 1"
    (tmp_path / "study.yaml").write_text(f"{TOY}{budget}\nseeds: 1\nsearch:\n  lr: {{low: 1e-4, high: 1e-2}}")
    words, runs = jobs.command("-m", "mpi_launch", "--sweep=study.yaml", "--jobs=1"), tmp_path / RUNS
    if stops:
        table = runs / "trials/trial-0000/progress.csv"
        with jobs.started(words, cwd=tmp_path) as process:
            jobs.wait_for(lambda: table.exists() and len(read_table(table)) > 12, process)
            kill(process.pid)
        with jobs.started(words, cwd=tmp_path) as process:
            jobs.wait_for(lambda: len(read_table(table)) > 40, process)
            process.send_signal(signal.SIGTERM)
            assert jobs.finish(process).returncode == 75
    result = jobs.execute(words, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    (fresh,), scores = runs.glob("best/*/seed=0"), json.loads((runs / "result.json").read_text())["fresh_scores"]
    assert scores == {"0": float(read_table(fresh / "progress.csv")[-1]["episode_return"])}
    if stops:
        assert [int(row["timesteps"]) for row in read_table(table)] == list(range(128, 12801, 128))
        jobs.train("--config", runs / "best.yaml", "--threads=1", "--logdir", tmp_path / "again")
        assert read_results(fresh) == read_results(tmp_path / "again")


def test_no_more_trials_are_random_when_many_run_at_once(tmp_path):
    (tmp_path / "study.yaml").write_text(f"{SCRIPTED}trials: 30\nlogdir: {tmp_path}")
    book, started = journal.Journal(read_search(tmp_path / "study.yaml")), []
    while claimed := book.claim_trial([]):
        started.append(claimed)
    assert len(started) == 10
    for claimed in started[:5]:
        book.complete(claimed.trial, -abs(math.log10(claimed.varied["lr"]) + 3))
    sampled = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(optuna.samplers.RandomSampler, "sample_independent", lambda *_: sampled.append(1) or 1.0)
        while claimed := book.claim_trial([]):
            started.append(claimed)
    assert (len(started), sampled) == (30, [])
    for claimed in started:
        claimed.claim.close()


@pytest.mark.parametrize(
    ("file", "edit"), [("base.yaml", "gamma: 0.5"), ("mine.py", "import tfrl\nclass A(tfrl.Bonus): x = 2")]
)
def test_an_edited_file_is_not_ranked_with_the_earlier_one(search, capsys, file, edit):
    Path("base.yaml").write_text("gamma: 0.9")
    Path("mine.py").write_text("import tfrl\nclass A(tfrl.Bonus): x = 1")
    text = SCRIPTED.replace("config: debug", "config: [debug, base.yaml]\ncuriosity: mine.py:A")
    assert search(f"{text}trials: 1") == 0
    Path(file).write_text(edit)
    assert search(f"{text}trials: 2") == 2
    assert "holds a search with other content" in capsys.readouterr().err
