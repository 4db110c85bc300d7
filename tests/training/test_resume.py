"""A run that was stopped and resumed must equal one that never stopped."""

import itertools
import shutil
import signal

import pytest

import tfrl
from benchmarks.jobs import kill, read_results, read_table
from tests import jobs
from tests.matrices import tiered
from tests.parts import small
from tests.toys import Matching, write_expert
from tfrl.config.reading import files
from tfrl.core.errors import InputError, RunError
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.rundir.summary import read_summary

STEPS = 128 * 40
METHODS = {  # db's policy is large enough for the ranks to share out its Adam step
    "db": [
        "--curiosity=db",
        "--aug",
        "--max_episode_steps",
        21,
        "--image_size",
        40,
        "--eval_freq",
        2048,
        "--eval_episodes",
        2,
        "--hidden_sizes",
        "192",
        "192",
    ],
    "cdb": ["--curiosity", "cdb", "--cdb_share", "--max_episode_steps", 21, "--image_size", 40, "--cdb_memory", 500],
    "rdb": ["--max_episode_steps", 21, "--image_size", 16],
    "trpo": ["--algo", "trpo", "--env", "Pendulum-v1", "--max_episode_steps", 21, "--use_sde"],
    "gail": ["--algo", "gail", "--env", "tests.toys:Matching-v0"],
}
CASES = tiered(list(itertools.product(METHODS, (1, 2))), slow=[("rdb", 2), ("trpo", 1)])


def interrupt(flags, logdir, ranks, after_rows, how):
    with jobs.started(jobs.command("-m", "tfrl.run", *flags, "--logdir", logdir, ranks=ranks)) as process:
        jobs.wait_for(lambda: len(read_table(logdir / "progress.csv")) >= after_rows, process)
        kill(process.pid) if how == signal.SIGKILL else process.send_signal(how)
        return jobs.finish(process)


@pytest.mark.parametrize(("method", "ranks"), CASES)
def test_a_signal_and_then_sigkill_change_nothing(tmp_path, method, ranks):
    # The quick iterations of a run from states must not run out before the signals arrive.
    steps = STEPS if method in ("db", "cdb", "rdb") else 2 * STEPS
    flags = ["--config", "debug", "--num_timesteps", steps, "--save_freq", 128 * 5, "--threads", 1, *METHODS[method]]
    if method == "gail":
        flags += ["--expert_dataset", write_expert(tmp_path / "expert.npz", Matching())]
    straight, broken = tmp_path / "straight", tmp_path / "broken"
    jobs.train(*flags, "--logdir", straight, ranks=ranks)

    polite = {"trpo": signal.SIGUSR1, "gail": signal.SIGINT}.get(method, signal.SIGTERM)
    assert interrupt(flags, broken, ranks, 2, polite).returncode == 75
    rows = len(read_table(broken / "progress.csv"))
    assert read_summary(broken)["stopped"] == "signal"
    assert max(Checkpoints(broken).by_step()) == int(read_table(broken / "progress.csv")[-1]["timesteps"])
    interrupt(flags, broken, ranks, rows + 7, signal.SIGKILL)
    assert read_summary(broken)["stopped"] is None
    result = jobs.train(*flags, "--logdir", broken, ranks=ranks)

    assert "resuming at step" in result.stdout
    assert "bit-exact" not in result.stderr
    assert read_results(broken) == read_results(straight)
    assert len(read_results(broken)["episodes"]) > 100
    assert jobs.scalar_steps(broken, "frames") == [
        int(row["timesteps"]) for row in read_table(straight / "progress.csv")
    ]


def toy(logdir, **settings):
    return small("PPO", "tests.toys:Matching-v0", logdir=logdir, save_freq=256, **settings)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    logdir = tmp_path_factory.mktemp("reference")
    toy(logdir).learn(1024)
    return logdir


def test_a_seed_repeats_a_run_bit_for_bit_and_another_does_not(tmp_path, reference):
    toy(tmp_path / "same", nlumps=3).learn(1024)
    toy(tmp_path / "other", seed=1).learn(1024)
    assert read_results(tmp_path / "same") == read_results(reference)
    assert all(read_results(tmp_path / "other")[key] != value for key, value in read_results(reference).items())


def test_a_script_with_stages_skips_what_it_has_done_and_more_steps_extend_it(tmp_path, reference):
    toy(tmp_path).learn(256).learn(512, callback=lambda row: row["timesteps"] < 384)
    assert read_summary(tmp_path).items() >= {"timesteps": 384, "stopped": "callback"}.items()
    rows = []
    toy(tmp_path).learn(256, callback=rows.append).learn(768, callback=rows.append)
    assert rows[0]["timesteps"] == 512
    assert read_results(tmp_path) == read_results(reference)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, reference, caplog):
    logdir = shutil.copytree(reference, tmp_path / "run")
    latest = Checkpoints(logdir).by_step()[1024]
    latest.write_bytes(latest.read_bytes()[:-100])
    toy(logdir).learn(1024)
    assert "falling back to step-0000000768.npz" in caplog.text
    assert read_results(logdir) == read_results(reference)
    assert latest.with_suffix(".damaged").exists()


def test_changed_settings_are_listed_and_nothing_is_touched(tmp_path, reference):
    logdir = shutil.copytree(reference, tmp_path / "run")
    before = {path: path.read_bytes() for path in logdir.rglob("*.*") if path.name != ".lock"}
    with pytest.raises(InputError, match=r"lambda was 0.95 and is now 0.5; lr was 0.0003 and is now 0.01"):
        toy(logdir, lr=0.01, lam=0.5).learn(2048)
    shorter = jobs.python(
        "-m", "tfrl.run", "--config", logdir, "--logdir", logdir, "--num_timesteps=10", "--allow=tests.toys"
    )
    assert shorter.returncode == 2
    assert "num_timesteps was 1024 and is now 10" in shorter.stderr
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.slow
def test_another_number_of_ranks_resumes_and_says_that_it_is_not_exact(tmp_path, reference):
    logdir = shutil.copytree(reference, tmp_path / "run")
    result = jobs.train("--config", logdir, "--logdir", logdir, "--num_timesteps=1280", "--allow=tests.toys", ranks=2)
    assert result.stderr.count("had 1 ranks and now has 2, so the resumed run is not bit-exact") == 1
    assert [int(row["timesteps"]) for row in read_table(logdir / "progress.csv")] == list(range(128, 1281, 128))
    assert {row["l"] for row in read_table(logdir / "monitor.csv")} == {"10"}


def test_a_run_whose_envs_followed_its_many_ranks_resumes_on_fewer(tmp_path, caplog):
    toy(tmp_path, num_envs=12).learn(1)
    checkpoints = Checkpoints(tmp_path)
    checkpoints.save(192, checkpoints.latest() | {"ranks": 12}, keep=2)
    assert toy(tmp_path).learn(200).num_timesteps == 192 + 128
    assert "had 12 ranks and now has 1" in caplog.text


def test_an_env_that_cannot_be_restored_starts_again_and_says_so(tmp_path, caplog):
    for steps in (128, 384):
        small("PPO", "tests.toys:Forgetful-v0", logdir=tmp_path).learn(steps)
    assert "could not be restored" in caplog.text
    assert read_summary(tmp_path)["timesteps"] == 384
    assert {row["l"] for row in read_table(tmp_path / "monitor.csv")} == {"10"}


def test_the_clock_triggers_checkpoints(tmp_path):
    small("PPO", Matching, logdir=tmp_path, save_freq=0, save_minutes=1e-6, keep_checkpoints=9).learn(384)
    assert list(Checkpoints(tmp_path).by_step()) == [0, 128, 256, 384]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("NanObservation", "environment 0 gave a non-finite observation"),
        ("NanReward", "environment 0 gave a non-finite reward"),
        ("HugeReward", "non-finite loss, value_loss in the PPO update"),
    ],
)
def test_non_finite_values_stop_the_run_and_spare_its_checkpoints(tmp_path, fault, cause):
    with pytest.raises(RunError, match=cause):
        small("PPO", f"tests.toys:{fault}-v0", logdir=tmp_path, save_freq=1, norm_rew=False).learn(1024)
    assert Checkpoints(tmp_path).latest()["progress"]["timesteps"] == 256


def test_non_finite_weights_are_never_saved(tmp_path):
    agent = small("PPO", Matching)
    agent.save(tmp_path / "agent")
    before, weight = (tmp_path / "agent").read_bytes(), agent._model.policy.critic.variables[0]
    weight.assign(weight * float("nan"))
    with pytest.raises(RunError, match="policy holds non-finite values"):
        agent.save(tmp_path / "agent")
    assert (tmp_path / "agent").read_bytes() == before


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("Raises", "rank 1 of 2 failed: ZeroDivisionError('the simulator broke')"),
        pytest.param("NanReward", "error: rank 1: environment 4 gave a non-finite reward", marks=pytest.mark.slow),
        pytest.param("Stalls", "rank 1 stalled", marks=pytest.mark.full),
    ],
)
@pytest.mark.slow
def test_a_fault_on_one_rank_ends_a_real_job(tmp_path, fault, message):
    flags = [
        "--config=debug",
        f"--env=tests.toys:{fault}-v0",
        "--num_timesteps=1e6",
        "--stall_timeout=15",
        "--save_freq=1",
    ]
    result = jobs.python("-m", "tfrl.run", *flags, "--logdir", tmp_path, ranks=2)
    assert result.returncode == 1
    assert result.stderr.count(message) == 1
    assert Checkpoints(tmp_path).latest()["progress"]["timesteps"] == 256


@pytest.mark.slow
def test_a_file_that_cannot_grow_is_one_line_and_the_run_resumes_later(tmp_path, reference):
    """A limit on file size fails writes just as a full disk does."""
    logdir = tmp_path / "run"
    toy(logdir).learn(512)
    limit = Checkpoints(logdir).by_step()[512].stat().st_size // 2
    restrict = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    script = f"import resource, sys, tfrl.cli; {restrict}; sys.exit(tfrl.cli.main())"
    result = jobs.python(
        "-B", "-c", script, "run", "--config", logdir, "--logdir", logdir, "--num_timesteps=1024", "--allow=tests.toys"
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"tfrl: error: cannot write {logdir}/checkpoints/")
    assert "Traceback" not in result.stderr
    assert Checkpoints(logdir).latest()["progress"]["timesteps"] == 512
    assert toy(logdir).learn(1024).num_timesteps == 1024


def test_ranks_that_disagree_are_caught(monkeypatch):
    agent = small("PPO", Matching)
    gather = agent._world.gather
    monkeypatch.setattr(
        agent._world, "gather", lambda value: [value, "other"] if isinstance(value, str) else gather(value)
    )
    with pytest.raises(RunError, match="weights of rank 1 differ"):
        agent.learn(128)


def test_results_whose_checkpoints_were_deleted_are_not_overwritten(tmp_path, reference):
    logdir = shutil.copytree(reference, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints"))
    with pytest.raises(InputError, match="has results but no checkpoint"):
        toy(logdir).learn(1024)
    assert read_results(logdir) == read_results(reference)


def test_a_run_keeps_its_preset_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "presets", lambda: {path.stem: path for path in tmp_path.glob("*.yaml")})
    for name, text in {"mine": "lr: 0.01\nnepochs: 2\nnum_envs: 1\nnsteps_per_seg: 32", "other": "lr: 0.5"}.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    settings = {"env": "tests.toys:Matching-v0", "logdir": tmp_path / "run"}
    first = tfrl.PPO(config="mine", **settings).learn(32).settings
    (tmp_path / "mine.yaml").write_text("lr: 0.02\nbatch_size: 8\ngamma: 0.5\nnum_envs: 1\nnsteps_per_seg: 32")
    assert tfrl.PPO(config="mine", **settings).learn(32).settings == first
    for change in ({"config": "mine", "lr": 0.02}, {"config": ["mine", "other"]}):
        with pytest.raises(InputError, match=r"lr was 0\.01"):
            tfrl.PPO(**change, **settings).learn(32)
