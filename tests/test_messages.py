"""What tfrl says is true, and what it writes is whole."""

import os
import time
import types
from pathlib import Path

import numpy as np
import pytest

import tfrl
import tfrl.cli
from tests import jobs
from tests.parts import small
from tfrl.config.reading.files import read_layers
from tfrl.core import writing
from tfrl.envs.media import write_animation, write_picture
from tfrl.job.console import ProgressBar
from tfrl.job.job import prepare
from tfrl.runtime import backend, kernels
from tfrl.studies import processes
from tfrl.studies.study import Cell
from tfrl.world import SoloWorld

TOY = "tests.toys:MatchingBox-v0"


def test_help_names_the_default_bonus(capsys):
    tfrl.cli.main(["run", "--help"])
    default = prepare(read_layers({"num_envs": 1, "total_frames": 16}), SoloWorld()).config.values()["curiosity"]
    assert f"({default})" in capsys.readouterr().out.split("\n\n")[1]


def test_suggestions_go_by_meaning_and_only_for_unknown_names(capsys):
    tfrl.cli.main(["run", "--action_repeat", "4"])
    assert "did you mean --frame_skip?" in capsys.readouterr().err
    tfrl.cli.main(["run", "--env", TOY, "--algo", "trpo", "--ent_coeff", "1"])
    assert "ignored" in (said := capsys.readouterr().err) and "did you mean" not in said


def test_the_bar_forgets_the_speed_of_a_warm_up(capsys):
    bar = ProgressBar(prepare(read_layers({"env": TOY}), SoloWorld()), 10_000, log_interval=1)
    for step, rate in enumerate([5000, 5000, 5000, 100], 1):
        bar.update({"timesteps": step, "steps_per_second": rate, "episode_return": 0, "wall_time": step}, False)
    assert " 100 steps/s" in capsys.readouterr().out.splitlines()[-1]


def test_pretrain_says_which_learners_have_it():
    with pytest.raises(tfrl.InputError, match="on-policy learner, such as PPO"):
        small("SAC", TOY).pretrain("expert.npz")


def test_compiling_is_announced(monkeypatch, capsys, tmp_path):
    class Slow:
        overloads, stats = (), types.SimpleNamespace(cache_path=tmp_path)

        def __call__(self):
            time.sleep(0.3)

    monkeypatch.setattr(kernels.numba, "njit", lambda **_: lambda _: Slow())
    monkeypatch.setattr(kernels, "_SILENT_SECONDS", 0.01)
    kernels._announce_compiling.cache_clear()
    kernels.entry_point(lambda: None)()
    assert "compiling" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.mp4"])
def test_a_full_disk_leaves_the_earlier_picture(tmp_path, monkeypatch, name):
    def full(path):
        raise OSError(28, os.strerror(28))

    (tmp_path / name).write_text("earlier")
    monkeypatch.setattr(writing, "sync", full)
    frames = np.zeros((2, 16, 16, 3), np.uint8)
    with pytest.raises(tfrl.RunError, match="No space left"):
        write_picture(tmp_path / name, frames[0]) if name == "a.png" else write_animation(tmp_path / name, frames, 5)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_saved_model_on_a_full_disk_is_one_line(tmp_path, monkeypatch):
    def full(*_, **__):
        raise backend.tf.errors.ResourceExhaustedError(None, None, "variables; No space left on device")

    monkeypatch.setattr(backend.tf.saved_model, "save", full)
    with pytest.raises(tfrl.RunError, match=r"policy: No space left on device$"):
        small("PPO", TOY).export(tmp_path / "policy")
    assert not list(tmp_path.iterdir())


def test_a_sweeps_runs_take_turns_at_the_gpus_also_once_tensorflow_has_run(tmp_path, monkeypatch):
    given, chosen, config = [], [], backend.tf.config
    monkeypatch.setattr(processes.subprocess, "Popen", lambda *_, env, **__: given.append(env))
    runs = processes.Processes(2, [], [])
    for name in "ab":
        (tmp_path / name).mkdir()
        runs.start(Cell(tmp_path / name, {}, 1))
    assert [(env["TFRL_FIRST_GPU"], env["SLURM_EXACT"]) for env in given] == [("0", "1"), ("2", "1")]

    backend.tf.zeros(1).numpy()
    monkeypatch.setenv("TFRL_FIRST_GPU", "2")
    monkeypatch.setattr(config, "list_physical_devices", lambda _: ["GPU 0", "GPU 1", "GPU 2", "GPU 3"])
    monkeypatch.setattr(config, "set_visible_devices", lambda gpu, _: chosen.append(gpu))
    monkeypatch.setattr(config.experimental, "set_memory_growth", lambda *_: None)
    monkeypatch.setattr(config.experimental, "enable_op_determinism", lambda: chosen.append("determinism"))
    monkeypatch.setattr(backend.tf.random, "set_seed", chosen.append)
    backend.claim_devices(threads=97, local_rank=1, seed=5)
    assert chosen == ["GPU 3", "determinism", 5]


@pytest.mark.slow
def test_only_rank_zero_needs_the_settings_files(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    (tmp_path / "a/mine.yaml").write_text(f"config: debug\nenv: {TOY}")
    ranks = [["-wdir", tmp_path / name, *jobs.command("-m", "tfrl.run", "--config", "mine.yaml")] for name in "ab"]
    result = jobs.execute([jobs.MPIRUN, "-np", 1, *ranks[0], ":", "-np", 1, *ranks[1]])
    assert result.returncode == 0, result.stderr
    assert len(list(Path(tmp_path / "a").glob("runs/*/summary.json"))) == 1
