import functools
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import tfrl
from tests.envs.support import ALL_TASKS, SMALL
from tests.matrices import one_a_domain, tiered
from tfrl.envs import write_animation

pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|not having a spec|different from the unwrapped).*")


@pytest.mark.parametrize("obs", ["pixels", "state"])
@pytest.mark.parametrize("task", tiered(ALL_TASKS, quick=["reacher-easy"], slow=one_a_domain(ALL_TASKS)))
def test_gymnasiums_checker_passes(task, obs):
    values = {}
    if obs == "pixels":
        values = {"img_source": "video", "render_mode": "rgb_array", **SMALL}
    with tfrl.make_env(f"dmc/{task}", obs=obs, **values) as env:
        check_env(env)
        assert env.reset()[0] in env.observation_space


@pytest.mark.parametrize("env_id", ["CartPole-v1", "BreakoutNoFrameskip-v4"])
def test_gymnasiums_checker_passes_on_other_envs(env_id):
    pytest.importorskip("ale_py")
    with tfrl.make_env(env_id, seed=0, frame_skip=2) as env:
        check_env(env, skip_render_check=True)
        assert env.reset()[0] in env.observation_space


@pytest.mark.parametrize("env_id", ["dmc/pendulum-swingup", "Pendulum-v1"])
def test_a_seed_serves_the_first_reset_only(env_id):
    seeded, unseeded = tfrl.make_env(env_id, obs="state", seed=3), tfrl.make_env(env_id, obs="state")
    first = seeded.reset()[0]
    assert not np.array_equal(first, unseeded.reset()[0])
    assert np.array_equal(first, unseeded.reset(seed=3)[0])
    assert not np.array_equal(first, seeded.reset()[0])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_vector_equals_gymnasiums_vector_of_single_envs(mode):
    values = {"img_source": "noise", "image_size": 16, "max_episode_steps": 3}
    ours = tfrl.make_vec_env("dmc/cartpole-swingup", 2, autoreset_mode=mode, **values)
    theirs = SyncVectorEnv(
        [functools.partial(tfrl.make_env, "dmc/cartpole-swingup", **values)] * 2, autoreset_mode=mode
    )
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert np.array_equal(ours.reset(seed=5)[0], theirs.reset(seed=5)[0])
    for time in range(9):
        if time == 1:  # puts the two out of step
            first, second = (envs.reset(options={"reset_mask": np.array([False, True])})[0] for envs in (ours, theirs))
            assert np.array_equal(first, second)
        actions = ours.action_space.sample()
        assert data_equivalence(ours.step(actions), theirs.step(actions), exact=True)


def test_a_vector_takes_gymnasiums_wrappers_and_renders():
    envs = tfrl.make_vec_env("dmc/cartpole-balance", 2, obs="state", max_episode_steps=2, render_mode="rgb_array")
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.wrappers.vector.NormalizeObservation(envs))
    envs.reset(seed=0)
    infos = [envs.step(envs.action_space.sample())[4] for _ in range(2)]
    assert infos[1]["episode"]["l"].tolist() == [2, 2]
    assert [picture.shape for picture in envs.render()] == [(256, 256, 3)] * 2


def test_backgrounds_are_off_unless_asked_for(tmp_path):
    write_animation(tmp_path / "a.gif", [np.zeros((8, 8), np.uint8)], 10)
    assert "stock sky and floor" in tfrl.make_env("dmc/cartpole-swingup").batch.description
    assert "colour video" in tfrl.make_env("dmc/cartpole-swingup", resource_files=tmp_path).batch.description


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"img_sorce": "noise"}, "unknown setting img_sorce; did you mean img_source"),
        ({"obs": "state", "img_source": "noise"}, "img_source would be ignored"),
        ({"stickyAtari": True}, "stickyAtari would be ignored"),
        ({"render_mode": "human"}, "render_mode must be one of rgb_array"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"image_size": None}, "image_size must be a number"),
        ({"num_envs": 0}, "num_envs must be at least 1"),
        ({"autoreset_mode": "never"}, "autoreset_mode must be one of"),
    ],
)
def test_wrong_settings_are_refused(values, message):
    with pytest.raises(tfrl.InputError, match=message):
        tfrl.make_vec_env("dmc/cartpole-swingup", **{"num_envs": 1} | values)


def test_stepping_before_a_reset_is_refused():
    with pytest.raises(gymnasium.error.ResetNeeded):
        tfrl.make_env("dmc/cartpole-swingup", obs="state").step([0.0])


def test_envs_load_neither_tensorflow_nor_mpi_and_print_nothing():
    script = (
        "import sys, tfrl; tfrl.make_vec_env('dmc/cheetah-run', 2, img_source='video', total_frames=20).reset();"
        "tfrl.make_env('CartPole-v0').reset(); print({'tensorflow', 'keras', 'mpi4py'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("set()\n", "")
