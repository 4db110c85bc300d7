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


def check_update(name, alone, shared):
    moves = [each[f"{name}/after"] - each[f"{name}/before"] for each in (alone, shared)]
    assert np.linalg.norm(moves[0]) > 1e-3
    assert np.linalg.norm(moves[0] - moves[1]) < 0.01 * np.linalg.norm(moves[0])
    np.testing.assert_allclose(shared[f"{name}/before"], alone[f"{name}/before"], atol=1e-5)
    np.testing.assert_allclose(shared[f"{name}/kept"], alone[f"{name}/kept"], atol=1e-3)
    for key in alone:
        if key.startswith(f"{name}/") and alone[key].ndim == 0:
            np.testing.assert_allclose(shared[key], alone[key], rtol=2e-3, atol=1e-5, err_msg=key)


@pytest.mark.parametrize("names", [QUICK, pytest.param(SLOW, marks=pytest.mark.slow)], ids=["quick", "slow"])
def test_two_ranks_do_what_one_process_does(tmp_path, subtests, names):
    """Subtests share one job. As a fixture, it would run again on each parallel worker that got one of its tests."""
    results = compared(names, tmp_path)
    for name in names:
        with subtests.test(f"an update of {name}"):
            check_update(name, *results)
    with subtests.test("a callback on one rank stops them all"):
        assert [each["stopped_at"] for each in results] == [128, 128]
    with subtests.test("learning again in a directory adds to the steps really taken"):
        assert [each["staged_to"] for each in results] == [256, 256]
