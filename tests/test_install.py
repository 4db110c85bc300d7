"""The package must work outside the checkout. Its dependencies are borrowed from the tests' own environment."""

import shutil
import subprocess
import sys

import pytest

from tests import jobs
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


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.full)])
def test_the_job_runs_from_an_installed_copy(tmp_path, repository, source):
    requirement, site = f"git+file://{repository}", tmp_path / "site"
    if source == "wheel":  # by way of a source distribution, so that one is checked too
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", tmp_path, repository], check=True, capture_output=True
        )
        (requirement,) = tmp_path.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, requirement], check=True
    )

    outside = {"cwd": tmp_path, "env": {"PYTHONPATH": str(site)}}
    where = jobs.python(
        "-c", "import mpi_launch, tfrl.config.files as f; print(mpi_launch.__file__, *f.presets().values())", **outside
    )
    paths = where.stdout.split()
    assert len(paths) == 1 + len(list((jobs.ROOT / "configs").glob("*.yaml")))
    assert all(path.startswith(str(site)) for path in paths)
    jobs.train("--config", "db-reference", "debug", "--logdir", "run", ranks=2, **outside)
    assert read_summary(tmp_path / "run")["stopped"] == "finished"
    assert "return" in jobs.execute([site / "bin/tfrl", "evaluate", "run", "--episodes=1"], **outside).stdout
