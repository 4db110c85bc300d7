import dataclasses

import numpy as np
import pytest

from tests.parts import first_batch, small
from tests.toys import Matching, write_expert
from tfrl.config.settings.run import RewardSettings
from tfrl.nets.steps import StepMaker
from tfrl.rewards.mixing import RewardMixer
from tfrl.world import SoloWorld

WORLD = SoloWorld()
MAKER = StepMaker(None, Matching().observation_space, Matching().action_space)


class NextObservation:
    chunk_size = 128

    def reward(self, steps):
        return 1000 * steps.next_observations[:, 1]


@pytest.fixture(scope="module")
def segment():
    return first_batch(small("PPO", Matching))[1].segment


def mixer(**settings):
    mixer = RewardMixer(
        {"bonus": NextObservation()}, {"task": 2.0, "bonus": 0.5}, RewardSettings(**settings), WORLD, MAKER
    )
    mixer.start_episodes(8)
    return mixer


def naive_sd(rewards, ended, discount):
    sums, running = [], np.zeros(rewards.shape[1])
    for reward, has_ended in zip(rewards, ended, strict=True):
        running = discount * running + reward
        sums.append(running)
        running = running * ~has_ended
    return np.std(sums)


@pytest.mark.parametrize("world", [WORLD, SoloWorld()], ids=["together", "asynchronous"])
@pytest.mark.parametrize("use_news", [True, False])
def test_each_reward_is_scaled_by_the_sd_of_its_own_discounted_sum_before_mixing(segment, use_news, world):
    mixing = mixer(gamma=0.9, use_news=use_news)
    mixing.mix(segment, world), mixing.report()
    (stream,), metrics = mixing.mix(segment, world), mixing.report()
    bonus = 1000 * segment.observations[segment.next_rows][..., 1]
    ended = np.tile(segment.ended & use_news, (2, 1))
    task_sd, bonus_sd = (naive_sd(np.tile(each, (2, 1)), ended, 0.9) for each in (segment.rewards, bonus))
    np.testing.assert_allclose(stream.rewards, 2 * segment.rewards / task_sd + 0.5 * bonus / bonus_sd, atol=1e-5)
    assert (stream.discount, stream.episodic) == (0.9, use_news)
    assert metrics["bonus/reward"] == pytest.approx(bonus.mean(), rel=1e-4)


def test_a_centred_bonus_loses_its_mean_before_it_is_scaled_and_is_logged_whole():
    model, batch = first_batch(small("PPO", Matching, curiosity="rnd", int_gamma=0.5, int_coeff=2, center_bonus=True))
    segment, mixing = batch.segment, model.mixer
    bonus = model.bonus.reward(model.maker.of_segment(segment, np.arange(segment.size))).reshape(segment.rewards.shape)
    centred = bonus - bonus.mean()
    task, stream = mixing.mix(segment, WORLD)
    np.testing.assert_array_equal(np.sign(task.rewards), np.sign(segment.rewards))
    np.testing.assert_allclose(stream.rewards / stream.rewards.std(), centred / centred.std(), atol=1e-3)
    assert mixing.report()["rnd/reward"] == pytest.approx(bonus.mean(), rel=1e-4)


def test_without_normalising_rewards_are_neither_scaled_nor_clipped(segment):
    mixing = mixer(norm_rew=False)
    (stream,), metrics = mixing.mix(dataclasses.replace(segment, rewards=50 * segment.rewards), WORLD), mixing.report()
    bonus = 1000 * segment.observations[segment.next_rows][..., 1]
    np.testing.assert_allclose(stream.rewards, 100 * segment.rewards + 0.5 * bonus, rtol=1e-5)
    assert metrics["bonus/episode_return"] == pytest.approx(bonus[:10].sum(0).mean(), rel=1e-4)


def test_gails_two_rewards_follow_their_formulas(tmp_path, segment):
    expert = write_expert(tmp_path / "expert.npz", Matching())
    steps = MAKER.of_segment(segment, np.arange(segment.size))
    positive, logit = (
        small("GAIL", Matching, expert_dataset=expert, gail_reward=form)._model.reward_models["gail"].reward(steps)
        for form in ("positive", "logit")
    )
    np.testing.assert_allclose(positive, -np.log(1 - 1 / (1 + np.exp(-logit))), rtol=1e-5)
