"""The everyday calls of scripts that were written for stable-baselines."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

import tfrl
from tfrl import InputError, cli


@pytest.fixture(scope="module")
def agent():
    return tfrl.PPO("MlpPolicy", "CartPole-v1", config="debug", device="cpu", use_sde=False).learn(128)


def test_train_freq_and_gradient_steps_decide_how_much_is_learnt():
    envs = gymnasium.make_vec("CartPole-v1", 2, "sync", {"autoreset_mode": "SameStep"})
    rows = []
    model = tfrl.DQN("MlpPolicy", envs, train_freq=16, gradient_steps=3, learning_starts=64, steps_per_iteration=128)
    model.learn(384, rows.append)
    assert rows[-1]["dqn/gradient_steps"] == 3 * (384 - 64) / (16 * 2)


def test_a_zoo_file_is_read_for_an_id_and_for_an_instance(tmp_path):
    (tmp_path / "zoo.yml").write_text("CartPole-v1:\n  n_steps: 64\nAcrobot-v1:\n  n_steps: 128")
    for env, steps in (("CartPole-v1", 64), (gymnasium.make("Acrobot-v1"), 128)):
        assert tfrl.PPO(env=env, config=tmp_path / "zoo.yml").settings["nsteps_per_seg"] == steps


def test_parameters_move_between_agents_as_copies(agent, tmp_path):
    other, observations = tfrl.PPO("MlpPolicy", "CartPole-v1", config="debug", seed=1), np.eye(4)
    own, before = other.get_parameters(), other.action_probability(observations)
    agent.save(tmp_path / "agent")
    for source in (agent.get_parameters(), tmp_path / "agent"):
        other.set_parameters(source)
        np.testing.assert_array_equal(other.action_probability(observations), agent.action_probability(observations))
        other.set_parameters(own)

    with pytest.raises(InputError, match="this agent's parameters are"):
        other.set_parameters({"policy": own["policy"]})
    with pytest.raises(InputError, match="does not fit"):
        other.set_parameters(agent.get_parameters() | {"policy": {}})
    other.set_parameters({"policy": own["policy"]}, exact_match=False)
    np.testing.assert_array_equal(other.action_probability(observations), before)


def test_get_env_plays_like_a_vec_env(agent):
    env, total, done = agent.get_env(), 0, [False]
    observation = env.reset()
    while not done[0]:
        observation, reward, done, infos = env.step(agent.predict(observation)[0])
        total += reward[0]
    assert total >= 8
    assert np.abs(observation).max() <= 0.05 < np.abs(infos[0]["terminal_observation"]).max()
    assert tfrl.evaluate_policy(agent, env, 2) == tfrl.evaluate_policy(agent, None, 2, render=False, warn=False)


def test_progress_bar_and_rollout_hooks(agent, capsys):
    class Hooks(tfrl.BaseCallback):
        events = ""

        def _on_rollout_start(self):
            self.events += "("

        def _on_rollout_end(self):
            self.events += ")"

    agent.learn(256, hooks := Hooks(), progress_bar=True)
    assert "256/256" in capsys.readouterr().err
    assert hooks.events == "()()"


def test_what_is_missing_says_what_to_use_instead(agent):
    assert not hasattr(agent, "set_logger")
    for call in (lambda: agent.save_replay_buffer("a"), lambda: tfrl.evaluate_policy(agent, render=True)):
        with pytest.raises(InputError, match="instead"):
            call()
    with pytest.raises(AttributeError, match="use SAC, DDPG or examples"):
        tfrl.TD3()
    with pytest.raises(AssertionError, match="not above 501"):
        tfrl.evaluate_policy(agent, n_eval_episodes=1, reward_threshold=501)


def test_commands_on_a_trained_agent_take_threads(agent, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("tfrl.model.model.claim_devices", lambda threads, *_: asked.append(threads))
    monkeypatch.setattr(cli, "_show_warnings", lambda: None)
    monkeypatch.chdir(tmp_path)
    agent.save(Path("agent"))
    assert cli.main(["evaluate", "agent", "--episodes", "1", "--threads", "7"]) == 0
    assert asked == [7]


@pytest.mark.parametrize(("ent_coef", "stays"), [(0.1, True), ("auto_0.1", False)])
def test_sacs_ent_coef_is_fixed_or_tuned(ent_coef, stays):
    rows = []
    tfrl.SAC("MlpPolicy", "Pendulum-v1", config="debug", ent_coef=ent_coef).learn(128, rows.append)
    assert (rows[-1]["sac/temperature"] == pytest.approx(0.1, rel=1e-5)) == stays
