"""The replay against plain lists of whole episodes. Every observation is a number that names it."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfrl.config.catalog import SettingsSource
from tfrl.replay.sampling import Priorities, Replay
from tfrl.replay.store import Slots, Store
from tfrl.replay.transforms import HindsightTransform, NStepTransform, SequenceTransform
from tfrl.studies.memory import planned_job
from tfrl.training.rounds.replays import make_replay

GAMMA, ENVS = 0.9, range(3, 5)
seeds = st.integers(0, 2**32)


@dataclass
class Episode:
    slots: list = field(default_factory=list)
    is_closed: bool = False

    def column(self, name):
        return [slot[name] for slot in self.slots]


def fill(replay, seed, steps, observe=np.float32):
    """Episodes of 1 to 12 steps, with lost lives. Returns them, and the numbers of the slots that are still kept."""
    random, numbers = np.random.default_rng(seed), itertools.count(1)
    episodes, lengths, written = {env: [Episode()] for env in ENVS}, dict.fromkeys(ENVS, 0), {env: [] for env in ENVS}
    for _ in range(steps):
        rows, envs = [], random.permutation(ENVS)[: random.integers(1, 3)]
        for env in envs:
            if len(episodes[env][-1].slots) > lengths[env] > 0:
                episodes[env][-1].is_closed = True
                episodes[env].append(Episode())
            episode, number = episodes[env][-1], next(numbers)
            lengths[env] = lengths[env] if episode.slots else random.integers(1, 13)
            slot = {"number": number, "observation": observe(number), "action": number, "carry": [-number]}
            slot |= {"terminal": random.random() < 0.15}
            slot |= dict(zip(("reward", "value", "best_value"), random.normal(size=3), strict=True))
            episode.slots.append(slot)
            written[env].append(number)
            rows.append(slot | {"begins": len(episode.slots) == 1})
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        replay.add(Slots(envs, columns.pop("begins"), columns))
    kept = {number for each in written.values() for number in each[-replay.store.size :]}
    return [episode for each in episodes.values() for episode in each], kept


def naive_target(episode, t, n):
    """The return, the discount and the index of the next observation."""
    total, discount, end = 0.0, 1.0, min(t + n, len(episode.slots) - 1)
    for slot in episode.slots[t:end]:
        total += discount * slot["reward"]
        discount *= 0 if slot["terminal"] else GAMMA
    return total, discount, end


def naive_error(episode, t, n):
    total, discount, end = naive_target(episode, t, n)
    return abs(total + discount * episode.slots[end]["best_value"] - episode.slots[t]["value"])


def usable(episodes, kept, before, after, stride=1):
    """By number, the steps whose every slot is known and still kept."""
    found = {}
    for episode in episodes:
        numbers = episode.column("number")
        for t in range(0, len(numbers) - 1, stride):
            if episode.is_closed or t + after < len(numbers):
                # A slot is given up `before` slots early, even if its episode does not reach back so far.
                found[numbers[t]] = episode, t, numbers[max(0, t - before)] in kept
    return found


def drain_and_compare(replay, episodes, kept, before, after, stride=1):
    expected, sample = usable(episodes, kept, before, after, stride), replay.drain(np.random.default_rng(0))
    numbers = replay.store["number"][sample.places].tolist()
    allowed = {number for number, (*_, is_kept) in expected.items() if is_kept}
    assert set(numbers) <= allowed
    assert len(allowed) - len(numbers) <= before * len(ENVS)
    return sample.steps, [expected[number][:2] for number in numbers]


@given(seeds, st.integers(1, 5), st.integers(8, 40), st.integers(1, 150))
def test_n_step_transitions_equal_naive_ones(seed, n, size, steps):
    replay = Replay(Store(ENVS, size, 1), NStepTransform(n, GAMMA))
    batch, sources = drain_and_compare(replay, *fill(replay, seed, steps), 0, n)
    for row, (episode, t) in enumerate(sources):
        total, discount, end = naive_target(episode, t, n)
        numbers = episode.column("number")
        found = [getattr(batch, name)[row] for name in vars(batch) if name != "window"]
        assert found == pytest.approx([numbers[t], numbers[t], total, discount, numbers[end]], abs=1e-5)


@given(seeds, st.integers(2, 4), st.integers(8, 30))
def test_stacks_are_rebuilt_from_single_frames(seed, depth, size):
    replay = Replay(Store(ENVS, size, depth), NStepTransform(2, GAMMA))
    filled = fill(replay, seed, 100, lambda number: np.full((2, 3, 1), number, np.uint8))
    batch, sources = drain_and_compare(replay, *filled, depth - 1, 2)
    assert replay.store["observation"].nbytes == len(ENVS) * size * 6
    for row, (episode, t) in enumerate(sources):
        padded = [episode.slots[0]["number"]] * (depth - 1) + episode.column("number")
        for stack, last in [(batch.observations, t), (batch.next_observations, naive_target(episode, t, 2)[2])]:
            np.testing.assert_array_equal(stack[row], np.broadcast_to(padded[last : last + depth], (2, 3, depth)))


@given(seeds, st.integers(0, 4), st.integers(1, 5), st.integers(1, 3), st.integers(14, 40), st.data())
def test_sequences_and_their_first_priorities_equal_naive_ones(seed, burn_in, length, n, size, data):
    stride = data.draw(st.integers(1, length))
    replay = Replay(
        Store(ENVS, size, 1), SequenceTransform(n, GAMMA, burn_in, length, stride), Priorities(1.0, 1.0, 1e-9)
    )
    filled = fill(replay, seed, 120)
    priorities = replay._tree.leaves[replay._tree.leaves > 0]
    batch, sources = drain_and_compare(replay, *filled, burn_in, length + n - 1, stride)
    for row, (episode, t) in enumerate(sources):
        numbers, window = episode.column("number"), range(t - burn_in, t + length + n)
        assert batch.observations[row].tolist() == [numbers[min(max(k, 0), len(numbers) - 1)] for k in window]
        assert batch.actions[row].tolist() == batch.observations[row].tolist()
        assert batch.starts[row].tolist() == [k <= 0 for k in window]
        assert batch.first_carry[row] == -batch.observations[row, 0]
        real = range(t, min(t + length, len(numbers) - 1))
        assert not batch.reaches[row, len(real) :].any()
        for k, step in enumerate(real):
            found = batch.returns[row, k], batch.discounts[row, k], step + batch.reaches[row, k]
            assert found == pytest.approx(naive_target(episode, step, n), abs=1e-5)
        errors = [naive_error(episode, step, n) for step in real]
        assert priorities[row] == pytest.approx(0.9 * max(errors) + 0.1 * np.mean(errors), abs=1e-5)


def test_samples_follow_priorities_and_their_weights_undo_that():
    replay, random = (
        Replay(Store(ENVS, 10, 1), NStepTransform(1, GAMMA), Priorities(0.5, 0.4, 1e-9)),
        np.random.default_rng(0),
    )
    fill(replay, 0, 50)
    places = np.flatnonzero(replay._tree.leaves)
    roots = 1.0 + np.arange(len(places))
    replay.update_priorities(places, -(roots**2))
    sample = replay.sample(100_000, random, fraction_done=0.5)
    np.testing.assert_allclose(np.bincount(sample.places)[places] / 100_000, roots / roots.sum(), atol=1e-4)
    np.testing.assert_allclose(sample.weights, roots[np.searchsorted(places, sample.places)] ** -0.7, rtol=1e-5)


def test_an_empty_replay_gives_an_empty_sample():
    replay = Replay(Store(ENVS, 10, 1), NStepTransform(3, GAMMA), Priorities(0.5, 0.4, 1e-9))
    fill(replay, 0, 1)
    assert replay.sample(8, np.random.default_rng(0)).steps.observations.shape == (0,)


def test_hindsight_takes_goals_from_every_later_state_of_the_same_episode():
    def observe(number):
        return np.array((number, -1), [("achieved_goal", "f4"), ("desired_goal", "f4")])

    replay = Replay(
        Store(ENVS, 25, 1), HindsightTransform(1, GAMMA, 4, lambda achieved, desired: 1000 * achieved + desired)
    )
    episodes, kept = fill(replay, 0, 100, observe)
    batch = replay.sample(50_000, np.random.default_rng(0)).steps
    goals, reached = batch.observations["desired_goal"], batch.next_observations["achieved_goal"]
    is_relabelled = goals > 0
    assert is_relabelled.mean() == pytest.approx(0.8, abs=0.01)
    assert (replay.store["observation"]["desired_goal"] == -1).all()
    np.testing.assert_array_equal(batch.next_observations["desired_goal"], goals)
    np.testing.assert_array_equal(batch.returns[is_relabelled], (1000 * reached + goals)[is_relabelled])
    pairs = {pair for each in episodes for pair in itertools.combinations(each.column("number"), 2) if pair[0] in kept}
    assert set(zip(batch.actions[is_relabelled], goals[is_relabelled], strict=True)) == pairs


@given(seeds, st.integers(1, 120), st.sampled_from([12, 20, 50]))
def test_a_saved_replay_loads_into_rings_of_any_size(seed, steps, size):
    def make(size):
        return Replay(Store(ENVS, size, 1), SequenceTransform(2, GAMMA, 3, 2, 1), Priorities(0.6, 0.4, 1e-6))

    original, loaded, natural = make(20), make(size), make(min(size, 20))
    for replay in (original, natural):
        fill(replay, seed, steps)
    loaded.load_state(original.state())
    assert loaded.steps.tolist() == natural.steps.tolist()
    batches = [each.drain(np.random.default_rng(0)).steps for each in (loaded, natural)]
    for name in vars(batches[0]):
        found, expected = (getattr(each, name)[np.argsort(each.actions[:, 3])] for each in batches)
        np.testing.assert_array_equal(found, expected)


@given(seeds, st.integers(1, 60), st.integers(8, 40), st.integers(8, 40))
def test_a_replay_that_grows_equals_one_that_had_its_full_size(seed, steps, first_size, size):
    reading, first_size = NStepTransform(3, GAMMA), min(first_size, size)
    whole = Replay(Store(ENVS, size, 1), reading)
    grown, loaded = (Replay(Store(ENVS, first_size, 1), reading, largest_size=size) for _ in range(2))
    for replay in (whole, grown):
        fill(replay, seed, steps)
    loaded.load_state(whole.state())
    expected = vars(whole.sample(64, np.random.default_rng(seed)).steps)
    for replay in (grown, loaded):
        np.testing.assert_equal(vars(replay.sample(64, np.random.default_rng(seed)).steps), expected)
        np.testing.assert_equal(replay.state(), whole.state())


def test_a_short_run_reserves_only_what_it_can_fill():
    settings = {"env": "CartPole-v1", "algo": "dqn", "buffer_size": "1e9", "num_timesteps": 5000}
    assert 5000 < make_replay(planned_job([SettingsSource.parse(settings)], ranks=1)).store.size < 15_000
