"""Environments given as objects: the object is the one that is played, and it is preprocessed once."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import RecordEpisodeStatistics, vector

import tfrl
from benchmarks.jobs import read_table
from tests.envs.support import Counter, Sampler, batch_of, play, random_actions
from tests.parts import small
from tests.toys import Counting, Forgetful
from tfrl.core.errors import InputError

VECTORS = [{"vectorization_mode": "vector_entry_point"}] + [
    {"vectorization_mode": kind, "vector_kwargs": {"autoreset_mode": mode}}
    for kind in ("sync", "async")
    for mode in AutoresetMode
]


@pytest.fixture(scope="module")
def agent():
    return small("PPO", "CartPole-v1")


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("arguments", VECTORS, ids=str)
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_every_kind_of_vector_gives_whole_episodes(arguments, is_wrapped):
    envs = gymnasium.make_vec("CartPole-v1", 3, max_episode_steps=15, **arguments)
    envs = vector.TransformReward(envs, lambda rewards: 2 * rewards) if is_wrapped else envs
    batch, lengths, endings = batch_of(range(3), source=envs), np.zeros(3), set()
    observations = batch.reset()
    for actions in random_actions(batch, 100):
        step = batch.step(actions)
        np.testing.assert_array_equal(step.reward, (1 + is_wrapped) * step.frames)
        lengths += step.frames
        for env, last in step.last_observations.items():
            assert step.terminated[env] == (abs(last[2]) > np.radians(12))
            if step.frames[env]:
                assert step.terminated[env] or lengths[env] == 15
                endings.add(bool(step.terminated[env]))
            else:
                assert lengths[env] == 0 and np.array_equal(last, observations[env])
                assert np.abs(step.observation[env]).max() <= 0.05
        observations, lengths[step.ended] = step.observation, 0
    assert endings == {True, False}
    envs.close()


def test_a_vector_under_wrappers_that_refuse_partial_resets_keeps_its_counts():
    envs = vector.RecordEpisodeStatistics(gymnasium.make_vec("CartPole-v1", 3, vectorization_mode="sync"))
    batch, lengths, played = batch_of(range(3), source=vector.NormalizeObservation(envs)), np.zeros(3, int), []
    batch.reset()
    for actions in random_actions(batch, 100):
        step = batch.step(actions)
        lengths += step.frames
        played += lengths[step.ended & (lengths > 0)].tolist()
        lengths[step.ended] = 0
    assert len(played) > 5 and list(envs.length_queue) == played


class Resets(gymnasium.Wrapper):
    count = 0

    def reset(self, **arguments):
        self.count += 1
        return super().reset(**arguments)


def test_an_instance_plays_the_episodes_that_its_id_would(agent):
    env = Resets(RecordEpisodeStatistics(gymnasium.make("CartPole-v1")))
    episodes = agent.evaluate(3, env, deterministic=False)
    assert episodes == agent.evaluate(3, deterministic=False)
    assert (list(env.env.return_queue), env.count) == ([episode.total_reward for episode in episodes], 3)


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_each_env_of_a_vector_plays_its_share_of_an_evaluation(mode):
    envs = SyncVectorEnv([lambda: Counting(2), lambda: Counting(7), lambda: Counting(4)], autoreset_mode=mode)
    episodes = small("PPO", Counting).evaluate(5, envs)
    assert [(episode.length, episode.total_reward) for episode in episodes] == [(n, n) for n in (2, 7, 4, 2, 7)]


def test_periodic_evaluation_plays_the_eval_env_and_leaves_trainings_alone():
    training, evaluation = RecordEpisodeStatistics(Counting(4)), RecordEpisodeStatistics(Counting(7))
    settings = {"eval_freq": 32, "eval_episodes": 2, "nsteps_per_seg": 32, "envs_per_process": 1, "warmup_steps": 0}
    small("PPO", training, eval_env=evaluation, **settings).learn(64)
    assert (list(training.length_queue), list(evaluation.length_queue)) == ([4] * 16, [7] * 4)
    training.length_queue.clear()
    small("PPO", training, **settings).learn(32)
    assert list(training.length_queue) == [4] * 8
    with pytest.raises(InputError, match="pass another as eval_env"):
        small("PPO", SyncVectorEnv([Counting]), eval_freq=32)


def interrupted(source, indices=(0,)):
    """A training batch that took two steps, after which evaluation played its source."""
    training = batch_of(indices, source=source)
    training.reset()
    observations = [training.step([1] * len(indices)).observation for _ in range(2)][-1]
    saved = training.state()
    evaluation = batch_of(indices, source=source, evaluation=True)
    evaluation.reset()
    evaluation.step([0] * len(indices))
    np.testing.assert_equal(training.state(), saved)
    return training, observations


def test_training_carries_on_exactly_after_its_instance_was_evaluated():
    undisturbed = batch_of(source=gymnasium.make("CartPole-v1"))
    undisturbed.reset()
    play(undisturbed, [[1], [1]])
    actions = random_actions(undisturbed, 40)
    assert play(interrupted(gymnasium.make("CartPole-v1"))[0], actions) == play(undisturbed, actions)


def test_episodes_that_cannot_be_played_again_are_cut_short():
    forgetful = gymnasium.wrappers.TransformAction(Forgetful(), lambda action: action + 2, spaces.Discrete(2))
    for source, indices in [(forgetful, [0]), (gymnasium.make_vec("CartPole-v1", 2), [0, 1])]:
        training, observations = interrupted(source, indices)
        step = training.step([0] * len(indices))
        assert step.truncated.all() and not (step.frames.any() or step.reward.any() or step.terminated.any())
        np.testing.assert_array_equal(list(step.last_observations.values()), observations)
        assert training.step([0] * len(indices)).frames.all()


def test_a_vectors_size_overrules_a_preset_but_not_the_user():
    envs = SyncVectorEnv([Counting] * 3)
    assert small("PPO", envs).settings["envs_per_process"] == 3
    with pytest.raises(InputError, match="has 3 envs"):
        small("PPO", envs, num_envs=2)


def test_lumps_do_not_share_an_instance():
    envs = small("PPO", Counter(), envs_per_process=2, nlumps=2)._job.envs
    envs.reset()
    assert envs.step(np.array([0, 0])).observation.tolist() == [[1], [1]]


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("Screen-v0", {"image_size": 12, "frame_stack": 2, "frame_skip": 2}),
        ("Screen-v0", {"image_size": 12, "frame_stack": 1, "frame_skip": 3}),
        ("Pendulum-v1", {}),
        ("Pendulum-v1", {"frame_skip": 3}),
        ("Pendulum-v1", {"obs_indices": [0, 2]}),
        pytest.param("dmc/pendulum-swingup", {"image_size": 16, "img_source": "noise"}, marks=pytest.mark.slow),
    ],
)
def test_a_prepared_env_is_not_preprocessed_again(env, settings, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Screen-v0", lambda: Sampler(spaces.Box(0, 255, (20, 20, 3), np.uint8)))
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    settings = settings | {"max_episode_steps": 6}
    instance = RecordEpisodeStatistics(tfrl.make_env(env, **settings))
    agent = small("PPO", env, curiosity="none", eval_env=instance, eval_freq=10**6, **settings)
    for source in (None, lambda: tfrl.make_env(env, **settings), tfrl.make_vec_env(env, 2, **settings)):
        assert agent.evaluate(1, source)[0].length == 6
    assert list(instance.length_queue) == [6]


def test_a_raw_instance_still_gets_the_agents_preprocessing():
    assert small("PPO", lambda: Counting(6), frame_skip=3).evaluate(1, Counting(6))[0].length == 2


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "settings"), [("DQN", {}), ("A2C", {"returns": "monte_carlo"})])
def test_other_kinds_of_round_count_a_native_vectors_episodes(kind, settings, tmp_path):
    small(kind, gymnasium.make_vec("CartPole-v1", 4), logdir=tmp_path, **settings).learn(512)
    episodes = read_table(tmp_path / "monitor.csv")
    assert len(episodes) >= 4 and all(float(each["r"]) == int(each["l"]) >= 8 for each in episodes)
