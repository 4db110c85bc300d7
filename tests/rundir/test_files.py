import errno
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.jobs import read_table
from tests import jobs
from tfrl.core import writing
from tfrl.core.errors import InputError, RunError
from tfrl.rundir import archive
from tfrl.rundir.archive import DamagedArchive, read_archive, write_archive
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.rundir.directory import RunDir
from tfrl.rundir.naming import new_run_folder
from tfrl.rundir.tables import Table

STATE = {
    "weights": [np.arange(6, dtype=np.float32).reshape(2, 3), np.array(True)],
    "structured": np.zeros(2, [("a", "u1", (2,)), ("b", "f4")]),
    "plain": {"big": 2**100, "text": "é\n", "nothing": None, "third": 1 / 3},
}


def test_an_archive_keeps_values_and_types_and_opens_in_numpy(tmp_path):
    write_archive(tmp_path / "a.npz", STATE)
    assert repr(read_archive(tmp_path / "a.npz")) == repr(STATE)
    with np.load(tmp_path / "a.npz", allow_pickle=False) as file:
        assert json.loads(file["state.json"])["format_version"] == archive.FORMAT_VERSION


def test_no_damage_to_any_byte_goes_unnoticed(tmp_path):
    path = tmp_path / "a.npz"
    write_archive(path, STATE)
    whole, noticed = path.read_bytes(), 0
    for place in range(len(whole)):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                assert repr(read_archive(path)) == repr(STATE)  # the byte was a date or the like
            except DamagedArchive:
                noticed += 1
    assert noticed > 1.5 * len(whole)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as file:
        file.writestr("state.json", '{"format_version": 99}')
    with pytest.raises(InputError, match=r"version 99.*upgrade"):
        read_archive(tmp_path / "a.npz")


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_archive(tmp_path / "a.npz", {"version": "old"})
    monkeypatch.setattr(writing, "sync", full)
    with pytest.raises(RunError, match=r"cannot write .*a\.npz: No space left on device"):
        write_archive(tmp_path / "a.npz", {"version": "new"})
    assert [read_archive(path) for path in tmp_path.iterdir()] == [{"version": "old"}]


@pytest.mark.parametrize(("period", "kept"), [(0, [250, 310]), (100, [120, 240, 250, 310])])
def test_the_last_few_checkpoints_are_kept_and_perhaps_the_periodic_ones(tmp_path, period, kept):
    checkpoints = Checkpoints(tmp_path)
    for step in (0, 60, 120, 180, 240, 250, 310):
        checkpoints.save(step, {"step": step}, keep=2, period=period)
    assert list(checkpoints.by_step()) == kept
    assert checkpoints.latest() == {"step": 310}


def test_a_run_whose_checkpoints_are_all_damaged_is_not_started_over(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    checkpoints.save(5, {}, keep=2)
    checkpoints.by_step()[5].write_bytes(b"")
    with pytest.raises(InputError, match=r"no checkpoint .* is whole"):
        checkpoints.latest()


@given(st.integers(0, 4), st.sampled_from(["", "9,", "9,9"]))
def test_a_table_is_cut_back_to_a_row_count_and_grows_columns(tmp_path_factory, keep, torn_row):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    Table(path, ["a"], keep_rows=0, comment="first").append(
        [{"a": 0}, {"a": 1}, {"a": 2, "b": 0.5}, {"a": 3, "b": np.nan}]
    )
    writing.append(path, torn_row.encode())
    Table(path, ["a"], keep_rows=keep, comment="second").append([{"a": 7, "c": 1}])
    expected = [("0", "", ""), ("1", "", ""), ("2", "0.5", ""), ("3", "", "")]
    assert [(row["a"], row["b"], row["c"]) for row in read_table(path)] == [*expected[:keep], ("7", "", "1")]
    assert path.read_text().startswith("#first\n")


def test_two_jobs_cannot_share_a_directory_and_a_killed_one_leaves_no_lock(tmp_path):
    script = "import pathlib, time; from tfrl.rundir.lock import lock; held = lock(pathlib.Path()); print(flush=True)"
    with jobs.started(jobs.command("-c", f"{script}; time.sleep(100)"), cwd=tmp_path) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match=f"in use by another job .process {holder.pid}"):
            RunDir(tmp_path)
    RunDir(tmp_path).close()


def test_other_peoples_files_are_not_overwritten(tmp_path):
    (tmp_path / "progress.csv").write_text("mine")
    with pytest.raises(InputError, match="not a tfrl run"):
        RunDir(tmp_path)
    with pytest.raises(InputError, match="cannot use"):
        RunDir(tmp_path / "progress.csv" / "run")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_new_folders_are_distinct_and_stay_under_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {new_run_folder("../a b/$c").resolve() for _ in range(3)}
    assert len(folders) == 3
    assert {folder.parent for folder in folders} == {tmp_path.resolve() / "runs"}
