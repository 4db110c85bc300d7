"""Whatever has happened to the logs, a resumed run invents no row, repeats none, and says what is missing."""

import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.jobs import read_table
from tests import jobs
from tfrl.core.data import Episode
from tfrl.core.errors import InputError
from tfrl.rundir.directory import RunDir
from tfrl.rundir.summary import read_summary

SETTINGS = {"env": "CartPole-v1"}
CLOCKS = {"progress.csv": "timesteps", "monitor.csv": "t"}


def log(directory, steps):
    for step in steps:
        directory.log({"timesteps": step, "frames": step, "loss": 0.5}, [Episode(1.5, 7, float(step), {})])


def killed_run(path):
    """Its checkpoint counts steps 101 to 106, and its logs go on to 109."""
    directory = RunDir(path)
    directory.begin(SETTINGS, {}, {}, None)
    log(directory, range(101, 107))
    directory.save(106, {"progress": {"timesteps": 106}}, keep=2, period=0)
    log(directory, range(107, 110))
    directory.close()
    return path


def resume(path):
    """Logs step 200, and returns the warnings."""
    warnings, handler = [], logging.Handler()
    handler.emit = lambda record: warnings.append(record.getMessage())
    logging.getLogger("tfrl").addHandler(handler)
    directory = RunDir(path)
    try:
        directory.begin(SETTINGS, {}, {}, directory.checkpoints.latest())
        log(directory, [200])
        directory.save(200, {"progress": {"timesteps": 200}}, keep=2, period=0)
    finally:
        directory.close()
        logging.getLogger("tfrl").removeHandler(handler)
    return "\n".join(warnings)


def steps_in(path):
    return [int(row[CLOCKS[path.name]]) for row in read_table(path)]


def rows_changed(change):
    def damage(content):
        lines = content.splitlines(keepends=True)
        return b"".join(lines[:-9] + change(lines[-9:]))

    return damage


DAMAGE = {
    "shortened": (rows_changed(lambda rows: rows[:2]), [101, 102]),
    "torn": (rows_changed(lambda rows: [*rows[:2], rows[2][:2]]), [101, 102]),
    "ends in zeros": (rows_changed(lambda rows: [*rows[:4], bytes(2**18)]), [101, 102, 103, 104]),
    "zeros within": (rows_changed(lambda rows: [rows[0], rows[1][:5], bytes(20), *rows[3:]]), [101, 105, 106]),
    "rows deleted": (rows_changed(lambda rows: rows[:1] + rows[3:]), [101, 104, 105, 106]),
    "stray text": (rows_changed(lambda rows: [b'"\xff what\n', *rows[1:]]), [102, 103, 104, 105, 106]),
    "all zeros": (lambda content: bytes(len(content)), []),
    "semicolons": (lambda content: content.replace(b",", b";"), []),
}
HARMLESS = {
    "zeros after the checkpoint": rows_changed(lambda rows: [*rows[:6], bytes(2**18)]),
    "no last newline": rows_changed(lambda rows: [*rows[:5], rows[5].rstrip()]),
    "saved on Windows": lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"),
    "blank lines": lambda content: content.replace(b"\n", b"\n\n"),
}


@pytest.mark.parametrize("name", CLOCKS)
@pytest.mark.parametrize("kind", DAMAGE)
def test_lost_rows_are_named_once_and_the_file_is_kept(tmp_path, name, kind):
    path, (damage, left) = killed_run(tmp_path) / name, DAMAGE[kind]
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert f"{name} has only {len(left)} whole rows of the 6 written" in resume(tmp_path)
    assert steps_in(path) == [*left, 200]
    assert (tmp_path / f"{name}.damaged").read_bytes() == damaged
    assert resume(tmp_path) == ""


@pytest.mark.parametrize("name", CLOCKS)
@pytest.mark.parametrize("kind", HARMLESS)
def test_changes_that_lose_nothing_give_the_clean_result(tmp_path, name, kind):
    path = killed_run(tmp_path) / name
    path.write_bytes(HARMLESS[kind](path.read_bytes()))
    assert resume(tmp_path) == ""
    assert steps_in(path) == [*range(101, 107), 200]


@pytest.mark.parametrize("name", CLOCKS)
def test_a_deleted_table_is_named_and_started_again(tmp_path, name):
    (killed_run(tmp_path) / name).unlink()
    assert f"{name} has only 0 whole rows" in resume(tmp_path)
    assert steps_in(tmp_path / name) == [200]


@given(st.sampled_from([*CLOCKS, "tensorboard/*"]), st.floats(0, 1), st.integers(0, 200), st.booleans())
def test_any_cut_or_hole_is_named_if_and_only_if_it_loses_a_step(tmp_path_factory, pattern, place, zeros, has_rest):
    run = killed_run(tmp_path_factory.mktemp("run"))
    (path,) = run.glob(pattern)
    content = path.read_bytes()
    start = int(place * len(content))
    path.write_bytes(content[:start] + bytes(zeros or has_rest) + content[start + (zeros or 1) :] * has_rest)
    warnings = resume(run)
    if pattern in CLOCKS:
        *steps, last = steps_in(path)
        steps = [step for step in steps if step > 100 or pattern == "progress.csv"]  # a time may be cut short
    else:
        *steps, last = jobs.scalar_steps(run, "frames")
    assert last == 200
    assert steps == sorted(set(steps) & set(range(101, 107)))
    assert (path.name in warnings) == (len(steps) < 6)


def test_deleted_events_are_named(tmp_path):
    (path,) = killed_run(tmp_path).glob("tensorboard/*")
    path.unlink()
    assert f"has lost events of {path.name}" in resume(tmp_path)
    assert jobs.scalar_steps(tmp_path, "frames") == [200]


@pytest.mark.parametrize("content", [b"", bytes(300), b'{"timesteps": 1'])
def test_a_damaged_summary_is_named_and_damaged_settings_are_written_anew(tmp_path, content):
    settings = (killed_run(tmp_path) / "config.yaml").read_bytes()
    for name in ("summary.json", "config.yaml"):
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"summary\.json: it is damaged"):
        read_summary(tmp_path)
    resume(tmp_path)
    assert (tmp_path / "config.yaml").read_bytes() == settings
