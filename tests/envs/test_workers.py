import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Text

from tests.envs.support import Counter, Sampler, batch_of, play, random_actions
from tfrl.core.errors import InputError, RunError


def observing(function):
    """A factory of environments that observe what `function` returns when they step."""

    class Probe(Counter):
        def step(self, action):
            return np.float32([function()]), 0.0, False, False, {}

    return Probe


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("values", [{"env": "CartPole-v1"}, {"obs": "state", "max_episode_steps": 7}], ids=str)
def test_workers_step_save_and_load_as_one_process_does(values):
    here, away = batch_of([3, 4, 5], **values), batch_of([3, 4, 5], env_workers=2, **values)
    actions = random_actions(here, 40)
    assert np.array_equal(here.reset(), away.reset())
    assert play(here, actions) == play(away, actions)
    saved = away.state()
    expected = play(here, actions)
    away.reset()
    away.load_state(saved)
    assert away.exact
    assert play(away, actions) == expected
    away.load_state([*saved[:2], None])
    assert not away.exact
    away.close()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: {}["fuel"], r"worker of env 0 failed: KeyError: 'fuel' \(.*, line \d+\)"),
        (lambda: os._exit(3), r"worker of env 0 died \(exit status 3\)"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), r"died \(signal 9, Killed\)"),
    ],
    ids=["raises", "exits", "is killed"],
)
def test_a_failing_worker_ends_the_run_with_its_message(fault, message):
    batch = batch_of(source=observing(fault), env_workers=1)
    batch.reset()
    with pytest.raises(RunError, match=message):
        batch.step(np.zeros(1))


def test_bad_input_in_a_worker_stays_bad_input():
    with pytest.raises(InputError, match=r"^observations of Text"):
        batch_of(source=Sampler(Text(4)), env_workers=1)
    env = Counter()
    env.lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent to workers"):
        batch_of(source=env, env_workers=1)


def test_workers_outlive_signals_pass_on_notices_and_end_when_closed(caplog):
    def report():
        import logging

        logging.getLogger("tfrl").warning("low on fuel")
        return os.getpid()

    batch = batch_of([0, 1], source=observing(report), env_workers=5)
    batch.reset()
    workers = batch.step(np.zeros(2)).observation[:, 0].astype(int).tolist()
    assert len({os.getpid(), *workers}) == 3
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR2):
        os.kill(workers[0], number)
    assert batch.step(np.zeros(2)).observation[:, 0].tolist() == workers
    assert caplog.messages == ["low on fuel"]
    batch.close()
    assert not any(map(is_running, workers))


SCRIPT = """
import ctypes, os, sys, gymnasium, numpy as np
from tfrl.config.settings.environment import EnvSettings
from tfrl.envs import make_batch

class Stuck(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        from mpi4py import MPI
        print(os.getpid(), MPI.Is_initialized(), "PMI_RANK" in os.environ, "tensorflow" in sys.modules, flush=True)
        ctypes.PyDLL(None).sleep(60)  # like a simulator that keeps the interpreter's lock

print("the script runs", flush=True)
gymnasium.register("Stuck-v0", "__main__:Stuck")
make_batch(EnvSettings(env="Stuck-v0", env_workers=1), [0], 0).reset()
"""


def test_a_worker_knows_the_scripts_envs_stays_out_of_mpi_and_dies_with_its_parent(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(SCRIPT)
    variables = os.environ | {"PMI_RANK": "0"}
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True, env=variables) as parent:
        assert parent.stdout.readline() == "the script runs\n"
        worker, *facts = parent.stdout.readline().split()
        parent.kill()
    assert facts == ["False"] * 3
    deadline = time.monotonic() + 10
    while is_running(worker) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not is_running(worker)
