"""However one rank goes wrong, the job ends promptly and says which."""

import os
import signal
import textwrap
import time
from pathlib import Path

import pytest

from tests import jobs
from tfrl.core.endings import WHERE_ARE_YOU
from tfrl.core.errors import RunError
from tfrl.job.progress import Stopwatch
from tfrl.world import SoloWorld

PROLOGUE = """
import os, signal, sys, time
from tfrl.core.errors import InputError, RunError
from tfrl.world import connect
world = connect()
def work(fault):
    for step in range(1000):
        if step == 5 and world.rank == 1:
            exec(fault)
        world.sum([1.0])
"""
DEADLOCK = """import ctypes; lock, take = ctypes.create_string_buffer(64), ctypes.PyDLL(None).pthread_mutex_lock
take(lock), take(lock)"""


def run(body, ranks=3):
    start = time.monotonic()
    result = jobs.python("-c", PROLOGUE + textwrap.dedent(body), ranks=ranks)
    assert time.monotonic() - start < 30
    return result


@pytest.mark.parametrize("fault", ["1 / 0", "sys.exit(2)", "sys.exit(0)"])
def test_a_guarded_rank_that_raises_or_exits_ends_the_job(fault):
    before = set(Path("/dev/shm").glob("mpich*"))
    result = run(f"with world.guard(): work({fault!r})")
    assert result.returncode == 1
    assert "rank 1 of 3 failed" in result.stderr
    left = set(Path("/dev/shm").glob("mpich*")) - before
    time.sleep(5 if left else 0)  # they may belong to another test's job that is just starting
    assert not [path for path in left if path.exists()]


@pytest.mark.parametrize("fault", ["1 / 0", "sys.exit(2)", "sys.exit(0)"])
def test_so_does_one_in_a_users_own_code(fault):
    result = run(f"work({fault!r})")
    assert result.returncode != 0
    assert "rank 1 exited while the others still needed it" in result.stderr


@pytest.mark.parametrize("fault", ["os._exit(3)", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_a_rank_that_vanishes_ends_the_job(fault):
    assert run(f"with world.guard(): work({fault!r})").returncode != 0


def test_an_explained_error_on_one_rank_is_raised_on_all_and_the_world_still_works():
    result = run("""
        try:
            with world.guard(): work("raise InputError('no such clip')")
        except InputError as error:
            messages = world.gather(str(error))
        if world.rank == 0: print(messages)
    """)
    assert (result.returncode, result.stdout.strip()) == (0, str(["rank 1: no such clip"] * 3))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("time.sleep(100)", "rank 1 stalled for 1 s (stall_timeout) in <module> (<string>, line 1)"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", "got no answer from a stalled rank for 1 s"),
    ],
)
@pytest.mark.slow
def test_a_stalled_rank_ends_the_job_after_the_time_out(fault, message):
    result = run(f"with world.guard(), world.watch(1): work({fault!r})")
    assert result.returncode != 0
    assert message in result.stderr


def test_a_single_process_that_stalls_gets_an_error_that_says_where():
    def hang():
        time.sleep(100)

    world, handler = SoloWorld(), signal.getsignal(WHERE_ARE_YOU)
    message = r"the run stalled for 0.5 s \(stall_timeout\) in hang \(.*test_failures.py"
    with pytest.raises(RunError, match=message), world.watch(100), world.watch(0.5):
        hang()
    assert signal.getsignal(WHERE_ARE_YOU) == handler


def test_a_single_process_that_is_only_slow_has_not_stalled():
    stopwatch = Stopwatch()
    with SoloWorld().watch(1):
        while stopwatch.elapsed < 2:
            with stopwatch.part("env"):
                time.sleep(0.05)
    assert stopwatch.shares()["time/env"] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hang", "status"),
    [
        ("while True:\n try: time.sleep(100)\n except Exception: pass", 1),
        (DEADLOCK, -signal.SIGKILL),
    ],
    ids=["swallows errors", "holds the interpreter's lock"],
)
def test_a_single_process_that_cannot_be_interrupted_is_ended_by_force(hang, status):
    result = run(f"with world.watch(0.5): exec({hang!r})", ranks=1)
    assert result.returncode == status
    assert 'File "<string>", line 2 in <module>' in result.stderr
    assert "the run stalled at the line above for 0.5 s" in result.stderr


@pytest.mark.slow
def test_a_suspended_process_has_not_stalled():
    script = PROLOGUE + "with world.watch(1): os.kill(os.getpid(), signal.SIGSTOP); time.sleep(0.3)"
    with jobs.started(jobs.command("-c", script)) as process:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        time.sleep(8)
        process.send_signal(signal.SIGCONT)
        assert jobs.finish(process).returncode == 0


def test_ranks_may_finish_at_different_times():
    result = run("""
        with world.watch(1): work("pass")
        if world.rank == 2:
            time.sleep(2)
            print("done")
    """)
    assert (result.returncode, result.stdout, result.stderr) == (0, "done\n", "")


def test_collectives():
    result = run("""
        import numpy as np
        from tfrl.ops.moments import Moments
        mine = np.arange(world.rank * 2.0)  # rank 0 has no samples at all
        pooled = Moments.of(mine).pooled(world)
        everyone = np.array([0, 1, 0, 1, 2, 3])
        assert np.allclose([pooled.count, pooled.mean, pooled.variance], [6, everyone.mean(), everyone.var()])
        assert world.sum(world.rank) == 3 and world.mean([world.rank, 2]).tolist() == [1, 2]
        assert world.broadcast({"from": world.rank}) == {"from": 0} and world.gather(world.rank) == [0, 1, 2]
        assert world.collect(world.rank) == ([0, 1, 2] if world.rank == 0 else [])
        assert world.scatter("abc" if world.rank == 0 else "") == "abc"[world.rank]
    """)
    assert result.returncode == 0, result.stderr


EXCHANGE = """
    from tfrl.world import Roles
    consumed, answers, ahead = [], [], []
    def produce(number):
        ahead.append(number + 1 - len(answers))
        if (world.rank, number) == (failing_producer, 3): raise RunError("no more")
        return world.rank, number, bytes(100_000)  # too large for MPI to send before it is asked for
    def consume(message):
        time.sleep(0.002)
        consumed.append(message[:2])
        if len(consumed) == failing_message: raise RunError("no more")
    roles = Roles(produce, consume, lambda: len(consumed), answers.append)
"""


def test_an_exchange_delivers_everything_in_order_and_bounds_each_queue():
    checks = """
    failing_producer = failing_message = None
    world.exchange(roles, [5, 20, 30], 3)
    if world.rank == 0:
        for rank, count in enumerate([5, 20, 30]):
            assert [number for sender, number in consumed if sender == rank] == list(range(count))
    else:
        assert max(ahead) == 3 and len(answers) == len(ahead) and answers == sorted(set(answers))
    """
    result = run(EXCHANGE + checks)
    assert result.returncode == 0, result.stderr


def test_the_order_of_an_exchange_does_not_depend_on_who_is_slow():
    result = run("""
        from tfrl.world import Roles
        for slow in range(3):
            consumed, answers = [], [0]
            def produce(number):
                time.sleep(0.02 * (world.rank == slow))
                return world.rank, answers[-1]
            roles = Roles(produce, consumed.append, lambda: len(consumed), answers.append)
            world.exchange(roles, [2, 4, 4], 2)
            # Each rank's third message is the first to know an answer: how many had been consumed with its first.
            expected = [(0, 0), (1, 0), (2, 0)] * 2 + [(1, 2), (2, 3), (1, 5), (2, 6)]
            assert consumed == ([] if world.rank else expected), consumed
    """)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "fault", ["failing_producer, failing_message = 2, None", "failing_producer, failing_message = None, 4"]
)
def test_an_error_in_an_exchange_is_raised_on_all_and_leaves_no_message_behind(fault):
    checks = f"""
    {fault}
    try:
        with world.guard(): world.exchange(roles, [0, 20, 20], 3)
    except RunError as error:
        assert "no more" in str(error)
    else:
        raise AssertionError
    failing_producer = failing_message = None
    consumed.clear()
    world.exchange(roles, [0, 1, 1], 1)
    assert sorted(consumed) == ([] if world.rank else [(1, 0), (2, 0)])
    """
    result = run(EXCHANGE + checks)
    assert result.returncode == 0, result.stderr
