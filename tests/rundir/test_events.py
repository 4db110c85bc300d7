import io
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from tensorboard.summary.writer.record_writer import RecordWriter
from werkzeug.test import Client

from tests import jobs
from tfrl.core.writing import append
from tfrl.rundir.directory import RunDir
from tfrl.rundir.events import AnimationTail, EventLog
from tfrl.rundir.records import record, whole_records
from tfrl.rundir.tables import Table
from tfrl.rundir.tags import plain_tag
from tfrl.rundir.tail import RowTail

RELEASED = jobs.ROOT / "tests/formats/v1"


@pytest.mark.parametrize("size", [*range(7), 1023, 1024, 1025, 1027, 1028, 5000])
def test_a_record_is_what_tensorboard_writes(size):
    content, expected = np.random.default_rng(size).bytes(size), io.BytesIO()
    RecordWriter(expected).write(content)
    assert record(content) == expected.getvalue()


@given(st.lists(st.binary(max_size=40), max_size=5), st.integers(0, 300))
def test_records_are_read_as_far_as_they_are_whole(contents, cut):
    whole = b"".join(map(record, contents))
    ends = np.cumsum([len(each) + 16 for each in contents]).tolist()
    expected = [(content, end) for content, end in zip(contents, ends, strict=True) if end <= cut]
    assert list(whole_records(io.BytesIO(whole[:cut]), min(cut, len(whole)))) == expected


def test_every_released_column_has_a_group_and_a_tag_of_its_own_and_scores_come_first():
    headers = [path.read_text().partition("\n")[0] for path in RELEASED.glob("*/progress.csv")]
    columns = {name for header in headers for name in header.split(",")} - {"timesteps"}
    columns |= {"eval/episode_return", "eval/episode_length", "episode/rooms_visited"}
    tags = sorted(map(plain_tag, columns))
    assert len(set(tags)) == len(columns) > 100
    assert all(tag[0].isdigit() and tag.count("/") == 1 and "_" not in tag for tag in tags)
    assert tags[:2] == ["1 Score/return in evaluation", "1 Score/return in training"]


@pytest.mark.parametrize(("is_released", "tag"), [(True, "episode_return"), (False, "1 Score/return in training")])
def test_a_run_keeps_its_tags_over_every_resume(tmp_path, is_released, tag):
    if is_released:
        shutil.copytree(RELEASED / "a2c", tmp_path, dirs_exist_ok=True)
    for step in (100, 200, 300):
        directory = RunDir(tmp_path)
        directory.begin({"env": "toy"}, {}, {}, directory.checkpoints.latest())
        directory.log({"timesteps": step, "frames": step, "episode_return": 1.0}, [])
        directory.save(step, {"progress": {"timesteps": step}}, keep=2, period=0)
        directory.close()
    values = jobs.event_values(tmp_path)
    assert [step for step, value in values if value.tag == tag][-3:] == [100, 200, 300]
    assert any(value.tag.startswith("5 Speed") for _, value in values) != is_released


def test_tensorboards_hparams_table_has_each_runs_folder_settings_and_final_score(tmp_path):
    for name, settings in {"a": {"lr": 0.5}, "again": {"lr": 0.5}, "b": {"lr": 2, "sizes": [8]}}.items():
        log = EventLog(tmp_path / name, {})
        log.hyperparameters(settings)
        for step in (1, 2):
            log.scalars(step, {"a2c/loss": 0, "episode_length": 7, "episode_return": step * len(name)})
    events = EventMultiplexer().AddRunsFromDirectory(str(tmp_path)).Reload()
    pages = HParamsPlugin(TBContext(data_provider=MultiplexerDataProvider(events, str(tmp_path)))).get_plugin_apps()
    request = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
    rows = Client(pages["/session_groups"]).post(json=request).json["sessionGroups"]
    found = [(row["name"], row["hparams"]["lr"], row["metricValues"][0]["value"]) for row in rows]
    assert found == [("a", 0.5, 2), ("again", 0.5, 10), ("b", 2, 2)]


def test_animations_are_read_once_and_not_before_their_row(tmp_path):
    log, tail = EventLog(tmp_path, {}), AnimationTail(tmp_path, after=1)
    for step in (1, 2, 3):
        log.animation(step, "view", b"GIF%d" % step, 1, 1)
    assert [[each.gif for each in tail.read(until)] for until in (2, 2, 9)] == [[b"GIF2"], [], [b"GIF3"]]


def test_rows_are_read_when_whole_and_again_after_a_new_column(tmp_path):
    path = tmp_path / "progress.csv"
    tail = RowTail(path)
    assert tail.read() == []
    table = Table(path, ["timesteps", "a"], keep_rows=0)
    table.append([{"timesteps": 1}])
    assert (tail.read(), tail.read()) == ([{"timesteps": 1}], [])
    table.append([{"timesteps": 2, "b": 3}])
    append(path, b"3,4")
    assert tail.read() == [{"timesteps": 1}, {"timesteps": 2, "b": 3}]
    append(path, b"5,\n")
    assert tail.read() == [{"timesteps": 3, "a": 45}]
    tail.close()
