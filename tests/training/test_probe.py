"""The probe must give the right answers for bonuses whose answers are known."""

import collections
import json
import math
from unittest import mock

import numpy as np
import pytest

from benchmarks.jobs import read_table
from tests.parts import small
from tests.toys import Matching
from tfrl import cli
from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.core.randomness import Key
from tfrl.envs.dmc.batch import DmcBatch
from tfrl.inference.probe import Subject, make_stage, measure_bonus, measure_coverage
from tfrl.model.coverage import Visits
from tfrl.world import SoloWorld

TASK = {"env": "dmc/cartpole-swingup", "frame_skip": 8}
PIXELS = EnvSettings(**TASK, obs="pixels", image_size=32, frame_stack=3, total_frames=200, color_video=False)


def random_rollout(policy, iterations=10, **settings):
    """Visits, and the true number of steps in each cell."""
    envs, random = DmcBatch(EnvSettings(**TASK | settings), range(8), seed=7), np.random.default_rng(7)
    envs.reset()
    visits, counts = Visits(), collections.Counter()
    for iteration in range(iterations):
        trail = [envs.step(policy(random, (8, *envs.action_space.shape))).physics_state for _ in range(125)]
        visits = visits.extended(trail, Key(0, iteration, range(8), 8), SoloWorld())
        counts.update(cell for each in trail for cell in each.cells.tolist())
    return visits, counts


def uniform(random, shape):
    return random.uniform(-1, 1, shape)


@pytest.fixture(scope="module")
def walk():
    return random_rollout(uniform)


def measured(visits, bonus, features, settings=PIXELS, samples=4096, history=2):
    return measure_bonus(Subject(bonus, features), make_stage(settings, 0), settings, visits, 0, samples, history)


def sky(transitions):
    """The top rows, which the pole never reaches."""
    return transitions.observations[:, :2, :, -1].reshape(len(transitions), -1).astype(float)


@pytest.mark.slow
def test_a_constant_bonus(walk):
    found = measured(walk[0], lambda each: np.ones(len(each)), lambda each: np.ones((len(each), 3)))
    assert math.isnan(found.background_correlation)
    assert found.novelty_auc == 0.5
    assert abs(found.state_r2) < 0.05


@pytest.mark.slow
def test_a_bonus_of_the_background_alone(walk):
    found = measured(walk[0], lambda each: sky(each).mean(1), sky, samples=8192)
    assert abs(found.background_correlation) < 0.12
    assert abs(found.novelty_auc - 0.5) < 0.06
    assert abs(found.state_r2) < 0.05


@pytest.mark.slow
def test_the_actions_share_is_taken_out(walk):
    def effort(each):
        return np.square(each.actions[:, 0])

    found = measured(walk[0], effort, sky)
    assert found.background_correlation == pytest.approx(1)
    assert math.isnan(found.correlation_beyond_action)
    found = measured(walk[0], lambda each: 1000 * effort(each) + sky(each).mean(1), sky)
    assert found.background_correlation > 0.9
    assert abs(found.correlation_beyond_action) < 0.12


def test_a_bonus_of_true_counts(walk):
    visits, counts = walk
    found = measured(
        visits,
        lambda each: np.array([(1 + counts[cell]) ** -0.5 for cell in each.cells[:, 1]]),
        lambda each: each.states,
    )
    assert (found.background_correlation, found.novelty_auc, found.state_r2) == pytest.approx((1, 1, 1), abs=1e-4)
    assert min(found.visited_transitions, found.unvisited_transitions) > 500


def test_speed_alone_is_no_novelty(walk):
    found = measured(walk[0], lambda each: each.speeds, lambda each: each.states, EnvSettings(**TASK))
    assert found.novelty_auc == pytest.approx(0.5)


def test_a_bonus_is_measured_after_twenty_steps_have_filled_its_memory(walk):
    def count_steps(each):
        for memory in each.memories:
            memory["steps"] = memory.get("steps", 0) + 1
        return np.array([memory["steps"] for memory in each.memories])

    def spy(first, second):
        measured_bonuses.update(first.tolist())
        return 0.0

    measured_bonuses = set()
    with mock.patch("tfrl.inference.probe.correlation", spy):
        measure_bonus(Subject(count_steps, sky), make_stage(PIXELS, 0), PIXELS, walk[0], 0, 256)
    assert measured_bonuses >= {21, 22, 23, 24}
    assert not measured_bonuses & set(range(5, 21))


@pytest.mark.slow
def test_staged_pictures_show_the_staged_state(walk):
    def cart_columns(transitions):
        pixels = transitions.observations[:, 14:18, :, -3:].astype(float)
        return (pixels[..., 0] - pixels[..., 2]).sum(1)

    assert measured(walk[0], lambda each: each.actions[:, 0], cart_columns).state_r2_by_dimension[0] > 0.7


def test_with_one_background_there_is_no_correlation_to_report(walk):
    found = measured(walk[0], lambda each: each.states[:, 0], lambda each: each.states, EnvSettings(**TASK), 128)
    assert math.isnan(found.background_correlation)
    assert found.state_r2 > 0.99


@pytest.mark.slow
def test_coverage_of_known_policies(walk):
    visits, counts = walk
    settings = EnvSettings(**TASK)
    assert visits.cells.tolist() == sorted(counts)
    assert measure_coverage(visits, settings, 0, 10**6)["coverage_vs_random"] == pytest.approx(1, abs=0.15)
    idle, _ = random_rollout(lambda _, shape: np.zeros(shape), iterations=2)
    assert measure_coverage(idle, settings, 0, 10**6)["coverage_vs_random"] < 0.02
    early = measure_coverage(visits, settings, 0, 2000)
    assert (early["coverage_steps"], early["cells"]) == (2000, len(random_rollout(uniform, iterations=2)[1]))


def test_the_grid_wraps_hinges_and_holds_slides_at_their_limits():
    cells = DmcBatch(EnvSettings(**TASK), [0], seed=0).grid.cells
    pose = np.array([0.1, 0.1, 0, 0])
    same = [[0.1, 0.3, 0.5, -1], [0, 4 * np.pi, 0, 0]]
    others = [[0.3, 0, 0, 0], [0, 0.53, 0, 0], [0, 0, 1.2, 0], [0, 0, -1.2, 0], [0, 0, 0, 2.1], [1.6, 0, 0, 0]]
    assert set(cells(pose + np.array([[0, 0, 0, 0], *same]))) == {cells(pose[None])[0]}
    assert len(set(cells(pose + np.array([[0, 0, 0, 0], *others, [1.75, 0, 0, 0]])))) == 7


@pytest.mark.slow
@pytest.mark.parametrize("task", ["walker-walk", "reacher-easy", "ball_in_cup-catch", "lqr-lqr_6_2"])
def test_other_tasks_can_be_probed(task):
    settings = {"env": f"dmc/{task}", "frame_skip": 1}
    visits, _ = random_rollout(uniform, iterations=3, **settings)
    found = measured(visits, lambda each: each.actions[:, 0], lambda each: each.states, EnvSettings(**settings), 512)
    assert found.state_r2 > 0.95


@pytest.mark.slow
def test_a_run_too_short_to_revisit_its_cells_gives_no_figures():
    settings = {"env": "dmc/humanoid-stand", "frame_skip": 1}
    visits, _ = random_rollout(uniform, iterations=3, **settings)
    found = measured(visits, lambda each: each.actions[:, 0], lambda each: each.states, EnvSettings(**settings), 512)
    assert len(visits.cells) > 0.9 * visits.steps
    assert np.isnan([found.novelty_auc, found.state_r2]).all()


@pytest.mark.parametrize("curiosity", ["icm", "none"])
@pytest.mark.slow
def test_the_command(tmp_path, capsys, monkeypatch, curiosity):
    monkeypatch.setattr(cli, "_show_warnings", lambda: None)
    small("PPO", "dmc/cartpole-swingup", curiosity=curiosity, image_size=36, logdir=tmp_path).learn(1024)
    capsys.readouterr()
    assert cli.main(["probe", str(tmp_path), "--json", "--samples", "256"]) == 0
    found = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert found["cells"] == int(read_table(tmp_path / "progress.csv")[-1]["coverage/cells"])
    assert (found["novelty_auc"] is None) == (curiosity == "none")

    assert cli.main(["probe", str(tmp_path), "--samples", "256"]) == 0
    assert f"coverage_vs_random        {found['coverage_vs_random']:6.2f}" in capsys.readouterr().out
    for flags, cause in [(["--env", "dmc/pendulum-swingup"], "env must stay"), (["--frame_skip", "2"], "frame_skip")]:
        assert cli.main(["probe", str(tmp_path), *flags]) == 2
        assert cause in capsys.readouterr().err


def test_an_agent_without_a_simulator_is_refused():
    with pytest.raises(InputError, match="has trained on a dmc/ task"):
        small("PPO", Matching, curiosity="rnd").learn(1).probe()
