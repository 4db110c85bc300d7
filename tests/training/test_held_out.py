"""Every score says which backgrounds it is from, and training's are never passed off as held out."""

import json
import shutil

import pytest
from PIL import Image

import tfrl
import tfrl.cli
from tests.parts import small
from tfrl.core.errors import InputError


def test_scores_say_what_they_are_from(tmp_path, monkeypatch, capsys, subtests):
    monkeypatch.chdir(tmp_path)
    for name, color in {"train": "red", "test": "blue", "more": "green"}.items():
        (tmp_path / name).mkdir()
        Image.new("RGB", (20, 20), color).save(tmp_path / name / "a.png")
    settings = {"image_size": 16, "curiosity": "none", "max_episode_steps": 2, "eval_freq": 128, "eval_episodes": 1}
    files = {"resource_files": "train", "eval_resource_files": "test"}
    small("PPO", "dmc/cartpole-swingup", logdir="run", eval_scenes=["clean"], **settings, **files).learn(128)
    shutil.move("train", "renamed")

    def evaluate(*flags):
        status = tfrl.cli.main(["evaluate", "run", "--best", "--episodes", "1", *flags])
        return status, "".join(capsys.readouterr())

    with subtests.test("the run's own evaluations"):
        said = json.loads((tmp_path / "run/summary.json").read_text())["evaluated_on"]
        assert said == {"eval": "held-out clips from test", "eval/clean": "the stock scene"}
        assert tfrl.cli.main(["report", "run", "--metric", "eval/episode_return"]) == 0
        assert "eval/episode_return on held-out clips from test" in capsys.readouterr().out
    with subtests.test("training's clips are known by their content"):
        status, said = evaluate("--scenes", "video_hard", "--eval_resource_files", "more", "renamed")
        assert status == 2 and "has trained on" in said and "renamed/a.png" in said
        assert "on clips that it trained on" in evaluate("--resource_files", "renamed")[1]
    with subtests.test("given clips are shown"):
        assert (
            json.loads(evaluate("--resource_files", "more", "--json")[1])["backgrounds"] == "held-out clips from more"
        )
        assert evaluate("--resource_files", "missing")[0] == 2
    with subtests.test("an agent that trains on keeps what it has seen"):
        agent = tfrl.load("run", resource_files="more", eval_resource_files="renamed")
        with pytest.raises(InputError, match="not held out"):
            agent.learn(128)
    with subtests.test("generated clips say so"):
        agent = tfrl.load("run", resource_files=[], eval_resource_files=[], total_frames=16)
        assert agent.evaluate(1)[0].backgrounds == "held-out generated clips"
