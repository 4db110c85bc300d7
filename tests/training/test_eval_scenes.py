import csv
import json

import numpy as np
import pytest

from tfrl.cli import main
from tfrl.envs import write_animation

TINY = "--image_size 16 --curiosity none --num_envs 2 --nsteps_per_seg 8 --warmup_steps 16 --max_episode_steps 5"


@pytest.mark.slow
def test_scenes_are_logged_in_training_and_played_again_by_evaluate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_animation("clip.avi", np.random.default_rng(0).integers(256, size=(4, 16, 16, 3), dtype=np.uint8), 10)
    flags = "--logdir run --num_timesteps 32 --img_source none --eval_episodes 2 --eval_scenes clean video_hard"
    command = ["run", *f"{TINY} {flags} --eval_resource_files clip.avi".split()]
    assert main(command) == 2
    assert "without eval_freq" in capsys.readouterr().err
    assert main([*command, "--eval_freq=32"]) == 0
    with (tmp_path / "run/progress.csv").open() as file:
        logged = list(csv.DictReader(file))[-1]
    assert logged["eval/clean/episode_return"] == logged["eval/episode_return"]
    capsys.readouterr()

    evaluate = ["evaluate", "run", "--episodes=2", "--scenes", "clean", "video_hard"]
    assert main([*evaluate, "--json"]) == 0
    for scene, facts in json.loads(capsys.readouterr().out)["scenes"].items():
        assert facts["episode_return"] == pytest.approx(float(logged[f"eval/{scene}/episode_return"]), rel=1e-4)
    assert main([*evaluate, "color_hard", "--eval_resource_files=clip.avi", "--video=a.gif", "--video_size=32"]) == 0
    rows = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert rows[:4] == ["scene", "clean", "video_hard", "color_hard"]
    assert len({(tmp_path / f"a-{scene}.gif").read_bytes() for scene in rows[1:4]}) == 3

    for mistake, complaint in [("vdeo_easy", "did you mean video_easy"), ("--distraction=easy", "each scene sets it")]:
        assert main([*evaluate, mistake]) == 2
        assert complaint in capsys.readouterr().err
