import json
import os
import signal

import gymnasium
import numpy as np
import pytest
from PIL import Image
from scipy import stats

import tfrl
from benchmarks.jobs import read_table
from tests import jobs
from tests.parts import small
from tests.toys import Matching, write_expert
from tfrl import InputError, RunError
from tfrl.runtime.backend import keras, tf


def observations_of(env, count=5):
    return [env.reset(seed=seed)[0] for seed in range(count)]


def test_a_stable_baselines_script_runs(tmp_path):
    env = gymnasium.make("CartPole-v1")
    model = tfrl.PPO(
        "MlpPolicy",
        env,
        n_steps=64,
        noptepochs=2,
        nminibatches=2,
        ent_coef=0.01,
        learning_rate=1e-3,
        lam=0.9,
        n_cpu_tf_sess=1,
        seed=None,
        policy_kwargs={"act_fun": tf.nn.relu, "net_arch": [{"pi": [8], "vf": [4, 4]}]},
        tensorboard_log=tmp_path,
        full_tensorboard_log=True,
    )
    expected = {"nsteps_per_seg": 64, "nepochs": 2, "ent_coeff": 0.01, "lr": 1e-3, "threads": 1, "activation": "relu"}
    assert model.settings.items() >= (expected | {"hidden_sizes": [8], "value_hidden_sizes": [4, 4]}).items()
    assert model.learn(total_timesteps=128, tb_log_name="first").num_timesteps == 128
    assert model.learn(64, tb_log_name="first", reset_num_timesteps=False).num_timesteps == 192
    assert model.learn(64, tb_log_name="first").num_timesteps == 64
    assert jobs.scalar_steps(tmp_path / "first_1", "actor/torso/0") == [64, 128, 192]
    assert jobs.scalar_steps(tmp_path / "first_2", "ppo/entropy") == [64]

    model.save(tmp_path / "ppo_cartpole")
    loaded = tfrl.PPO.load(tmp_path / "ppo_cartpole")
    assert loaded.predict(env.reset()[0])[0] in env.action_space
    with pytest.raises(InputError, match="pass it again"):
        loaded.learn(64)
    loaded.set_env(env)
    assert loaded.learn(64, reset_num_timesteps=False).num_timesteps == 128
    mean, sd = tfrl.evaluate_policy(loaded, env, n_eval_episodes=3)
    assert mean >= 8
    assert sd >= 0


def test_an_instance_may_be_used_between_calls_of_learn():
    env = Matching()
    agent, rows = small("PPO", env, envs_per_process=1).learn(16), []
    env.reset()
    agent.learn(32, callback=rows.append)
    assert (rows[-1]["episodes"], rows[-1]["episode_length"]) == (3, 10)


def test_trpo_takes_the_aliases_in_its_own_sense():
    settings = tfrl.TRPO("MlpPolicy", "dmc/cartpole-balance", ent_coef=0.1, target_kl=0.02, learning_rate=0.5).settings
    assert settings.items() >= {"entcoeff": 0.1, "max_kl": 0.02, "vf_stepsize": 0.5, "obs": "state"}.items()


@pytest.mark.parametrize(
    ("observations", "actions"), [("vector", "box"), ("dict", "multi_discrete"), ("discrete", "discrete")]
)
def test_a_saved_or_exported_agent_acts_the_same_on_one_observation_or_a_batch(tmp_path, observations, actions):
    env = Matching(observations, actions)
    agent = small("PPO", env, envs_per_process=2).learn(64)
    agent.save(tmp_path / "agent.zip")
    agent.export(tmp_path / "policy")
    loaded, each = tfrl.load(tmp_path / "agent.zip"), observations_of(env)
    batch = tf.nest.map_structure(lambda *parts: np.stack(parts), *each)
    assert type(loaded) is tfrl.PPO
    assert loaded._model.digest() == agent._model.digest()
    expected, carry = agent.predict(batch, deterministic=True)
    assert carry is None
    assert all(action in env.action_space for action in expected)
    np.testing.assert_allclose([loaded.predict(one, deterministic=True)[0] for one in each], expected, atol=1e-6)
    np.testing.assert_allclose(tf.saved_model.load(str(tmp_path / "policy"))(batch), expected, atol=1e-6)


def test_action_probabilities_describe_what_predict_samples():
    agent = small("PPO", Matching, lr=0.02).learn(256)
    (observation,) = observations_of(Matching(), 1)
    probabilities = agent.action_probability(observation)
    sampled = agent.predict(np.stack([observation] * 20_000))[0]
    np.testing.assert_allclose(np.bincount(sampled)[2:] / 20_000, probabilities, atol=0.015)
    np.testing.assert_allclose(agent.action_probability([observation] * 3, actions=[2, 3, 4]), probabilities, rtol=1e-5)
    with pytest.raises(InputError, match="not all in Discrete"):
        agent.action_probability(observation, actions=0)

    agent = small("PPO", lambda: Matching(actions="box"))
    expected = stats.norm(*agent.action_probability(observation)).logpdf([0.5, -2]).sum()
    assert agent.action_probability(observation, actions=[0.5, -2], logp=True) == pytest.approx(expected, rel=1e-5)


def test_callbacks_of_every_form(capsys):
    class Counter(tfrl.BaseCallback):
        def _on_training_start(self):
            self.events = [self.num_timesteps]

        def _on_step(self):
            self.events.append(self.locals["timesteps"])
            return self.n_calls < 4

        def _on_training_end(self):
            self.events.append("end")

    counter, agents = Counter(), []
    agent = small("PPO", Matching, verbose=1)
    agent.learn(10**6, callback=[counter, lambda locals_, globals_: agents.append(locals_["self"])], log_interval=2)
    assert counter.events == [0, 128, 256, 384, 512, "end"]
    assert agents == [agent] * 4
    assert capsys.readouterr().out.count("steps/s") == 2


def test_ctrl_c_interrupts_between_iterations_and_leaves_the_handlers_as_they_were(
    request,
):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    agent = small("PPO", Matching)
    with pytest.raises(KeyboardInterrupt):
        agent.learn(10**6, callback=lambda _: os.kill(os.getpid(), signal.SIGINT))
    assert agent.num_timesteps == 128
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_periodic_evaluation_keeps_the_best_agent(tmp_path):
    env = "tests.toys:Matching-v0"
    small("PPO", env, logdir=tmp_path, eval_freq=256, eval_episodes=4, lr=0.02).learn(1152)
    scores = {
        int(row["timesteps"]): float(row["eval/episode_return"])
        for row in read_table(tmp_path / "progress.csv")
        if row["eval/episode_return"]
    }
    assert list(scores) == [256, 512, 768, 1024, 1152]
    best = tfrl.load(tmp_path, best=True)
    assert best.num_timesteps == max(scores, key=scores.get)
    assert tfrl.evaluate_policy(best, n_eval_episodes=4)[0] == max(scores.values())


def test_a_run_records_its_background_files_and_refuses_others(tmp_path):
    def add(name):
        Image.new("RGB", (20, 20), name).save(tmp_path / f"{name}.png")
        return str(tmp_path / f"{name}.png")

    files = {"training": [add("blue")], "evaluation": [add("red")]}
    backgrounds = {
        "resource_files": tmp_path / "*.png",
        "eval_resource_files": files["evaluation"],
        "img_source": "images",
    }
    settings = {"logdir": tmp_path / "run", "image_size": 16, "curiosity": "none", **backgrounds}
    small("PPO", "dmc/cartpole-swingup", **settings).learn(1)
    assert json.loads((tmp_path / "run/backgrounds.json").read_text()) == files
    add("green")
    with pytest.raises(tfrl.InputError, match=r"other content in resource_files \(new: .*green.png"):
        small("PPO", "dmc/cartpole-swingup", **settings).learn(1)


def test_a_torso_of_keras_layers_is_seeded_trained_and_saved(tmp_path):
    def torso():
        return keras.Sequential([keras.layers.Conv2D(2, 5), keras.layers.GlobalAveragePooling2D()])

    first, second = (small("TRPO", lambda: Matching("image"), policy_kwargs={"torso": torso}) for _ in range(2))
    assert first._model.digest() == second._model.digest()
    before = first._model.policy.actor.variables[0].numpy()
    after = first.learn(1)._model.policy.actor.variables[0].numpy()
    assert before.shape == (5, 5, 1, 2)
    assert not np.array_equal(before, after)
    first.save(tmp_path / "agent")
    assert tfrl.load(tmp_path / "agent")._model.digest() == first._model.digest()


def test_a_torso_with_the_users_own_code_is_asked_for_again(tmp_path):
    class Doubler(keras.Layer):
        def call(self, inputs):
            return 2 * inputs

    small("PPO", Matching, policy_kwargs={"torso": Doubler}).save(tmp_path / "agent")
    with pytest.raises(InputError, match="pass it again"):
        tfrl.load(tmp_path / "agent")
    assert tfrl.load(tmp_path / "agent", policy_kwargs={"torso": Doubler()}).predict([100, 0])[0] in (2, 3, 4)


def test_a_gail_agent_loads_without_its_demonstrations(tmp_path):
    expert = write_expert(tmp_path / "expert.npz", Matching())
    agent = tfrl.GAIL("MlpPolicy", Matching, tfrl.ExpertDataset(expert_path=expert, traj_limitation=3))
    assert agent._job.expert.episodes == 3
    agent.save(tmp_path / "agent")
    expert.unlink()
    assert tfrl.load(tmp_path / "agent").predict([100, 0])[0] in (2, 3, 4)


def test_a_worker_that_raises_ends_the_run_with_its_message():
    agent = small("PPO", "tests.toys:Raises-v0", env_workers=1)
    with pytest.raises(RunError, match="the simulator broke"):
        agent.learn(1024)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"policy": "MlpPolcy"}, "did you mean MlpPolicy"),
        ({"policy": "CnnPolicy"}, "needs images"),
        ({"max_kl": 0.1}, "max_kl would be ignored"),
        ({"n_stepz": 5}, "unknown setting n_stepz"),
        ({"lr": 0.1, "learning_rate": 0.2}, "given twice"),
        ({"learning_rate": lambda remaining: remaining}, "lr_schedule"),
        ({"config": "trpo-cartpole"}, "for TRPO, not PPO"),
        ({"policy_kwargs": {"net_arch": [64, {"pi": [8]}]}}, "share only some layers"),
        ({"logdir": "a", "tensorboard_log": "b"}, "not both"),
        ({"eval_freq": 10, "eval_env": Matching}, "the agent's observations are Box.4,., but this env's are Box.2,."),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        tfrl.PPO(env="CartPole-v1", **arguments)


def test_misuse_of_an_agent_names_its_cause(tmp_path):
    agent = small("PPO", "CartPole-v1")
    agent.save(tmp_path / "agent")
    (tmp_path / "other.zip").write_text("not an agent")
    for mistake, cause in [
        (lambda: agent.predict(np.zeros(5)), r"shape \(4,\)"),
        (lambda: agent.bonus(np.zeros(4), 0, np.zeros(4)), "no bonus"),
        (lambda: agent.learn(-5), "at least 1"),
        (lambda: agent.set_env("Pendulum-v1"), "observations are Box"),
        (lambda: tfrl.TRPO.load(tmp_path / "agent"), "for PPO, not TRPO"),
        (lambda: tfrl.load(tmp_path / "agent", hidden_sizes=[3]), "saved policy does not fit"),
        (lambda: tfrl.load(tmp_path / "other.zip"), "not saved by tfrl"),
    ]:
        with pytest.raises(InputError, match=cause):
            mistake()
