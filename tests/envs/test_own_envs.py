"""Environments and models as people write them give the right values, or a refusal that names the cause."""

import re
from pathlib import Path

import cv2
import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import tfrl
from tests import jobs
from tests.parts import small
from tfrl.config.settings.environment import CUSTOM, EnvSettings
from tfrl.envs import make_batch
from tfrl.envs.dmc.sharing import copies_sharing_assets
from tfrl.envs.dmc.task import Physics
from tfrl.envs.gym.making import copies_of
from tfrl.nets.observations import ObservationReader
from tfrl.rewards.demonstrations import ExpertDataset, read_demonstrations
from tfrl.runtime.backend import tf
from tfrl.world import SoloWorld


@pytest.mark.parametrize(("dtype", "base", "gap"), [(np.float64, 5.4e6, 0.1), (np.int64, 1_700_000_000, 2)])
def test_observations_far_from_zero_keep_their_differences(dtype, base, gap):
    space, values = Box(0, 2e9, (2,), dtype), np.array([[base, 1], [base + gap, 3]], dtype)
    measured, loaded = (ObservationReader(space, "auto", standardized=True) for _ in range(2))
    measured.measure(iter([values]), SoloWorld(), images=False)
    loaded.load_state(measured.state())
    for arrays in (loaded.arrays(values), loaded.arrays_in_graph([tf.constant(values)])):
        np.testing.assert_allclose(loaded(arrays)[0], [[-1, -1], [1, 1]], atol=1e-3)


@pytest.mark.parametrize("wrapper", ["NormalizeObservation", "NormalizeReward"])
def test_a_factory_with_running_statistics_is_refused(wrapper):
    def make():
        return getattr(gymnasium.wrappers, wrapper)(gymnasium.make("Pendulum-v1"))

    with pytest.raises(tfrl.InputError, match=f"leave {wrapper} out"):
        make_batch(EnvSettings(CUSTOM), [0], 0, source=make)
    assert make_batch(EnvSettings(CUSTOM), [0], 0, source=copies_of(make())).reset().shape == (1, 3)


def test_copies_of_a_changed_instance_have_its_changes():
    env = gymnasium.make("InvertedPendulum-v5")
    core = env.unwrapped
    core.model.opt.gravity[2], core.model.opt.timestep, core.model.actuator_gear[0, 0], core.frame_skip = 3, 0.01, 7, 5
    steps = []
    for each in (env, copies_of(env)()):
        each.reset(seed=0)
        steps.append(each.step(np.ones(1, np.float32))[0])
    np.testing.assert_array_equal(*steps)


def test_ale_vectors_in_two_modes_keep_their_own_and_log_lives():
    pytest.importorskip("ale_py")
    from ale_py.vector_env import AtariVectorEnv

    modes = ("NextStep", "SameStep")
    vectors = [AtariVectorEnv("breakout", 1, autoreset_mode=mode, max_num_frames_per_episode=60) for mode in modes]
    for vector, idle_steps in zip(vectors, (1, 0), strict=True):
        envs = make_batch(EnvSettings.build({"log_info": "lives"}, {"gym", CUSTOM, "pixels"}), [0], 0, source=vector)
        envs.reset()
        while not (step := envs.step(np.zeros(1))).ended[0]:
            pass
        assert step.episode_metrics[0]["last_lives"] == 5
        assert envs.step(np.zeros(1)).frames[0] == 1 - idle_steps


@pytest.mark.slow
def test_a_factory_of_a_robotics_task_works_in_a_fresh_process():
    pytest.importorskip("gymnasium_robotics")
    script = """
import gymnasium, gymnasium_robotics
from tfrl.envs import env_tags
print(sorted(env_tags({}, lambda: gymnasium.make("FetchReach-v4"))))
"""
    assert jobs.python("-c", script).stdout.strip() == "['custom', 'gym', 'state']"


def test_a_stack_of_four_frames_in_a_png_is_read_as_it_was_written(tmp_path):
    stack = np.random.default_rng(0).integers(256, size=(12, 12, 4), dtype=np.uint8)
    cv2.imwrite(str(tmp_path / "0.png"), stack)
    np.savez(tmp_path / "expert.npz", obs=["0.png"], actions=[[1]], episode_starts=[True])
    expert = read_demonstrations(
        ExpertDataset(tmp_path / "expert.npz"), Box(0, 255, stack.shape, np.uint8), Discrete(2)
    )
    np.testing.assert_array_equal(expert.observations[0], stack)


class Cramped(tfrl.MjcfTask):
    """Its spheres fall onto each other, and then their contacts need more memory than the model has."""

    balls = "".join(f'<body pos="0 0 {0.3 + 0.3 * at}"><freejoint/><geom size=".1"/></body>' for at in range(8))
    xml = f"""<mujoco><size memory="24K"/><worldbody><geom type="plane" size="1 1 1"/>{balls}
    <body pos="2 0 1"><joint name="x"/><geom size=".1"/></body></worldbody>
    <actuator><motor joint="x"/></actuator></mujoco>"""

    def get_reward(self, physics):
        return 0.0


def test_an_error_of_mujocos_is_raised_and_does_not_end_the_process():
    env = tfrl.make_env(Cramped, obs="state")
    env.reset(seed=0)
    with pytest.raises(tfrl.RunError, match=r"MuJoCo failed: .*memory"):
        for _ in range(200):
            env.step(np.zeros(1))


def test_copies_of_a_model_share_their_assets_until_one_writes():
    def own_bytes():
        return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    asset = '<hfield name="hills" nrow="1500" ncol="1500" size="1 1 1 1"/>'  # 9 MB
    physics = Physics.from_xml_string(f"<mujoco><asset>{asset}</asset></mujoco>")
    physics.model.hfield_data[:] = np.linspace(0, 1, 1500**2)
    before, copies = own_bytes(), copies_sharing_assets(physics, 12)
    assert own_bytes() - before < 12 * 2e6
    copies[0].model.hfield_data[:] = 7
    assert (copies[0].model.hfield_data == 7).all()
    for each in copies[1:]:
        np.testing.assert_array_equal(each.model.hfield_data, physics.model.hfield_data)


class Gripper(gymnasium.Env):
    observation_space, action_space = Dict({"arm vel": Box(-1, 1, (2,))}), Box(0.02, 0.07, (1,), np.float64)


def test_litert_takes_rescaled_float64_actions_and_keys_with_spaces(tmp_path):
    agent, observations = small("PPO", Gripper), np.eye(2, dtype=np.float32)
    agent.export(tmp_path / "policy.tflite")
    runner = tf.lite.Interpreter(str(tmp_path / "policy.tflite")).get_signature_runner()
    expected = agent.predict({"arm vel": observations}, deterministic=True)[0]
    np.testing.assert_allclose(runner(observation_arm_vel=observations)["action"], expected, atol=1e-7)
