import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import tfrl
from benchmarks.jobs import read_table
from tests.toys import Counting
from tfrl.config.settings.environment import CUSTOM, EnvSettings
from tfrl.envs import make_batch
from tfrl.envs.gym.infos import InfoLog

KEYS = ["time", "parts.first", "a/b"]
EXPECTED = {"last_time": 3, "mean_time": 2, "last_parts.first": 5, "mean_parts.first": 5, "last_a_b": 1}
EXPECTED["mean_a_b"] = 1 / 3


class Telling(Counting):
    def reset(self, **options):
        return super().reset(**options)[0], {"time": -100}

    def step(self, action):
        *result, _ = super().step(action)
        return *result, {"time": self.time, "a/b": self.time == 3} | (
            {"parts": {"first": 5.0}} if self.time == 1 else {}
        )


def batch(source):
    return make_batch(EnvSettings.build({"log_info": KEYS}, {"gym", "state", CUSTOM}), range(2), 0, source=source)


def reports(envs, steps):
    actions = np.zeros((envs.num_envs, *envs.action_space.shape))
    return [each for _ in range(steps) for each in envs.step(actions).episode_metrics.values()]


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_each_episode_reports_the_last_value_and_the_mean(mode):
    envs = batch(
        Telling if mode is None else gymnasium.vector.VectorWrapper(SyncVectorEnv([Telling] * 2, autoreset_mode=mode))
    )
    envs.reset()
    assert reports(envs, 7) == [pytest.approx(EXPECTED)] * 4


def test_a_resumed_episode_reports_all_of_its_steps():
    first, second = batch(Telling), batch(Telling)
    first.reset()
    reports(first, 2)
    second.load_state(first.state())
    assert reports(second, 1) == [pytest.approx(EXPECTED)] * 2


def test_so_does_a_resumed_game():
    pytest.importorskip("ale_py")
    given = {"env": "PongNoFrameskip-v4", "log_info": ["episode_frame_number"], "max_episode_steps": 5, "noop_max": 0}
    first, second = (make_batch(EnvSettings.build(given, {"atari", "pixels"}), range(1), 0) for _ in range(2))
    first.reset()
    reports(first, 3)
    second.load_state(first.state())
    assert reports(second, 2) == [{"last_episode_frame_number": 20, "mean_episode_frame_number": 12}]


def test_what_gives_no_number_is_one_warning(caplog):
    log = InfoLog(["sped", "name", "place", "gap"])
    for gap in (np.array([2.0]), np.nan, None):
        log.add({"speed": 1, "name": "7", "place": np.zeros(2), "gap": gap})
        assert log.report() == {"last_gap": 2, "mean_gap": 2}
    assert [message.split()[1] for message in caplog.messages] == ["name", "place", "sped"]
    assert "did you mean speed?" in caplog.text


def test_training_and_evaluation_log_them(tmp_path):
    tfrl.PPO("auto", Telling, config="debug", log_info="time", eval_freq=128, logdir=tmp_path).learn(128)
    (row,) = read_table(tmp_path / "progress.csv")
    assert [row[f"{part}/{kind}_time"] for part in ("episode", "eval") for kind in ("last", "mean")] == ["3", "2"] * 2
