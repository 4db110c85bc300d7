import importlib.util
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import tfrl.cli
from tests.envs.support import Counter, assert_resumes_exactly, batch_of, settings_of
from tfrl.core.errors import InputError
from tfrl.envs import env_tags, make_env
from tfrl.envs.gym.noise import box_noise, pixel_noise
from tfrl.envs.gym.pipeline import Pipeline

BREAKOUT = "BreakoutNoFrameskip-v4"
needs_atari = pytest.mark.skipif(not importlib.util.find_spec("ale_py"), reason="ale-py is not installed")


@needs_atari
def test_defaults():
    assert env_tags({"env": BREAKOUT}) == env_tags({"env_kind": "atari"}) == {"atari", "pixels"}
    chosen = settings_of(env_kind="atari")
    assert (chosen.env, chosen.frame_skip, chosen.noop_max, chosen.max_episode_steps) == (BREAKOUT, 4, 30, 4500)
    assert batch_of(env=BREAKOUT).reset().shape == (1, 84, 84, 4)
    assert batch_of(env="ALE/Pong-v5", obs="state").reset().shape == (1, 128)


@needs_atari
def test_frames_and_rewards_match_gymnasiums_preprocessing():
    ours = make_env("SpaceInvadersNoFrameskip-v4", noop_max=0)
    theirs = gymnasium.wrappers.AtariPreprocessing(gymnasium.make("SpaceInvadersNoFrameskip-v4"), noop_max=0)
    ours.reset(seed=0), theirs.reset(seed=0)
    total = 0
    for action in np.random.default_rng(0).integers(6, size=150):
        (stack, reward, *_), (frame, expected_reward, *_) = ours.step(action), theirs.step(action)
        assert reward == expected_reward
        assert np.abs(stack[..., -1].astype(int) - frame).max() <= 2  # the two round grey differently
        total += reward
    assert total > 0


@needs_atari
@pytest.mark.parametrize(
    ("env", "values", "idle"),
    [(BREAKOUT, {"noop_max": 3}, {1, 2, 3}), (BREAKOUT, {"stickyAtari": 1}, {0}), ("ALE/Breakout-v5", {}, {0})],
)
def test_episodes_start_with_no_ops_unless_actions_stick(env, values, idle):
    game = make_env(env, **values)
    seen = set()
    for seed in range(15):
        game.reset(seed=seed)
        seen.add(game.unwrapped.ale.getEpisodeFrameNumber())
    assert seen == idle


@needs_atari
@pytest.mark.parametrize("flag", ["stickyAtari", "pixelNoise", "randomBoxNoise"])
def test_resumes_exactly(flag):
    assert_resumes_exactly(before=45, after=40, env=BREAKOUT, max_episode_steps=30, **{flag: True})


@needs_atari
@pytest.mark.slow
@pytest.mark.parametrize("game", ["Alien", "BeamRider", "Boxing", "MontezumaRevenge", "MsPacman", "Pong", "Seaquest"])
def test_other_games_resume_exactly(game):
    assert_resumes_exactly(before=330, after=300, env=f"{game}NoFrameskip-v4", max_episode_steps=200)


@needs_atari
def test_montezuma_reports_its_rooms():
    batch = batch_of(env="MontezumaRevengeNoFrameskip-v4", max_episode_steps=3, noop_max=0)
    batch.reset()
    reports = []
    for time in range(6):
        if time == 1:
            batch._members[0].env.unwrapped.ale.setRAM(3, 2)  # into the next room
        reports.append(batch.step([0]).episode_metrics)
    assert reports == [{}, {}, {0: {"rooms_visited": 2}}, {}, {}, {0: {"rooms_visited": 1}}]


@needs_atari
def test_the_emulator_prints_nothing():
    script = f"import ale_py, tfrl; tfrl.make_env('{BREAKOUT}').reset()"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("", "")


def test_a_missing_emulator_is_explained(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.delitem(gymnasium.registry, BREAKOUT, raising=False)
    with pytest.raises(InputError, match="pip install ale-py"):
        env_tags({"env": BREAKOUT})


def test_a_quarter_of_actions_stick():
    env = Pipeline(Counter(length=np.inf), settings_of(Counter), stickiness=0.25)
    env.reset(seed=0)
    executed, repeats = env.step(0)[1], 0
    for _ in range(4000):
        earlier, executed = executed, env.step(1 - executed)[1]
        repeats += executed == earlier
    assert repeats / 4000 == pytest.approx(0.25, abs=0.025)


def test_pixel_noise_fills_only_the_zero_entries():
    frame = np.zeros((210, 160, 3), np.uint8)
    frame[:50, :, 0] = 9
    noisy = pixel_noise(frame, np.random.default_rng(0))
    assert (noisy[:50, :, 0] == 9).all()
    assert (noisy[frame == 0] == 0).mean() == pytest.approx(0.5, abs=0.02)
    assert noisy[frame == 0].mean() == pytest.approx(80 / np.sqrt(2 * np.pi), abs=1)


def test_box_noise_covers_three_to_twelve_cells_and_wraps_around():
    frame, random = np.full((210, 160, 3), 128, np.uint8), np.random.default_rng(0)
    counts, ever = set(), np.zeros((10, 8), bool)
    for _ in range(150):
        noisy = box_noise(frame, random)
        changed = (noisy[:200] != 128).reshape(10, 20, 8, 20, 3).mean(axis=(1, 3, 4))
        assert ((changed == 0) | (changed > 0.9)).all()
        assert (noisy[200:] == 128).all()
        counts.add(np.count_nonzero(changed))
        ever |= changed > 0
    assert counts == set(range(3, 13))
    assert ever.all()
    assert (box_noise(np.zeros_like(frame), random) > 250).sum() > 20


@needs_atari
@pytest.mark.parametrize("version", ["0.9.1", "0.11.2"])
def test_an_emulator_that_cannot_be_saved_is_refused_before_training(version, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("ale_py.__version__", version)
    assert tfrl.cli.main(["run", "--config", "debug", "--env", BREAKOUT, "--logdir", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"ale-py {version} cannot save" in line
    assert not (tmp_path / "run").exists()
