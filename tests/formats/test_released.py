"""Files that a release wrote must open whole in every later one. Add a folder per format; never rewrite one."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml

import tfrl
import tfrl.cli
from benchmarks.jobs import read_table
from tests.formats.write import observations_of
from tests.toys import Matching, write_expert
from tfrl.rundir.archive import read_archive

RUNS = sorted(path.parent for path in Path(__file__).parent.glob("v*/*/config.yaml"))
QUICK = ("no_flags", "ppo_db", "trpo_gail", "dqn")


@pytest.mark.parametrize(
    "run",
    [pytest.param(run, marks=[] if run.name in QUICK else pytest.mark.slow) for run in RUNS],
    ids=lambda run: f"{run.parent.name}-{run.name}",
)
def test_an_old_run_acts_as_it_did_and_resumes(run, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    write_expert(Path("expert.npz"), Matching(actions="box"))
    logdir, before = shutil.copytree(run, tmp_path / "run"), read_table(run / "progress.csv")
    agent = tfrl.load(logdir, logdir=logdir)

    # expected.json and bonus.json hold what the release answered for these observations.
    observations = observations_of(agent.observation_space)
    actions = agent.predict(observations, deterministic=True)[0]
    np.testing.assert_allclose(actions, json.loads((run / "expected.json").read_text()), rtol=1e-3, atol=1e-6)
    if (run / "bonus.json").exists():
        bonus = agent.bonus(observations, actions, observations[::-1])
        np.testing.assert_allclose(bonus, json.loads((run / "bonus.json").read_text()), rtol=1e-3, atol=1e-4)

    if (run / "command.json").exists():
        flags, steps = json.loads((run / "command.json").read_text()), str(agent.num_timesteps + 1)
        assert tfrl.cli.main(["run", *flags, "--num_timesteps", steps, "--logdir", str(logdir)]) == 0
    else:
        agent.learn(1)
    *old, new = read_table(logdir / "progress.csv")
    assert [{name: row[name] for name in before[0]} for row in old] == before
    assert int(new["timesteps"]) > int(before[-1]["timesteps"])
    assert "could not be restored" not in caplog.text
    then, now = (yaml.safe_load((folder / "config.yaml").read_bytes()) for folder in (run, logdir))
    assert now.items() >= (then | {"num_timesteps": now["num_timesteps"]}).items()


def test_a_plug_ins_setting_whose_name_tfrl_has_since_taken_is_kept_apart(tmp_path):
    source = next(RUNS[0].glob("checkpoints/step-*.npz"))
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(tmp_path / "agent.npz", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, content.replace(b'"seed":', b'"depth": 3, "seed":') if name.endswith(".json") else content
            )
    settings = read_archive(tmp_path / "agent.npz")["settings"]
    assert (settings["own_depth"], "depth" in settings) == (3, False)
