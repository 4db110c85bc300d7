"""examples/task.py, as a user runs it: copied to a folder of their own."""

import json
import shutil

import numpy as np
import pytest

import tfrl
from tests import jobs
from tfrl.cli import main

FLAGS = (
    "--env task.py:Push --curiosity none --image_size 16 --total_frames 32 --distraction easy --distraction_dynamic "
    "--num_envs 2 --nsteps_per_seg 8 --warmup_steps 16 --max_episode_steps 11 --lr_schedule constant --verbose 0"
)


@pytest.fixture
def folder(tmp_path):
    for name in ("task.py", "push.xml"):
        shutil.copy(jobs.ROOT / "examples" / name, tmp_path)
    return tmp_path


def test_pushing_the_gem_home_pays(folder):
    env = tfrl.make_env(f"{folder}/task.py:Push", obs="state", seed=0)
    env.reset()
    env.physics.data.qpos[:] = 0.55, 0, 0.3, 0
    rewards = [env.step(np.array([-0.5, 0]))[1] for _ in range(100)]
    assert rewards[0] < 0.2 < 0.7 < max(rewards)


@pytest.mark.full
def test_two_ranks_resume_it_exactly_and_only_consent_loads_it_again(folder, capsys):
    def train(logdir, steps):
        jobs.train(*FLAGS.split(), "--logdir", logdir, "--num_timesteps", steps, ranks=2, cwd=folder)
        return json.loads((folder / logdir / "summary.json").read_text())["weights_sha256"]

    halfway = train("resumed", 32)
    assert train("resumed", 64) == train("whole", 64) != halfway
    evaluate = ["evaluate", str(folder / "whole"), "--episodes=1", "--scenes", "clean"]
    assert main(evaluate) == 2
    assert "--allow" in capsys.readouterr().err
    assert main([*evaluate, "--allow", str(folder / "task.py")]) == 0
