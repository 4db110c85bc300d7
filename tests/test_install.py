"""The package must work outside the checkout. Its dependencies are borrowed from the tests' own environment."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

from benchmarks.jobs import read_results, read_table
from tests import jobs
from tfrl.config.defaults import presets
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.rundir.summary import read_summary

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "tfrl"
    shutil.copytree(
        jobs.ROOT, folder, ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    )
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Test"]):
        subprocess.run(["git", *words], cwd=folder, check=True)
    return folder


def install(requirement, site):
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, requirement], check=True
    )
    return site


@pytest.fixture(scope="module")
def wheel_site(repository, tmp_path_factory):
    """By way of a source distribution, so that one is checked too."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, repository], check=True, capture_output=True)
    return install(*folder.glob("*.whl"), folder / "site")


@pytest.fixture
def outside(wheel_site, tmp_path):
    """How to start a job in a folder that holds only the examples."""
    shutil.copytree(jobs.ROOT / "examples", tmp_path, dirs_exist_ok=True)
    return {"cwd": tmp_path, "env": {"PYTHONPATH": str(wheel_site)}}


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.full)])
def test_the_job_runs_from_an_installed_copy(tmp_path, repository, source, request):
    is_wheel = source == "wheel"
    site = request.getfixturevalue("wheel_site") if is_wheel else install(f"git+file://{repository}", tmp_path / "site")
    outside = {"cwd": tmp_path, "env": {"PYTHONPATH": str(site)}}
    where = jobs.python(
        "-c",
        "import mpi_launch, tfrl.config.defaults as f; print(mpi_launch.__file__, *f.presets().values())",
        **outside,
    )
    paths = where.stdout.split()
    assert len(paths) == 1 + len(presets())
    assert all(path.startswith(str(site)) for path in paths)
    jobs.train("--config", "db-reference", "debug", "--logdir", "run", ranks=2, **outside)
    assert read_summary(tmp_path / "run")["stopped"] == "finished"
    assert "return" in jobs.execute([site / "bin/tfrl", "evaluate", "run", "--episodes=1"], **outside).stdout


def test_the_examples_train_on_two_ranks_resume_exactly_and_load_again(outside, wheel_site, tmp_path):
    flags = """--config debug --algo learner.py:Penalty --kl_weight 2 --curiosity bonus.py:Counts --cell_size 256
        --aux_losses auxiliary_loss.py:Forward --torso encoder.py:Keypoints --keypoints 3 --image_size 24
        --img_source background.py:stripes --num_envs 4 --num_timesteps 192 --save_freq 64 --max_episode_steps 20"""
    jobs.train(*flags.split(), "--logdir", "straight", ranks=2, **outside)
    straight = read_results(tmp_path / "straight")
    assert straight["rows"][0].keys() >= {"penalty/kl", "counts/reward", "forward/loss", "forward/standing_still"}
    # All images share one cell, so the resumed run needs its episodes' memories.
    assert 0 < float(straight["rows"][-1]["counts/reward"]) < 1

    broken = shutil.copytree(tmp_path / "straight", tmp_path / "broken")
    Checkpoints(broken).by_step()[192].unlink()
    assert "resuming at step 128" in jobs.train(*flags.split(), "--logdir", "broken", ranks=2, **outside).stdout
    assert read_results(broken) == straight

    probe = [wheel_site / "bin/tfrl", "probe", "broken", "--json", "--samples=64", "--coverage_steps=64"]
    refused = jobs.execute(probe, **outside)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    advice = shlex.split(refused.stderr.partition("give ")[2].partition(" (in Python")[0])
    assert len(advice) == 1 + 5
    probed = jobs.execute([*probe, *advice], **outside)
    assert probed.returncode == 0, probed.stderr
    assert json.loads(probed.stdout)["visited_transitions"] > 0


@pytest.mark.full  # in CI, the tutorial sweeps a bonus of its own
def test_a_study_sweeps_an_example_and_its_report_imports_nothing(outside, wheel_site, tmp_path):
    grid = "curiosity: [none, bonus.py:Counts]\n  cell_size: [0.1, 10]"
    (tmp_path / "study.yaml").write_text(f"config: debug\nenv: CartPole-v1\nnum_timesteps: 512\ngrid:\n  {grid}")
    swept = jobs.python("-m", "mpi_launch", "--sweep", "study.yaml", "--jobs=1", **outside)
    assert (swept.returncode, swept.stdout.rpartition(": ")[2]) == (0, "3 done\n"), swept
    fine, coarse = (
        float(read_table(*tmp_path.glob(f"runs/study/*cell_size={size},*/progress.csv"))[0]["counts/reward"])
        for size in (0.1, 10)
    )
    assert fine > coarse

    (tmp_path / "bonus.py").write_text("raise SystemExit(1)")
    report = jobs.execute([wheel_site / "bin/tfrl", "report", "runs/study", "--window=2"], **outside)
    assert report.returncode == 0, report.stderr
    assert all(f"curiosity=bonus.py:Counts, cell_size={size}" in report.stdout for size in (0.1, 10.0))
