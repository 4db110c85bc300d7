"""What an asynchronous learner learns does not depend on which rank is the slow one."""

import pytest

from benchmarks.jobs import read_results
from tests import jobs

KINDS = ("ApeX", "R2D2", "A3C", "AsyncQ")
SCRIPT = f"""
import sys, time
from tests.parts import small
from tests.toys import Matching
from tfrl.job.progress import Stopwatch
from tfrl.world import connect

switch = Stopwatch.switch  # which every rank calls at each step, whether it acts or learns

def slowly(self, name):
    time.sleep(0.005 * (connect().rank == slow_rank))
    switch(self, name)

Stopwatch.switch = slowly
for kind in {KINDS}:
    lengths = {{"nsegs_per_env": 8}} if kind == "A3C" else {{"steps_per_iteration": 256}}
    for slow_rank in (0, 1):
        logdir = f"{{sys.argv[1]}}/{{kind}}-{{slow_rank}}"
        small(kind, Matching, logdir=logdir, threads=1, nsteps_per_seg=4, **lengths).learn(768)
"""


@pytest.mark.full
def test_a_slow_learner_and_a_slow_actor_give_the_same_run(tmp_path):
    result = jobs.python("-c", SCRIPT, tmp_path, ranks=2)
    assert result.returncode == 0, result.stderr
    for kind in KINDS:
        first, second = (read_results(tmp_path / f"{kind}-{rank}") for rank in (0, 1))
        assert len(first["rows"]) == 3
        assert first == second, kind
