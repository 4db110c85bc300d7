"""A run knows its code, models and environments by their content, and never pools or credits two of them."""

import json
import shutil
from pathlib import Path

import gymnasium
import pytest

import tfrl
from benchmarks.jobs import read_table
from tests.parts import small
from tfrl.config.code_files import code_digests
from tfrl.config.plugins import loaded
from tfrl.config.reading.files import read_layers
from tfrl.config.resolve import merge
from tfrl.core.errors import InputError
from tfrl.envs.dmc.model_files import model_digests
from tfrl.envs.gym.description import describe_id, describe_source
from tfrl.job.provenance import differences
from tfrl.studies.study import read_study

TOY = "tests.toys:Matching-v0"
BONUS = """
import numpy as np
import tfrl
from amounts import AMOUNT

SCALE = 1

class Flat(tfrl.Bonus):
    def reward(self, steps):
        return np.full(len(steps), SCALE * AMOUNT)

if __name__ == "__main__":
    agent = tfrl.PPO(env="CartPole-v1", curiosity=Flat).learn(1000)
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def write_bonus(folder, amount):
    write({f"{folder}/mine.py": BONUS, f"{folder}/amounts.py": f"AMOUNT = {amount}"})
    return f"{folder}/mine.py:Flat"


def records(run):
    return {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("SCALE = 1", "SCALE = 2", True),
        ("len(steps), SCALE *", "len(steps), SCALE +", True),
        ("SCALE = 1", "SCALE = [1]\nSCALE.append(2)", True),
        ("SCALE = 1", "SCALE  =  1  # a comment", False),
        ("learn(1000)", "learn(2000)", False),
        ("SCALE = 1", "SCALE = 1\ndef unrelated(): ...", False),
    ],
)
def test_only_what_defines_an_object_counts_as_its_code(old, new, counts):
    write_bonus(".", 1)
    before = code_digests(Path("mine.py").resolve(), "Flat")
    write({"mine.py": BONUS.replace(old, new)})
    assert (code_digests(Path("mine.py").resolve(), "Flat") != before) == counts


def test_a_model_is_known_with_all_that_it_loads():
    include, mesh = '<mujoco><asset><mesh file="a.obj"/></asset></mujoco>', "v 0 0 0"
    top = '<mujoco><compiler meshdir="meshes"/><include file="parts/arm.xml"/><!-- file="x.xml" --></mujoco>'
    write({"m/scene.xml": top, "m/parts/arm.xml": include, "m/meshes/a.obj": mesh, "m/x.xml": ""})
    before = model_digests(Path("m/scene.xml").resolve())
    assert [Path(name).name for name in before] == ["scene.xml", "arm.xml", "a.obj"]
    shutil.move("m", "moved")
    assert not differences({"task": before}, {"task": model_digests("moved/scene.xml")})
    write({"moved/meshes/a.obj": "v 0 0 1"})
    assert "(changed: " in (said := differences({"task": before}, {"task": model_digests("moved/scene.xml")})["task"])
    assert said.endswith("a.obj)")


def changed(name, change):
    env = gymnasium.make(name)
    change(env.unwrapped)
    return env


@pytest.mark.parametrize(
    "make",
    [
        lambda x: gymnasium.make("Pendulum-v1", g=x),
        lambda x: gymnasium.make("Pendulum-v1", max_episode_steps=int(x)),
        lambda x: gymnasium.wrappers.TransformReward(gymnasium.make("Pendulum-v1"), lambda reward: x * reward),
        lambda x: changed("CartPole-v1", lambda env: setattr(env, "gravity", x)),
        lambda x: changed("InvertedPendulum-v5", lambda env: env.model.body_mass.fill(x)),
    ],
    ids=["argument", "limit", "wrapper", "attribute", "model"],
)
def test_environments_are_told_apart_by_what_makes_them(make):
    assert describe_source(lambda: make(2.0)) == describe_source(make(2.0)) != describe_source(lambda: make(3.0))


def test_what_a_factory_draws_anew_is_no_change_and_a_registration_is():
    draws = iter(range(1, 9))

    def make():
        return gymnasium.make("Pendulum-v1", g=float(next(draws)))

    assert describe_source(make) == describe_source(make)
    specs = [gymnasium.make("Pendulum-v1", g=g).spec for g in (1.0, 2.0)]
    assert describe_id(specs[0]) != describe_id(specs[1])


def test_each_plugin_gets_the_helpers_beside_it_as_they_are_now():
    def amount(folder, value):
        return loaded(merge(read_layers({"curiosity": write_bonus(folder, value)}))["curiosity"]).reward(None, [0])[0]

    assert [amount("a", 1), amount("b", 20), amount("a", 1), amount("a", 300)] == [1, 20, 1, 300]


def test_code_that_changes_under_a_run(subtests):
    def train(bonus, steps, **settings):
        return small("PPO", TOY, curiosity=bonus, logdir="runs/study/seed=0", **settings).learn(steps)

    train(write_bonus("first", 1), 128)
    finished = records("runs")
    with subtests.test("a finished run's records stay, whichever code is named"):
        train(write_bonus("moved", 1), 128)
        train(write_bonus("other", 70), 128, accept_changes=True)
        assert records("runs") == finished
    with subtests.test("an edited helper is refused by name, by a study too"):
        with pytest.raises(InputError, match=r"its plug-ins \(changed: \S*other/amounts.py\).*--accept_changes"):
            train("other/mine.py:Flat", 256)
        study = f"config: debug\nenv: {TOY}\ncuriosity: other/mine.py:Flat\nverbose: 0\nseeds: 2"
        write({"study.yaml": study})
        with pytest.raises(InputError, match=r"other/amounts\.py"):
            read_study(Path("study.yaml"))
    with subtests.test("moved code goes on in silence, and accepted code on record"):
        train("moved/mine.py:Flat", 256)
        train("other/mine.py:Flat", 384, accept_changes=True)
        run = Path("runs/study/seed=0")
        assert [row["flat/reward"] for row in read_table(run / "progress.csv")] == ["1", "1", "70"]
        summary = json.loads((run / "summary.json").read_text())
        assert summary["extended_at"] == [128, 256]
        assert [change[:25] for change in summary["accepted_changes"]] == ["at step 256: its plug-ins"]
        assert "accept_changes" not in (run / "config.yaml").read_text()


def test_plugins_of_one_file_name_can_both_be_allowed_after_a_move():
    write({"old/torso/mine.py": "from tfrl.backend import keras\ndef net():\n    return keras.layers.Dense(8)"})
    small("PPO", TOY, curiosity=write_bonus("old/bonus", 5), torso="old/torso/mine.py:net").save("agent.npz")
    shutil.move("old", "new")
    settings = tfrl.load("agent.npz", allow=["new/torso/mine.py", "new/bonus/mine.py"]).settings
    assert settings["curiosity"].endswith("new/bonus/mine.py:Flat") and settings["torso"].endswith(
        "new/torso/mine.py:net"
    )


@pytest.mark.slow
def test_a_loaded_agent_is_the_one_that_trains(subtests):
    small("PPO", TOY, logdir="first", save_freq=128, eval_freq=128, eval_episodes=2).learn(384)
    early = "first/checkpoints/step-0000000128.npz"
    with subtests.test("its run's latest does not replace it"), pytest.raises(InputError, match="another logdir"):
        tfrl.load(early, logdir="first").learn(128)
    with subtests.test("a new run has records of its own, and its script resumes it"):
        assert tfrl.load(early, logdir="second").learn(128).num_timesteps == 256
        assert tfrl.load(early, logdir="second").learn(256).num_timesteps == 384
        assert Path("second/checkpoints/best.npz").exists()
        episodes = len(Path("second/monitor.csv").read_text().splitlines()) - 2
        assert int(read_table(Path("second/progress.csv"))[-1]["episodes"]) == episodes
