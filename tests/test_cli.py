import io
import json
import os
import pty
import subprocess

import numpy as np
import pytest
import yaml
from PIL import Image

import tfrl
from benchmarks.jobs import read_table
from tests import jobs
from tfrl import cli
from tfrl.rewards.demonstrations import ExpertDataset, read_demonstrations
from tfrl.rundir.summary import read_summary
from tfrl.runtime.backend import tf


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The main job in miniature, on two ranks."""
    folder = tmp_path_factory.mktemp("job")
    flags = ["--config", "debug", "--num_timesteps", 512, "--max_episode_steps", 20, "--exp_name", "my trial"]
    result = jobs.train(*flags, ranks=2, cwd=folder)
    (logdir,) = (folder / "runs").iterdir()
    return logdir, result


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `tfrl` in this process, and gives its exit status and output."""
    monkeypatch.setattr(cli, "_show_warnings", lambda: None)
    return lambda *words: (cli.main([str(word) for word in words]), *capsys.readouterr())


def test_what_the_user_sees(run):
    logdir, result = run
    assert result.stderr == ""
    assert logdir.name.startswith("my-trial-")
    for once in (
        "PPO with the rdb bonus",
        "fast renderer",
        "8 envs × 16 steps",
        "2 on 1 host",
        "100%|",
        "finished 512 steps",
    ):
        assert result.stdout.count(once) == 1
    assert "\r" not in result.stdout


@pytest.mark.slow
def test_on_a_terminal_the_bar_redraws_one_line_even_behind_mpirun(tmp_path):
    screen, terminal = pty.openpty()
    words = jobs.command("-m", "tfrl.run", "--config=debug", "--env=CartPole-v1", "--logdir", tmp_path, ranks=2)
    subprocess.run(words, stdin=subprocess.DEVNULL, stdout=terminal, check=True, timeout=jobs.TIMEOUT)
    (line,) = [line for line in os.read(screen, 2**16).decode().split("\r\n") if "%|" in line]
    assert line.rstrip().endswith("left")
    assert " 50%|" in line.partition("\r100%|")[0]
    os.close(screen)
    os.close(terminal)


def test_the_run_directory(run):
    logdir, _ = run
    rows, episodes, summary = (
        read_table(logdir / "progress.csv"),
        read_table(logdir / "monitor.csv"),
        read_summary(logdir),
    )
    assert [(int(row["timesteps"]), int(row["frames"])) for row in rows] == [(128 * i, 1024 * i) for i in range(1, 5)]
    wanted = ["explained_variance", "approximate_kl", "clip_fraction", "entropy", "gradient_norm"]
    assert all(
        rows[-1][name] for name in ["rdb/kl", "rdb/nce", "rdb/feature_variance", *(f"ppo/{each}" for each in wanted)]
    )
    assert sum(float(cell) for name, cell in rows[-1].items() if name.startswith("time/")) == pytest.approx(1)
    assert [row["l"] for row in episodes] == ["20"] * 18  # staggering abandons 7 of the 8 first episodes
    assert summary["episode_return"] == pytest.approx(np.mean([float(row["r"]) for row in episodes]))
    assert summary.items() >= {"format_version": 2, "timesteps": 512, "ranks": 2, "stopped": "finished"}.items()
    assert summary["weights_sha256"] == [tfrl.load(logdir)._model.digest()] * 2
    assert json.loads((logdir / "monitor.csv").read_text().splitlines()[0][1:]).keys() == {"t_start", "env_id"}
    assert "logdir" not in yaml.safe_load((logdir / "config.yaml").read_text())


def test_tensorboard_has_scalars_hyperparameters_and_a_gif(run):
    values = {value.tag: value for _, value in jobs.event_values(run[0])}
    assert jobs.scalar_steps(run[0], "rdb/kl") == [128, 256, 384, 512]
    assert {"5 Speed/steps per second", "4 Robust bottleneck/KL divergence"} <= values.keys()
    assert b"loss_kl_weight" in values["_hparams_/session_start_info"].metadata.plugin_data.content
    gif = Image.open(io.BytesIO(values["agent_view"].image.encoded_image_string))
    assert (gif.format, gif.size, gif.n_frames) == ("GIF", (84, 84), 64)


def test_evaluate_plays_repeatably_and_films(run, command, tmp_path):
    status, first, _ = command(
        "evaluate", run[0], "--episodes", 3, "--json", "--video", tmp_path / "a.gif", "--video_size", 64
    )
    assert (status, json.loads(first)["lengths"]) == (0, [20] * 3)
    assert json.loads(command("evaluate", run[0], "--episodes=2", "--json")[1])["returns"] == pytest.approx(
        json.loads(first)["returns"][:2], rel=1e-3
    )
    assert (
        json.loads(command("evaluate", run[0], "--best", "--json", "--img_source=noise", "--max_episode_steps=5")[1])[
            "lengths"
        ]
        == [5] * 10
    )
    assert Image.open(tmp_path / "a.gif").size == (64, 64)


def test_record_writes_what_gail_reads(run, command, tmp_path):
    assert command("record", run[0], "-o", tmp_path / "expert.npz", "--episodes", 2)[0] == 0
    agent = tfrl.load(run[0])
    expert = read_demonstrations(ExpertDataset(tmp_path / "expert.npz"), agent.observation_space, agent.action_space)
    assert (expert.episodes, expert.observations.shape) == (2, (40, 84, 84, 9))
    np.testing.assert_allclose(expert.actions, agent.predict(expert.observations, deterministic=True)[0], atol=1e-6)
    assert "already exists" in command("record", run[0], "-o", tmp_path / "expert.npz")[2]


@pytest.mark.slow
def test_an_exported_policy_loads_without_tfrl(run, command, tmp_path):
    assert command("export", run[0], "-o", tmp_path / "policy")[0] == 0
    script = (
        "import sys; sys.modules['tfrl'] = None; import numpy as np, tensorflow as tf\n"
        "observations = np.random.default_rng(0).integers(0, 255, (3, 84, 84, 9), dtype=np.uint8)\n"
        f"print(tf.saved_model.load({str(tmp_path / 'policy')!r})(observations).numpy().tolist())"
    )
    observations = np.random.default_rng(0).integers(0, 255, (3, 84, 84, 9), dtype=np.uint8)
    expected = tfrl.load(run[0]).predict(observations, deterministic=True)[0]
    np.testing.assert_allclose(json.loads(jobs.python("-c", script).stdout), expected, atol=1e-6)
    served = tf.saved_model.load(str(tmp_path / "policy"))
    np.testing.assert_allclose(
        served.signatures["serving_default"](observation=observations)["action"], expected, atol=1e-6
    )


def test_preview_takes_a_runs_settings(run, command, tmp_path):
    assert command("preview", "--config", run[0], "-o", tmp_path / "view.png", "--steps", 2)[0] == 0
    assert np.asarray(Image.open(tmp_path / "view.png")).std() > 10


@pytest.mark.slow
def test_doctor_predicts_without_writing(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output, _ = command("doctor", "--config", "debug", "--num_envs", 100, "--nsteps_per_seg", 128)
    assert status == 0
    for fact in ("1 on ", "fast renderer", "thread", "frames/s", "rollout 0.55", "hours"):
        assert fact in output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("trian", "unknown command trian"),
        ("run --env dmc/cartpole-swingupp", "did you mean dmc/cartpole-swingup"),
        ("run --env CartPole-v1 --img_source video", "img_source would be ignored"),
        ("run --env CartPole-v1 --use_sde", "use_sde would be ignored"),
        ("run --env_kind mario", "Gymnasium id"),
        ("run --env CartPole-v1 --algo gail", "expert_dataset must name"),
        ("run --env CartPole-v1 --algo gail --expert_dataset absent.npz", "absent.npz: no such file"),
        ("run --env CartPole-v1 --nminibatches 1e6", "a batch has only 2048 steps"),
        ("run --num_envs 1e6 --nsteps_per_seg 1000", "largest part is the"),
        ("run --env CartPole-v1 --algo option_ppo", "needs continuous actions"),
        ("run --env Hopper-v5 --algo option_ppo --option_sizes 2,2", "add up to 4, but an action has 3"),
        ("run --env CartPole-v1 --algo acktr --lstm_size 8", "lstm_size would be ignored"),
        ("run --env CartPole-v1 --obs_indices 0,4", "entries are 0 to 3"),
        ("evaluate absent", "no saved agent or run directory at absent"),
        ("evaluate . --video a.txt", "must end in"),
        ("evaluate . --episodes 0", "at least 1"),
        ("export .", "holds no checkpoint"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(command, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    status, _, errors = command(*words.split())
    assert (status, errors.count("\n")) == (2, 1)
    assert cause in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags", ["--gama 0.9", "--resource_files absent/*.mp4", "--num_envs 2", "--logdir /dev/null/run"]
)
def test_bad_input_is_reported_once_however_many_ranks(tmp_path, flags):
    result = jobs.python("-m", "tfrl.run", "--config=debug", *flags.split(), ranks=3, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert result.stderr.startswith("tfrl: error: ")


def test_help_prints_in_an_ascii_locale():
    result = jobs.python("-m", "tfrl.run", "--help", env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_help_imports_nothing_slow(name):
    result = jobs.python("-X", "importtime", "-m", "tfrl", name, "--help")
    assert (result.returncode, result.stdout[:6]) == (0, "usage:")
    assert not any(f" {module}\n" in result.stderr for module in ("tensorflow", "mujoco", "numba", "mpi4py"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        pytest.param("--algo trpo --curiosity db", marks=pytest.mark.full),
        pytest.param("--env BreakoutNoFrameskip-v4 --stickyAtari", marks=pytest.mark.full),
        pytest.param("--env BreakoutNoFrameskip-v4 --pixelNoise", marks=pytest.mark.full),
        "--env BreakoutNoFrameskip-v4 --randomBoxNoise --env_workers 1",
    ],
)
def test_other_pixel_jobs_train_on_two_ranks(tmp_path, flags):
    if "Breakout" in flags:
        pytest.importorskip("ale_py")
    result = jobs.train("--config=debug", "--num_timesteps=2048", *flags.split(), "--logdir", tmp_path, ranks=2)
    assert "leaked" not in result.stderr
    rows = read_table(tmp_path / "progress.csv")
    assert float(rows[-1]["db/loss"]) < float(rows[0]["db/loss"])
    assert all(float(row.get("trpo/improvement") or row["ppo/gradient_norm"]) > 0 for row in rows)
    assert len(set(read_summary(tmp_path)["weights_sha256"])) == 1


def test_the_agent_that_a_clone_ships_is_small_and_balances_the_pole():
    path = jobs.ROOT / "pretrained/cartpole-swingup.npz"
    assert path.stat().st_size < 2e6
    agent = tfrl.load(path.with_suffix(""), img_source="none")
    assert agent.evaluate(1)[0].total_reward > 700
