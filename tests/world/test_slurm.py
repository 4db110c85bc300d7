"""What tfrl asks of Slurm, and how it reads Slurm's variables."""

import os
import pty
import re
import subprocess

import pytest

from mpi_launch import cli, slurm
from mpi_launch.launchers import Launcher, Placement
from tfrl.core.errors import RunError
from tfrl.job import memory_estimate
from tfrl.world.launchers import detect_launcher

SHELL = {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "41449"}
LONG_DQN = {"env": "CartPole-v1", "algo": "dqn", "num_timesteps": "1e9"}


@pytest.mark.parametrize(
    ("program", "on_terminal", "more", "ranks"),
    [
        (["cat"], True, {}, None),
        (["cat"], True, {"PMI_SIZE": "4"}, None),
        (["cat"], True, {"PMIX_RANK": "0"}, None),
        (["cat", "/dev/stdin"], True, {}, None),
        (["cat"], True, {"PMI_SIZE": "2", "MPI_LOCALNRANKS": "2"}, 2),
        (["cat", "/dev/stdin"], True, {"PMI_SIZE": "4"}, 4),
        (["cat"], False, {}, 4),
    ],
    ids=["shell", "pmi2", "pmix", "container", "mpirun typed in it", "script on every rank", "srun typed in it"],
)
def test_a_command_typed_in_an_interactive_step_is_one_process(program, on_terminal, more, ranks):
    """`program` stands for the step's task, from which the command descends."""
    ends = pty.openpty()
    with subprocess.Popen(program, stdin=ends[1] if on_terminal else subprocess.PIPE, stdout=subprocess.PIPE) as task:
        os.write(ends[0] if on_terminal else task.stdin.fileno(), b"has it started?\n")
        task.stdout.readline()
        launcher = detect_launcher(SHELL | more | {"SLURM_TASK_PID": str(task.pid)})
        task.kill()
    for end in ends:
        os.close(end)
    assert (launcher and launcher.size) == ranks


def test_a_task_that_srun_started_on_a_terminal_is_a_rank():
    assert detect_launcher(SHELL | {"SLURM_TASK_PID": str(os.getpid())}).size == 4
    assert detect_launcher(SHELL) is None


def test_srun_shares_the_cpus_of_a_step_that_it_is_started_in(monkeypatch):
    monkeypatch.delenv("SLURM_STEP_ID", raising=False)
    assert "--overlap" not in Launcher("srun", "srun").command(Placement(2), [], [])
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    assert "--overlap" in Launcher("srun", "srun").command(Placement(2), [], [])


def test_an_arrays_task_requeues_only_itself(tmp_path, monkeypatch):
    (tmp_path / "scontrol").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked\nexit 1\n')
    (tmp_path / "scontrol").chmod(0o755)
    for name, value in {"JOB_ID": "42", "ARRAY_JOB_ID": "42", "ARRAY_TASK_ID": "7"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RunError, match="job 42_7 was not requeued"):
        slurm.requeue()
    assert (tmp_path / "asked").read_text() == "requeue 42_7\n"


@pytest.fixture
def requested(tmp_path, monkeypatch, capsys):
    """The MiB for each CPU, and the warnings, on a login node with less memory than any run needs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(memory_estimate, "memory_limit", lambda: 1e8)

    def write_script(*options, **settings):
        flags = [f"--{name}={value}" for name, value in settings.items()]
        assert cli.main(["--slurm=job.sh", "--dry_run", *options, "--", *flags]) == 0
        output = capsys.readouterr()
        return int(re.search(r"#SBATCH --mem-per-cpu=(\d+)M\n", output.out)[1]), output.err

    return write_script


def test_the_memory_asked_for_follows_the_run(requested):
    assert requested("-n1", env="CartPole-v1") == (2048, "")
    large, _ = requested("-n1", buffer_size="1e8", **LONG_DQN)
    replay = 1e8 * (4 * 4 + 60) / 2**20
    assert 1.3 * replay < large < 2 * replay
    assert requested("-n1", "--cpus_per_rank=4", buffer_size="1e8", **LONG_DQN)[0] == -(-large // 4)
    assert requested("-n2", buffer_size="2e8", **LONG_DQN)[0] == pytest.approx(large, rel=0.01)


def test_a_study_asks_for_the_memory_of_its_largest_run(requested, tmp_path):
    common = "".join(f"{name}: {value}\n" for name, value in LONG_DQN.items())
    (tmp_path / "study.yaml").write_text(common + "grid: {buffer_size: [1e3, 1e8, 1e5]}")
    assert requested("--sweep=study.yaml") == requested("-n1", buffer_size="1e8", **LONG_DQN)
    assert cli.main(["--sweep=study.yaml"]) == 2


def test_a_run_that_only_the_nodes_can_prepare_still_gets_its_script(requested):
    size, warning = requested("-n1", env="CartPole-v1", algo="gail", expert_dataset="/on/the/nodes.npz")
    assert size == 2048
    assert "nodes.npz" in warning
