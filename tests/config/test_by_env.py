"""The table that gives some environments values of their own."""

import pytest

from tfrl.config.reading.files import Call, read_layers
from tfrl.config.resolve import merge
from tfrl.core.errors import InputError

TABLE = """
frame_skip: 4
gamma: 0.9
by_env:
  dmc/cartpole-*: {frame_skip: 8}
  dmc/walker-*: {frame_skip: 2, gamma: 0.98}
  dmc/walker-run:
    gamma: 0.99
"""


def read(tmp_path, text, call=None, **flags):
    (tmp_path / "mine.yaml").write_text(text)
    return merge(read_layers({"config": str(tmp_path / "mine.yaml"), **flags}, call=call))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, (8, 0.9)),
        ({"env": "dmc/cheetah-run"}, (4, 0.9)),
        ({"env": "dmc/walker-walk"}, (2, 0.98)),
        ({"env": "dmc/walker-run"}, (2, 0.99)),
        ({"env": "dm_control/walker-run-v0"}, (2, 0.99)),
        ({"env": "dmc/walker-run", "gamma": "0.5"}, (2, 0.5)),
    ],
)
def test_matching_rows_beat_the_file_in_their_order_and_flags_beat_both(tmp_path, flags, expected):
    values = read(tmp_path, TABLE, **flags)
    assert (values["frame_skip"], values["gamma"]) == expected


def test_the_env_of_a_call_from_python_chooses_the_row(tmp_path):
    assert read(tmp_path, TABLE, Call([], "dmc/walker-walk"))["frame_skip"] == 2


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("[dmc/walker-run]", "must give settings for each pattern"),
        ("{dmc/walker-run: 3}", "must give settings for each pattern"),
        ("{'*': {env: CartPole-v1}}", "cannot set env"),
        ("{'*': {curiosity: 'mine.py:Bonus'}}", "cannot set curiosity"),
        ("{dmc/walker-run: {gama: 0.9}}", "unknown setting gama"),
        ("{'*': {gamma: {deeper: 1}}}", "gamma must be a finite number"),
    ],
)
def test_a_wrong_table_is_refused_with_its_file(tmp_path, table, complaint):
    with pytest.raises(InputError, match=f"mine.yaml: .*{complaint}"):
        read(tmp_path, f"by_env: {table}")
