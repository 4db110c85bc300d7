import signal

import pytest
import yaml

from benchmarks.jobs import kill, read_results, read_table
from mpi_launch import cli
from tests import jobs
from tfrl.rundir.summary import read_summary
from tfrl.studies.study import read_study

TOY = "config: debug\nenv: tests.toys:Matching-v0\n"


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text):
        (tmp_path / "study.yaml").write_text(text)
        return tmp_path / "study.yaml"

    return write


def sweep(*flags):
    return jobs.command("-m", "mpi_launch", "--sweep", "study.yaml", *flags)


def test_a_grid_drops_what_a_cell_would_ignore_and_can_link_settings(study):
    grid = "grid:\n  curiosity: [none, rnd]\n  int-coeff: [0.1, 1]\n  size:\n  - {hidden_sizes: [8, 8], lambda: 0.5}\n"
    cells = read_study(study(f"{TOY}seeds: 2\n{grid}")).cells
    assert [cell.logdir.name for cell in cells[:4]] == [
        "curiosity=none,hidden_sizes=8+8,lam=0.5,seed=0",
        "curiosity=rnd,int_coeff=0.1,hidden_sizes=8+8,lam=0.5,seed=0",
        "curiosity=rnd,int_coeff=1,hidden_sizes=8+8,lam=0.5,seed=0",
        "curiosity=none,hidden_sizes=8+8,lam=0.5,seed=1",
    ]
    assert (len(cells), "int_coeff" in cells[0].settings, cells[2].settings["int_coeff"]) == (6, False, 1.0)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("grid: {algo: [ppo, sac]}", "algo=sac: sac needs continuous actions"),
        ("grid: {lr: [1e-3, fast]}", "lr must be a finite number"),
        ("grid: {lrr: [1]}", "did you mean lr"),
        ("grid: {env: [CartPole-v1, CartPol-v1]}", "unknown env"),
        ("grid: {lr: 0.1}", "must be a list"),
        ("grid: {seed: [1, 2]}", "give seeds"),
        ("grid: {lr: [1], other: [{lr: 2}]}", "both lr and other set lr"),
        ("grid: &a {lr: [*a]}", "nested"),
        ("lr: [0.1, 0.2]", "under grid"),
        ("max_kl: 0.1", "max_kl would be ignored by every run"),
        ("seeds: [1, 1]", "different seeds"),
        ("seeds: 1e9", "may have 10,000 runs, and this one has 1,000,000,000"),
        ("seeds: 50000\ngrid: {gamma: [0.9, 0.99]}", "this one has 100,000"),
        ("seeds: 1e18\ngrid: {lr: [1, 2]}", "this one has about 10^18"),
        ("seeds: 0", "seeds must be a count"),
        ("ranks: 9", "each of the 9 ranks needs an environment"),
    ],
)
def test_every_cell_is_checked_before_any_starts(study, tmp_path, capsys, text, complaint):
    assert cli.main(["--sweep", str(study(TOY + text))]) == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_a_slurm_array_runs_its_cell_and_the_sweep_skips_it_from_then_on(study, tmp_path, capsys):
    comment = "a 'b'; $(touch x)\n#SBATCH é"
    study(TOY + yaml.safe_dump({"logdir": "my runs/$HOME", "seeds": [3, 4], "grid": {"comments": [comment]}}))
    assert cli.main(["--sweep", "study.yaml", "--slurm", "job.sh"]) == 0
    assert "#SBATCH --array=0-1\n" in (tmp_path / "job.sh").read_text()
    result = jobs.execute(["bash", "job.sh"], cwd=tmp_path, env={"SLURM_ARRAY_TASK_ID": "1"})
    assert result.returncode == 0, result.stderr
    (saved,) = (tmp_path / "my runs/$HOME").glob("*/config.yaml")
    assert yaml.safe_load(saved.read_text()).items() >= {"comments": comment, "seed": 4}.items()
    assert not (tmp_path / "x").exists()

    assert cli.main(["--sweep", "study.yaml", "--status"]) == 0
    assert "1 waiting, 1 done" in capsys.readouterr().out
    assert cli.main(["--sweep", "study.yaml", "--slurm", "job.sh", "--dry_run"]) == 0
    assert "--array=0-0" in capsys.readouterr().out
    study((tmp_path / "study.yaml").read_text() + "lr: 0.5\n")
    assert cli.main(["--sweep", "study.yaml"]) == 2
    assert "lr was 0.0003 and is now 0.5" in capsys.readouterr().err


@pytest.mark.full
def test_a_failed_run_holds_up_no_other(study, tmp_path):
    study("config: debug\nranks: 2\nnsteps_per_seg: 64\ngrid: {env: [tests.toys:NanReward-v0, CartPole-v1]}")
    result = jobs.execute(sweep(), cwd=tmp_path)
    assert result.returncode == 1
    assert "non-finite reward" in result.stdout
    assert "1 unfinished, 1 done" in result.stdout


@pytest.mark.slow
def test_a_sweep_that_mpirun_started_keeps_its_runs(study, tmp_path):
    study(f"{TOY}seeds: 1")
    result = jobs.execute([jobs.MPIRUN, "-np", 1, *sweep()], cwd=tmp_path)
    assert (result.returncode, "1 done" in result.stdout) == (0, True), result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [1, pytest.param(3, marks=pytest.mark.full)])
def test_a_study_survives_a_kill_and_a_signal_and_gives_its_report(study, tmp_path, seeds):
    study(f"{TOY}num_timesteps: 6400\nsave_freq: 640\nseeds: {seeds}\ngrid: {{algo: [ppo, a2c], lr: [1e-4, 1e-2]}}")
    runs, at_once = tmp_path / "runs/study", f"--jobs={min(seeds, 2)}"  # so that each stop leaves runs to do

    def finished():
        return [
            path.parent for path in runs.glob("*/summary.json") if read_summary(path.parent)["stopped"] == "finished"
        ]

    def is_under_way():
        return any(12 < len(read_table(path)) < 30 for path in runs.glob("*/progress.csv"))

    with jobs.started(sweep(at_once), cwd=tmp_path) as process:
        jobs.wait_for(lambda: len(finished()) >= 2 * seeds - 1 and is_under_way(), process)
        kill(process.pid)
    written = {run: (run / "summary.json").stat().st_mtime_ns for run in finished()}
    cut = next(path.parent for path in runs.glob("*/progress.csv") if path.parent not in written and read_table(path))
    with jobs.started(sweep(at_once), cwd=tmp_path) as process:
        jobs.wait_for(lambda: len(finished()) > len(written), process)
        process.send_signal(signal.SIGTERM)
        assert jobs.finish(process).returncode == 75
    result = jobs.execute(sweep(), cwd=tmp_path)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (
        0,
        f"{4 * seeds} runs in runs/study: {4 * seeds} done",
    )
    assert written == {run: (run / "summary.json").stat().st_mtime_ns for run in written}
    jobs.train("--config", cut, "--allow=tests.toys", "--threads=1", "--logdir", tmp_path / "straight")
    assert read_results(cut) == read_results(tmp_path / "straight")

    warnings = jobs.python("-m", "tfrl", "report", runs, cwd=tmp_path).stderr.splitlines()
    assert ["Few seeds" in line for line in warnings] == [True] * (seeds < 3)
    scores = {row["method"]: float(row["mean"]) for row in read_table(tmp_path / "report/scores.csv")}
    assert len(scores) == 4
    assert scores["ppo, lr=0.01"] > scores["ppo, lr=0.0001"]
