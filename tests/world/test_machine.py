import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import jobs
from tfrl.world import machine, share
from tfrl.world.launchers import detect_launcher
from tfrl.world.machine import Place, local_rank, thread_share


@given(st.integers(0, 200), st.integers(1, 20))
def test_shares_are_even_and_cover_everything_in_order(total, parts):
    shares = [share(total, part, parts) for part in range(parts)]
    assert [index for each in shares for index in each] == list(range(total))
    assert len(shares[0]) == max(map(len, shares)) <= min(map(len, shares)) + 1


@pytest.mark.parametrize(
    ("cores", "quota", "expected"),
    [
        ([range(8)] * 2, float("inf"), 4),
        ([range(2)] * 8, float("inf"), 1),
        ([range(4), range(4, 8)], float("inf"), 4),  # pinned by the launcher
        ([range(64)] * 2, 6.0, 3),  # in a container
    ],
)
def test_threads_are_shared_among_the_ranks_of_a_host(monkeypatch, cores, quota, expected):
    monkeypatch.setattr(machine, "core_quota", lambda: quota)
    places = [Place(host, frozenset(each)) for each in cores for host in ("a", "b")]
    assert {thread_share(places, rank) for rank in range(len(places))} == {expected}
    assert [local_rank(places, rank) for rank in range(4)] == [0, 0, 1, 1]


def test_a_batch_script_is_one_process_but_its_step_is_not():
    script = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8", "SLURM_PROCID": "0"}
    assert detect_launcher(script) is None
    step = detect_launcher(script | {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "3"})
    assert (step.rank, step.size) == (3, 8)
    inside = detect_launcher(
        script | {"SLURM_STEP_NUM_TASKS": "2", "PMI_SIZE": "8", "PMI_RANK": "5", "MPI_LOCALNRANKS": "4"}
    )
    assert (inside.rank, inside.size, inside.abi) == (5, 8, "mpich")


@pytest.mark.slow
def test_a_script_on_several_ranks_gets_one_blas_thread_on_each():
    script = """
import numpy, threadpoolctl, tfrl
tfrl.PPO(env="CartPole-v1", config="debug")
assert {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"} == {1}
"""
    result = jobs.python("-c", script, ranks=2, env={"OPENBLAS_NUM_THREADS": "2"})
    assert result.returncode == 0, result.stderr
