"""Files that a release wrote must open whole in every later one. Add a folder per format; never rewrite one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tfrl
from benchmarks.jobs import read_table
from tests.toys import Matching, write_expert

RUNS = sorted(Path(__file__).parent.glob("v*/*"))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def test_an_old_run_acts_as_it_did_and_resumes(run, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    write_expert(Path("expert.npz"), Matching(actions="box"))
    logdir, before = shutil.copytree(run, tmp_path / "run"), read_table(run / "progress.csv")
    agent = tfrl.load(logdir, logdir=logdir)

    # expected.json holds the actions that the release took for these observations.
    space = agent.observation_space
    observations = np.arange(2 * np.prod(space.shape)).reshape(2, *space.shape) % 199
    expected = json.loads((run / "expected.json").read_text())
    np.testing.assert_allclose(agent.predict(observations, deterministic=True)[0], expected, rtol=1e-3, atol=1e-6)

    agent.learn(1)
    *old, new = read_table(logdir / "progress.csv")
    assert [{name: row[name] for name in before[0]} for row in old] == before
    assert int(new["timesteps"]) > int(before[-1]["timesteps"])
    assert "could not be restored" not in caplog.text
