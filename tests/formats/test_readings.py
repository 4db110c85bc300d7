"""A run keeps the reading of its spaces that it started with, and networks meet actions in units of their range."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import tfrl
import tfrl.cli
from benchmarks.jobs import read_table
from tests.envs.support import Sampler
from tests.parts import small
from tfrl.rundir.archive import read_archive, write_archive


def test_a_run_from_before_the_settings_keeps_its_units_and_layout(tmp_path, monkeypatch):
    seen = spaces.Box(0, 255, (9, 24, 24), np.uint8, seed=0)
    spec = gymnasium.envs.registration.EnvSpec("Odd-v0", lambda: Sampler(seen, spaces.Box(-50, 50, (1,))))
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    flags = ["run", "--config", "debug", "--env", spec.id, "--obs", "state", "--logdir", str(tmp_path)]
    assert tfrl.cli.main([*flags, "--scale_actions=no", "--image_layout=channels_last", "--num_timesteps=1"]) == 0
    observation = seen.sample()
    expected = tfrl.load(tmp_path).action_probability(observation)
    for path in tmp_path.glob("checkpoints/*.npz"):
        state = read_archive(path)
        del state["settings"]["scale_actions"], state["settings"]["image_layout"], state["chosen"]
        write_archive(path, state)

    agent = tfrl.load(tmp_path)
    np.testing.assert_array_equal(agent.action_probability(observation), expected)
    assert tfrl.load(tmp_path, env=spec.entry_point).observation_space == seen
    assert tfrl.cli.main([*flags, "--num_timesteps", str(agent.num_timesteps + 1)]) == 0
    resumed = tfrl.load(tmp_path)
    assert resumed.num_timesteps > agent.num_timesteps
    assert resumed.observation_space.shape == (9, 24, 24)
    assert resumed.action_probability(observation)[1] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("name", ["icm", "disagreement", "db", "gail"])
def test_rewards_do_not_depend_on_the_units_of_actions(name, tmp_path):
    observations, shares = np.random.default_rng(0).uniform(-1, 1, (2, 5, 2)).astype(np.float32)
    np.savez(tmp_path / "expert.npz", obs=observations, actions=shares, episode_starts=np.ones(5))
    settings = {"expert_dataset": str(tmp_path / "expert.npz")} if name == "gail" else {"curiosity": name}
    rewards = []
    for centre, unit in [(0, 1), (150, 50)]:
        env = Sampler(spaces.Box(-1, 1, (2,)), spaces.Box(centre - unit, centre + unit, (2,)))
        model = small("GAIL" if name == "gail" else "PPO", env, **settings)._model
        steps = model.maker.of_arrays(observations, centre + unit * shares, observations[::-1])
        rewards.append(model.reward_models[name].reward(steps))
    np.testing.assert_allclose(*rewards, rtol=1e-3)


def test_the_steps_in_which_a_vector_resets_are_not_logged_as_episodes(tmp_path):
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec("CartPole-v1", 4), buffer_length=999)
    small("PPO", envs, logdir=tmp_path, warmup_steps=0).learn(512)
    logged = [(float(row["r"]), int(row["l"])) for row in read_table(tmp_path / "monitor.csv")]
    assert len(logged) > 10 and logged == list(zip(envs.return_queue, envs.length_queue, strict=True))
