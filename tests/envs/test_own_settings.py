"""The settings of a user's task and background reach them, wherever they run."""

import contextlib

import numpy as np
import pytest

import tfrl
from tests.envs.test_own_tasks import XML
from tfrl import InputError, make_env
from tfrl.config.plugins import load_reference
from tfrl.config.reading.files import read_layers
from tfrl.job.job import prepare
from tfrl.world import SoloWorld

CODE = f"""
import itertools, numpy as np, tfrl
from tfrl.envs.dmc.task import MjcfTask
class Paid(MjcfTask):
    xml = {XML!r}
    class Settings(tfrl.Settings):
        wage: float = tfrl.setting(1.0, "of each control step")
    def get_reward(self, physics): return self.settings.wage
def grey(size, random, settings):
    return itertools.repeat(np.full((size, size, 3), settings.level, np.uint8))
class Grey(tfrl.Settings):
    level: int = tfrl.setting(7, "brightness", maximum=255)
grey.Settings = Grey
"""
GIVEN = {"img_source": "paid.py:grey", "image_size": 16, "frame_skip": 2, "wage": "2.5", "level": 99}


@pytest.fixture(autouse=True)
def code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paid.py").write_text(CODE)


@pytest.mark.parametrize("workers", [0, 1])
def test_in_a_run(workers):
    layers = read_layers(GIVEN | {"env": "paid.py:Paid", "num_envs": 1, "env_workers": workers})
    with contextlib.closing(prepare(layers, SoloWorld()).envs) as envs:
        assert envs.reset()[0, 0, 0, 0] == 99
        assert envs.step(np.zeros((1, 1))).reward.tolist() == [5]


def test_in_make_env():
    env = make_env("paid.py:Paid", **GIVEN)
    assert (env.reset()[0][0, 0, 0], env.step(np.zeros(1))[1]) == (99, 5)
    assert make_env("paid.py:Paid", img_source="paid.py:grey").reset()[0][0, 0, 0] == 7
    with pytest.raises(InputError, match="level must be at most 255"):
        make_env("paid.py:Paid", **GIVEN | {"level": 256})


def test_an_agent_takes_the_class_and_a_loaded_one_asks_before_it_plays():
    tfrl.PPO(env=load_reference("paid.py:Paid"), obs="state", wage=3, max_episode_steps=2, config="debug").save("a")
    refused = tfrl.load("a")
    assert refused.predict(np.zeros(2))[0].shape == (1,)
    for call in (refused.evaluate, refused.probe, refused.learn):
        with pytest.raises(InputError, match="give --allow"):
            call()
    assert tfrl.load("a", allow=["paid.py"]).evaluate(1)[0].total_reward == 6
    assert tfrl.load("a", allow=["paid.py"], wage=4).evaluate(1)[0].total_reward == 8
