"""Two ranks must compute what one process computes on their joined batch."""

import numpy as np
import pytest

from tests import jobs
from tests.toys import Matching, write_expert
from tests.world import one_update

QUICK = ("ppo_db", "trpo_gail")
SLOW = tuple(name for name in one_update.agents(None, 1) if name not in QUICK)


def compared(names, folder):
    write_expert(folder / "expert.npz", Matching())
    with jobs.started(jobs.command("-m", "tests.world.one_update", folder, *names, ranks=2)) as process:
        one_update.main(folder, names)
        result = jobs.finish(process)
    assert result.returncode == 0, result.stderr
    return [dict(np.load(folder / f"ranks{count}.npz")) for count in (1, 2)]


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return compared(QUICK, tmp_path_factory.mktemp("ranks"))


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    return compared(SLOW, tmp_path_factory.mktemp("ranks"))


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_an_update_on_two_ranks_equals_one_on_the_joined_batch(request, name):
    alone, shared = results = request.getfixturevalue("quick" if name in QUICK else "slow")
    moves = [each[f"{name}/after"] - each[f"{name}/before"] for each in results]
    assert np.linalg.norm(moves[0]) > 1e-3
    assert np.linalg.norm(moves[0] - moves[1]) < 0.01 * np.linalg.norm(moves[0])
    np.testing.assert_allclose(shared[f"{name}/before"], alone[f"{name}/before"], atol=1e-5)
    np.testing.assert_allclose(shared[f"{name}/kept"], alone[f"{name}/kept"], atol=1e-3)
    for key in alone:
        if key.startswith(f"{name}/") and alone[key].ndim == 0:
            np.testing.assert_allclose(shared[key], alone[key], rtol=2e-3, atol=1e-5, err_msg=key)


def test_a_callback_on_one_rank_stops_them_all(quick):
    assert [each["stopped_at"] for each in quick] == [128, 128]


def test_learning_again_in_a_directory_adds_to_the_steps_really_taken(quick):
    assert [each["staged_to"] for each in quick] == [256, 256]
