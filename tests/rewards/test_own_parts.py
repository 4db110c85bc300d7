"""What the base classes of bonuses and auxiliary losses do for their subclasses."""

import numpy as np
import pytest

import tfrl
from benchmarks.jobs import read_results
from tests.parts import first_batch, small
from tests.toys import Matching
from tfrl.backend import keras, tf
from tfrl.core.data import flat
from tfrl.learners.auxiliary_losses import AUXILIARY_LOSSES
from tfrl.model import model as assembly
from tfrl.optim.adam import Adam
from tfrl.optim.flat import FlatVariables
from tfrl.optim.objective import Objective
from tfrl.runtime.graphs import Compiled, Unbatched, microbatches
from tfrl.world import SoloWorld


class Age(tfrl.Bonus):
    """Pays the step's number within its episode."""

    def reward(self, steps):
        for memory, env in zip(steps.memories, steps.envs, strict=True):
            assert memory.setdefault((0, b"env"), {int(env)}) == {env}
        ages = []
        for memory in steps.memories:
            memory[7] = memory.get(7, 0) + 1
            ages.append(memory[7])
        return np.array(ages)


class Paid(tfrl.AuxiliaryLoss):
    def build(self, feature_size):
        self.head = keras.layers.Dense(1)

    def loss(self, steps, encode):
        both = tf.concat([encode(steps.observations), encode(steps.next_observations), steps.action_vectors], axis=-1)
        return {"loss": tf.square(self.head(both)[:, 0] - steps.rewards), "paid": steps.rewards}


class Peeking(tfrl.AuxiliaryLoss):
    def loss(self, steps, encode):
        area = tf.reduce_mean(tf.cast(steps.masks, tf.float32), axis=[1, 2])
        return {"loss": tf.square(encode(steps.inputs)[:, 0] - steps.states[:, 0]), "area": area}


class Scalar(tfrl.AuxiliaryLoss):
    def loss(self, steps, encode):
        return {"loss": tf.reduce_mean(encode(steps.inputs))}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(assembly.BONUSES, "icm", Age)
    for kind in (Paid, Peeking, Scalar):
        monkeypatch.setitem(AUXILIARY_LOSSES, kind.name, kind)


def test_memories_last_for_one_episode_across_segments_and_a_resume(tmp_path):
    def agent(name):
        return small("PPO", Matching, curiosity="icm", logdir=tmp_path / name)

    rows = []
    agent("straight").learn(384, callback=rows.append)
    ages = np.arange(48).reshape(3, 16) % 10 + 1
    assert [row["age/reward"] for row in rows] == ages.mean(axis=1).tolist()
    agent("broken").learn(128), agent("broken").learn(384)
    assert read_results(tmp_path / "broken") == read_results(tmp_path / "straight")
    assert agent("other").bonus(np.zeros((3, 2)), [2, 2, 2], np.zeros((3, 2))).tolist() == [1, 1, 1]


def test_windows_stop_at_the_end_of_an_episode_or_a_segment():
    model, batch = first_batch(small("PPO", lambda: Matching(actions="box")))
    segment = batch.segment
    steps = model.maker.of_segment(segment, np.arange(segment.size), horizon=3)
    for row in range(segment.size):
        time, env = divmod(row, 8)
        reach = min(3, 10 - time % 10, 16 - time)
        assert steps.reach[row] == reach
        np.testing.assert_array_equal(
            steps.later_inputs[0][row], segment.observations[segment.next_rows[time + reach - 1, env]]
        )
        np.testing.assert_array_equal(steps.later_actions[row, :reach], segment.executed[time : time + reach, env])
        np.testing.assert_allclose(
            steps.later_rewards[row, :reach], segment.rewards[time : time + reach, env], rtol=1e-6
        )
        assert not steps.later_actions[row, reach:].any() and not steps.later_rewards[row, reach:].any()


def test_ppos_gradient_gains_the_weighted_gradient_of_the_loss():
    def gradient(**settings):
        model, batch = first_batch(small("PPO", Matching, **settings))
        segment, policy = batch.segment, model.policy
        columns = {"actions": flat(segment.actions), "old_log_probs": flat(segment.log_probs)}
        samples = policy.samples(segment, **columns, advantages=batch.advantages, returns=batch.returns)
        minibatch = samples.minibatch(np.arange(segment.size))
        return policy, segment, model.learner._adam.objective.gradient(minibatch, np.float32(0.2))[0]

    plain, (policy, segment, joined) = gradient()[2], gradient(aux_losses=["paid"], aux_coeff=0.3)
    weights, (head,) = FlatVariables(policy.variables), policy.auxiliary.networks.layers.values()
    with tf.GradientTape() as tape:
        seen = [segment.observations[rows] for rows in (slice(segment.size), flat(segment.next_rows))]
        features = [policy.encoder(policy.reader([each])) for each in seen]
        guesses = head(tf.concat([*features, tf.one_hot(flat(segment.executed) - 2, 3)], axis=-1))[:, 0]
        loss = 0.3 * tf.reduce_mean(tf.square(guesses - flat(segment.rewards).astype(np.float32)))
    expected = weights.gradient(tape, loss).numpy()
    expected[: len(plain)] += plain
    np.testing.assert_allclose(joined, expected, atol=1e-5)
    assert policy.auxiliary.read("next_inputs") and not policy.auxiliary.read("later_inputs")


LEARNERS = [
    "TRPO",
    "SAC",
    *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("PPO", "A2C", "A3C", "DQN", "DDPG")),
]


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.slow
def test_a_loss_is_trained_logged_and_resumed(kind, tmp_path):
    step_size = {"vf_stepsize": 0.02, "vf_batch_size": 16} if kind == "TRPO" else {"lr": 0.01}
    more = {"PPO": {"nepochs": 4}, "DQN": {"n_step": 1}, "A2C": {"nsegs_per_env": 8, "nsteps_per_seg": 2}}.get(
        "A2C" if kind == "A3C" else kind, {}
    )

    def agent(name):
        return small(
            kind, lambda: Matching(actions="box"), aux_losses=["paid"], logdir=tmp_path / name, **step_size | more
        )

    rows = []
    agent("straight").learn(768, callback=rows.append)
    losses = [row["paid/loss"] for row in rows if "paid/loss" in row]
    assert losses[-1] < 0.8 * losses[0]
    assert all(row.get("trpo/kl", 0) <= 0.015 for row in rows)
    agent("broken").learn(768, callback=lambda row: row["timesteps"] < 256), agent("broken").learn(768)
    assert read_results(tmp_path / "broken") == read_results(tmp_path / "straight")


def test_states_and_masks_come_only_with_the_privileged_setting():
    settings = {"image_size": 48, "curiosity": "none", "img_source": "color"}
    with pytest.raises(tfrl.InputError, match="no masks; give privileged masks"):
        small("PPO", "dmc/cartpole-swingup", aux_losses=["peeking"], **settings)
    assert (
        first_batch(small("PPO", "dmc/cartpole-swingup", aux_losses=["paid"], **settings))[1].segment.privileged == {}
    )

    agent = small("PPO", "dmc/cartpole-swingup", aux_losses=["peeking"], privileged=["states", "masks"], **settings)
    segment = first_batch(agent)[1].segment
    states, masks = segment.privileged["states"], segment.privileged["masks"]
    assert np.abs(states[0, :, 3]).max() < 0.1 < np.abs(states[1, :, 3]).max()  # at rest before the first action
    frames = segment.observations[: segment.size][..., -3:].astype(int)
    unlike_corner = np.abs(frames - frames[:, :1, :1]).max(axis=-1) > 0
    assert unlike_corner[flat(masks)].mean() > 0.99 and unlike_corner[~flat(masks)].mean() < 0.1
    (episode,) = agent.evaluate(1)
    assert episode.length == 1000 // agent.settings["frame_skip"]


@pytest.mark.parametrize(
    ("kind", "settings", "complaint"),
    [
        ("PPO", {"aux_losses": ["scalar"]}, "scalar: loss must have one number for each step"),
        ("PPO", {"aux_losses": ["paid"], "lstm_size": 4}, "without an LSTM"),
        ("PPO", {"aux_losses": ["inverze"]}, "inverse"),
        ("ACKTR", {"aux_losses": ["paid"]}, "aux_losses would be ignored"),
        ("DQN", {"aux_losses": ["inverse"]}, "no later_actions"),
    ],
)
def test_what_cannot_work_is_refused(kind, settings, complaint):
    with pytest.raises(tfrl.InputError, match=complaint):
        small(kind, Matching, **settings)


def testmicrobatches_count_every_array_and_check_their_rows():
    small_first = np.zeros((64, 2), np.float32), np.zeros((64, 200_000), np.uint8)
    assert len(list(microbatches((small_first,)))) == 3
    with pytest.raises(ValueError, match="4 and 3 rows; mark"):
        Compiled(lambda rows, table: tf.reduce_sum(rows)).summed(np.zeros(4), np.zeros(3))


@pytest.mark.xla
def test_the_fused_loop_leaves_an_unbatched_argument_whole():
    def weight_after(xla):
        weight = keras.Variable([0.0])

        def terms(rows, table):
            return {"loss": tf.square(weight[0] * rows - tf.reduce_sum(table * np.float32([1, 2, 3, 4])))}

        adam, rows = Adam(Objective("test", terms, [weight], SoloWorld(), xla=xla)), np.float32([1, 2, 3, 4])
        return adam.descend(lambda chosen: (rows[chosen], Unbatched(rows)), [np.array([3, 0]), np.array([1, 2])], 0.1)

    assert weight_after(xla=True) == pytest.approx(weight_after(xla=False), rel=1e-4)
