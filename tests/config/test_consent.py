"""Opening someone's run runs none of their code unasked."""

import json
import os
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import tfrl
from mpi_launch import cli as launcher
from tfrl import InputError, cli
from tfrl.config.consent import Consent
from tfrl.config.reading.files import read_layers
from tfrl.studies.study import read_study

MODULE = """
import pathlib, gymnasium
pathlib.Path("imported").touch()
gymnasium.register("Theirs-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=5)
"""
GAIL = ["--config", "debug", "--env", "CartPole-v1", "--algo", "gail", "--expert_dataset", "expert.npz"]


class Marker:
    def __reduce__(self):
        return os.makedirs, ("unpickled", 0o700, True)


def forget_module():
    sys.modules.pop("their_envs", None)
    gymnasium.registry.pop("Theirs-v0", None)
    Path("imported").unlink(missing_ok=True)


def write_expert(observations):
    np.savez("expert.npz", obs=observations, actions=np.zeros((8, 1), int), episode_starts=np.arange(8) == 0)


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "_show_warnings", lambda: None)
    yield lambda *words: (cli.main([str(word) for word in words]), capsys.readouterr().err)
    forget_module()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("theirs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("their_envs.py").write_text(MODULE)
        patch.syspath_prepend(folder)
        tfrl.PPO(env="their_envs:Theirs-v0", config="debug", logdir="run").learn(128).save("run/agent.npz")
        forget_module()
    return folder / "run"


@pytest.fixture
def run(trained, command, monkeypatch):
    """A run that brings its env's module, and is on the import path."""
    shutil.copytree(trained, "run")
    Path("run/their_envs.py").write_text(MODULE)
    monkeypatch.syspath_prepend(Path("run").absolute())


def test_allow_pickle_counts_only_from_the_user(command, caplog):
    write_expert(np.zeros((8, 4)))
    starting = ["run", *GAIL, "--allow_pickle", "--logdir", "run"]
    assert command(*starting, "--num_timesteps", 128)[0] == 0
    assert command(*starting, "--num_timesteps", 256)[0] == 0

    write_expert(np.array([Marker()] * 8))
    Path("outer.yaml").write_text("config: run\nallow-pickle: yes")
    for words in (
        ["run", *GAIL, "--logdir", "run"],
        ["run", "--config", "run"],
        ["run", "--config", "run/config.yaml", "--logdir", "run"],
        ["doctor", "--config", "outer.yaml"],
    ):
        status, error = command(*words)
        assert (status, "allow_pickle" in error) == (2, True), words
    assert "never read from a file" in caplog.text
    for study in ("config: run", "config: run\nallow_pickle: 1", "config: run\ngrid:\n  allow_pickle: [1]"):
        Path("study.yaml").write_text(study)
        with pytest.raises(InputError, match="pickled arrays"):
            read_study(Path("study.yaml"))
    for call in (
        lambda: tfrl.load("run", env="CartPole-v1"),
        lambda: tfrl.load("run").learn(1),
        lambda: tfrl.GAIL(config="run"),
    ):
        with pytest.raises(InputError, match="pickled arrays"):
            call()
    assert not Path("unpickled").exists()

    with pytest.raises(InputError, match="expert_dataset"):  # markers are no observations
        tfrl.load("run", env="CartPole-v1", allow_pickle=True)
    assert Path("unpickled").exists()


@pytest.mark.parametrize(
    "words",
    [
        "evaluate run",
        "evaluate run/checkpoints",
        "evaluate run/checkpoints/step-0000000128.npz",
        "evaluate run/agent",
        "evaluate run --config run",
        "evaluate run --allow other.py",
        "record run",
        "probe run",
        "run --config run",
        "run --config run/config.yaml --logdir run",
        "doctor --config run",
        "preview --config run",
    ],
)
def test_commands_refuse_a_module_that_came_with_the_run(run, command, words):
    status, error = command(*words.split())
    assert status == 2
    assert f"would import {Path('run/their_envs.py').absolute()};" in error
    assert "--allow their_envs " in error
    assert not Path("imported").exists()


def test_python_and_studies_refuse_it_too(run):
    agent = tfrl.load("run")
    assert agent.predict(np.zeros(4))[0] in (0, 1)
    assert len(agent.evaluate(1, "CartPole-v1")) == 1
    Path("study.yaml").write_text("config: run")
    for call in (agent.evaluate, agent.learn, lambda: tfrl.PPO(config="run"), lambda: read_study(Path("study.yaml"))):
        with pytest.raises(InputError, match="would import"):
            call()
    assert not Path("imported").exists()
    assert tfrl.load("run", allow=["their_envs.py"]).evaluate(1)[0].length == 5


@pytest.mark.parametrize("consent", ["--allow their_envs", "--allow a run/their_envs.py", "--env their_envs:Theirs-v0"])
def test_the_user_may_allow_it_or_name_it_again(run, command, consent):
    assert command("evaluate", "run", "--episodes", 1, *consent.split())[0] == 0
    assert Path("imported").exists()


def test_a_module_of_the_users_own_needs_consent_too(trained, command, monkeypatch):
    shutil.copy(trained / "agent.npz", ".")
    Path("their_envs.py").write_text(MODULE)
    monkeypatch.syspath_prepend(Path.cwd())
    assert command("evaluate", "agent.npz", "--episodes", 1)[0] == 2
    assert not Path("imported").exists()
    assert command("evaluate", "agent.npz", "--episodes", 1, "--allow", "their_envs")[0] == 0


@pytest.mark.parametrize("module", ["shared.run.code.envs", "shared.run.linked"])
def test_packages_and_links_inside_a_run_are_found_without_importing(command, monkeypatch, module):
    Path("shared/run/code").mkdir(parents=True)
    for name in ("shared/run/code/__init__.py", "shared/run/code/envs.py", "outside.py"):
        Path(name).write_text(MODULE)
    Path("shared/run/linked.py").symlink_to(Path("outside.py").absolute())
    Path("shared/run/config.yaml").write_text("config: code/more.yaml")
    Path("shared/run/code/more.yaml").write_text(f"env: {module}:Theirs-v0")
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(InputError, match="would import"):
        read_layers({"config": "shared/run"})
    assert read_layers({"config": "shared/run"}, Consent((module,)))[0].values == {"env": f"{module}:Theirs-v0"}
    assert not Path("imported").exists()


def test_allow_is_never_read_from_a_file(run, command):
    with Path("run/config.yaml").open("a") as file:
        file.write("allow: [their_envs]\n")
    status, error = command("run", "--config", "run")
    assert (status, "allow is never read from a file" in error) == (2, True)


def test_a_study_takes_consent_after_two_dashes_and_passes_it_on(command):
    ragged = {"obs": [np.zeros((3, 4)), np.zeros((2, 4))], "acs": [np.zeros((3, 1), int), np.zeros((2, 1), int)]}
    np.savez("expert.npz", **{name: np.array(episodes, object) for name, episodes in ragged.items()})
    settings = "config: debug\nenv: CartPole-v1\nexpert_dataset: expert.npz\nallow_pickle: 1"
    Path("study.yaml").write_text(f"{settings}\ngrid:\n  algo: [gail, ppo]")
    words = ["--sweep", "study.yaml", "--slurm", "job.sh"]
    assert launcher.main(words) == 2
    assert launcher.main([*words, "--", "--seed", "1"]) == 2
    assert launcher.main([*words, "--", "--allow_pickle"]) == 0
    assert "-- --allow_pickle --config=" in Path("job.sh").read_text()
    assert ["allow_pickle" in path.read_text() for path in Path("runs").rglob("cell.yaml")] == [False, False]


def test_a_minari_folder_cannot_have_its_env_made(run, command):
    pytest.importorskip("minari")
    spec = gymnasium.envs.registration.EnvSpec("Theirs-v0", "their_envs:Env").to_json()
    Path("run/metadata.json").write_text(json.dumps({"env_spec": spec, "data_format": "hdf5"}))
    status, error = command("run", *GAIL, "--expert_dataset", "run")
    assert (status, "would run its env's code" in error) == (2, True)
    assert not Path("imported").exists()
