import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
import yaml

from benchmarks.jobs import read_table
from mpi_launch import cli
from mpi_launch.launchers import Launcher, Placement
from tests import jobs
from tfrl.rundir.summary import read_summary

OPEN_MPI = shutil.which("mpirun.openmpi")
needs_open_mpi = pytest.mark.skipif(OPEN_MPI is None, reason="Open MPI is not installed")
TOY = ["--config", "debug", "--env", "tests.toys:Matching-v0"]
AWKWARD = "a 'b' \"c\"; $(touch x) `y` *\n#SBATCH é"


def fake_program(folder, name, body):
    path = folder / name
    path.write_text(f"#!{sys.executable}\nimport os, signal, sys, time\n{body}\n")
    path.chmod(0o755)
    return path


def fake_launcher(folder, body, status_when_stopped=75):
    """Says that it is MPICH's, notes its arguments in `calls`, and then does `body`."""
    note = f"print(sys.argv[1:], file=open({str(folder / 'calls')!r}, 'a'), flush=True)"
    handler = f"signal.signal(signal.SIGUSR1, lambda *_: sys.exit({status_when_stopped}))"
    return fake_program(folder, "mpirun", f"if '--version' in sys.argv: sys.exit('HYDRA')\n{handler}\n{note}\n{body}")


def calls(folder):
    return list(map(eval, (folder / "calls").read_text().splitlines())) if (folder / "calls").exists() else []


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("mpich", "-np 6 -bind-to none -hosts a:3,b:4"),
        ("openmpi", "-np 6 --bind-to none --oversubscribe"),
        ("openmpi", "--host a:3,b:4"),
        ("srun", "--ntasks=6 --kill-on-bad-exit=1"),
        ("srun", "--nodelist=a,b"),
    ],
)
def test_each_launcher_gets_its_own_flags(kind, expected):
    assert expected in " ".join(Launcher(kind, "launch").command(Placement(6, ["a", "b:4"]), [], ["program"]))


@pytest.mark.parametrize("name", ["WANDB_MODE", "MLFLOW_TRACKING_URI", "CUDA_VISIBLE_DEVICES"])
def test_open_mpi_hands_other_hosts_the_trackers_variables(name, monkeypatch):
    monkeypatch.setenv(name, "offline")
    assert f"-x {name}" in " ".join(Launcher("openmpi", "launch").command(Placement(2), [], ["program"]))


def test_a_dry_run_prints_a_command_whose_arguments_stay_text(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["-n", "3", "--dry-run", "--restarts=1", "--", "--comments", AWKWARD, "--exp_name", ":"]) == 0
    words = shlex.split(capsys.readouterr().out)
    assert words[1:3] == ["-np", "3"]
    assert words[-6:-1] == ["-m", "tfrl.run", "--comments", AWKWARD, "--exp_name=:"]
    assert words[-1].startswith("--logdir=runs/")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-n 0", "at least 1"),
        ("--algo trpo", "go after --"),
        ("-- --algoo trpo", "did you mean --algo"),
        ("--launcher /bin/true", "not MPICH's or Open MPI's"),
        ("--hosts a;b", "expected names"),
        ("--hostfile absent", "no hostfile"),
        ("--slurm job.sh --time 1h", "Slurm's forms"),
        ("--slurm job.sh --time 5", "leaves no time"),
    ],
)
def test_bad_input_is_one_line(capsys, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert cli.main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("status", "expected_calls"), [(1, 2), (2, 1), (75, 1), (0, 1)])
def test_only_failures_are_restarted_and_in_the_same_directory(tmp_path, status, expected_calls):
    launcher = fake_launcher(tmp_path, f"sys.exit({status})")
    assert jobs.python("-m", "mpi_launch", "--launcher", launcher, "--restarts", 1, cwd=tmp_path).returncode == status
    assert len(calls(tmp_path)) == expected_calls
    assert {call[-1] for call in calls(tmp_path)} == {f"--logdir=runs/{next((tmp_path / 'runs').iterdir()).name}"}


@pytest.mark.parametrize(
    ("number", "status", "requeues"),
    [(signal.SIGUSR1, 75, True), (signal.SIGUSR1, 137, True), (signal.SIGTERM, 75, False)],
)
def test_the_slurm_script_requeues_at_the_time_limit_but_not_when_cancelled(tmp_path, number, status, requeues):
    folder = tmp_path / "my 'runs'"
    folder.mkdir()
    launcher = fake_launcher(tmp_path, "time.sleep(100)", status)
    fake_program(tmp_path, "scontrol", "print('scontrol', *sys.argv[1:])")
    flags = ["--env=CartPole-v1", "--comments", AWKWARD, "--exp_name", AWKWARD]
    assert (
        jobs.python(
            "-m", "mpi_launch", "-n", 4, "--launcher", launcher, "--slurm=job.sh", "--", *flags, cwd=folder
        ).returncode
        == 0
    )
    assert "#SBATCH --signal=B:USR1@300\n#SBATCH --requeue\n" in (folder / "job.sh").read_text()

    allocation = {"SLURM_JOB_ID": "42", "SLURM_NTASKS": "4", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with jobs.started(["bash", folder / "job.sh"], env=allocation) as process:
        jobs.wait_for(lambda: calls(tmp_path), process)
        process.send_signal(number)
        result = jobs.finish(process)
    assert (result.returncode, result.stdout) == (75, "scontrol requeue 42\n" * requeues)
    assert calls(tmp_path)[0][:2] + calls(tmp_path)[0][-6:-1] == ["-np", "4", *flags]
    assert not (folder / "x").exists()


@pytest.mark.parametrize(
    "launcher", [pytest.param("mpich", marks=pytest.mark.slow), pytest.param("openmpi", marks=needs_open_mpi)]
)
@pytest.mark.slow
def test_sigterm_stops_a_real_job_with_a_checkpoint(tmp_path, launcher):
    flags = [*TOY, "--num_timesteps", "1e9", "--logdir", tmp_path, "--comments", AWKWARD, "--exp_name", ":"]
    with jobs.started(jobs.command("-m", "mpi_launch", "-n", 2, "--launcher", launcher, "--", *flags)) as process:
        jobs.wait_for(lambda: read_table(tmp_path / "progress.csv"), process)
        process.terminate()
        result = jobs.finish(process)
    assert result.returncode == 75, result.stderr
    assert {"mpich": "(MPICH", "openmpi": "(Open MPI"}[launcher] in result.stdout
    assert read_summary(tmp_path).items() >= {"ranks": 2, "stopped": "signal"}.items()
    assert (
        yaml.safe_load((tmp_path / "config.yaml").read_text()).items() >= {"comments": AWKWARD, "exp_name": ":"}.items()
    )


SIZE = "from tfrl.world import connect; print(connect().size)"


@needs_open_mpi
def test_under_open_mpis_launcher_the_library_is_repaired():
    result = jobs.python("-c", SIZE, ranks=2, launcher=(OPEN_MPI, "--allow-run-as-root", "--oversubscribe"))
    assert (result.returncode, "".join(result.stdout.split())) == (0, "22")  # the lines may interleave


@needs_open_mpi
def test_a_library_that_does_not_match_the_launcher_is_refused(tmp_path):
    result = jobs.python("-m", "tfrl.run", *TOY, ranks=2, env={"MPI4PY_LIBMPI": "libmpi.so.40"}, cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr.count("started 2 ranks, but the Open MPI library sees 1") == 1
    assert not list(tmp_path.iterdir())


def test_srun_without_a_process_manager_is_refused():
    step = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
    result = subprocess.run(
        jobs.command("-m", "tfrl.run"), env=os.environ | step, capture_output=True, text=True, check=False
    )
    assert result.returncode == 2
    assert "srun started 4 ranks" in result.stderr
