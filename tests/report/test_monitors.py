"""Monitor files as programs append to them and as spreadsheets save them."""

import csv
import io
import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfrl.core.errors import InputError
from tfrl.report.monitors import read_episodes

HEADER = "#" + json.dumps({"t_start": 1700000000.25, "env_id": "ALE/Pong-v5"})
episode_lists = st.lists(
    st.tuples(st.integers(-(10**8), 10**8).map(lambda cents: cents / 100), st.integers(1, 10**5), st.integers(1, 999)),
    min_size=1,
    max_size=12,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitors")

    def write_and_read(*contents):
        files = [folder / f"{place}.monitor.csv" for place in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_episodes(folder, files)

    return write_and_read


def timed(episodes):
    """Rows of r, l and t, from each episode's duration in quarters of a second."""
    times = itertools.accumulate(quarters / 4 for _, _, quarters in episodes)
    return [(reward, length, time) for (reward, length, _), time in zip(episodes, times, strict=True)]


def plain(rows):
    return "".join(f"{reward},{length},{time}\n" for reward, length, time in rows)


def rows_of(episodes):
    return list(zip(episodes.returns, episodes.lengths, episodes.times, strict=True))


@given(
    episode_lists,
    st.sampled_from(",;\t"),
    st.sampled_from([".", ",", ".,", ",.", ",\u202f", ".’"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.permutations(range(4)),
    st.sampled_from(["", "\ufeff", "My runs\n\n", "sep=;\n"]),
    st.booleans(),
)
def test_what_a_spreadsheet_saves_reads_as_the_clean_file(
    read, episodes, separator, marks, quoting, end, order, top, pad
):
    def shown(number, decimals):
        return f"{number:,.{decimals}f}".translate({ord("."): marks[0], ord(","): marks[1:]})

    rows = timed(episodes)
    table = [
        ["r", "l", "t", "note"],
        *([shown(r, 2), shown(length, 0), shown(t, 2), f"é{end};,"] for r, length, t in rows),
    ]
    table = [HEADER.split(","), *([row[place] for place in order] for row in table), []]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([*row, *[""] * (6 - len(row)) * pad] for row in table)
    found = read(top + text.getvalue())
    assert (rows_of(found), found.env, found.cautions) == (rows, "ALE/Pong-v5", [])


@given(
    st.lists(episode_lists, min_size=1, max_size=3), st.sampled_from([f"{HEADER}\nr,l,t\n", "r,l,t\n", f"{HEADER}\n"])
)
def test_appended_runs_carry_the_clock_on(read, sittings, header):
    found = read("".join(header + plain(timed(episodes)) for episodes in sittings))
    assert rows_of(found) == timed(list(itertools.chain(*sittings)))
    assert any("Appended" in caution for caution in found.cautions) == (len(sittings) > 1)


@given(episode_lists, st.data())
def test_a_file_cut_anywhere_gives_the_episodes_before_the_cut(read, episodes, data):
    text = f"{HEADER}\nr,l,t\n{plain(timed(episodes))}"
    kept = text[: data.draw(st.integers(0, len(text)))]
    found, whole = read(kept + "\0" * data.draw(st.sampled_from([0, 2**18]))), max(0, kept.count("\n") - 2)
    assert whole <= len(found.returns) <= whole + 1
    assert [row[:2] for row in rows_of(found)] == [row[:2] for row in episodes[: len(found.returns)]]


@given(st.lists(st.sampled_from([*'rlt,,,;\t\n\n\n"#{.-e\0 0159', "r,l,t\n", "1,2,3\n", "1e999", HEADER]), max_size=30))
def test_any_text_gives_finite_episodes_in_order_or_one_line(read, pieces):
    try:
        found, complaint = read("".join(pieces)), ""
    except InputError as error:
        found, complaint = None, str(error)
    if found:
        assert np.isfinite(rows_of(found)).all()
        assert (np.diff(found.times) >= 0).all()
    else:
        assert "monitor" in complaint
        assert "\n" not in complaint


def test_a_clock_that_starts_again_without_a_header_is_carried_on_in_every_file(read):
    found = read("r,l,t\n1,1,10\n3,1,30\n5,1,5\n", "r,l,t\n2,1,20\n4,1,40\n6,1,6\n")
    assert found.returns.tolist() == [1, 2, 3, 4, 5, 6]
    assert found.times.tolist() == [10, 20, 30, 40, 45, 46]
    assert "starts 2 times" in found.cautions[0]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1.5,10,1\n2,20,3\n", [(1.5, 10, 1), (2, 20, 3)]),
        ("1,5;10;1;True\n", [(1.5, 10, 1)]),
        ("r;l;t\n1,234;10;1\n", [(1.234, 10, 1)]),
        ('"r,l,t"\n"−1.5,10,1"\n', [(-1.5, 10, 1)]),
        (",r,l,t\n0,1E+02,10,1", [(100, 10, 1)]),
        ("r,l,t\n1,1,100\n2,1,99.9\n3,1,101\n", [(1, 1, 100), (2, 1, 100), (3, 1, 101)]),
        (f"r,l,t\n1,1,4\n2,{HEADER}\nr,l,t\n3,1,1\n", [(1, 1, 4), (3, 1, 5)]),
    ],
)
def test_odd_files_that_have_one_meaning(read, content, expected):
    assert rows_of(read(content)) == expected


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("r\tl\tt\n1,234\t10\t1\n", "line 2: the comma in 1,234 may mark decimals or thousands"),
        ("r;l;t\n12.345.678;10;1\n", "line 2: .* r is '12.345.678'"),
        ("r;l;t\n1,5;10;1\n2.5;10;2\n", "line 3: .* r is '2.5'"),
        ("r,l,t\n1,2.5,1\n", "line 2: l must be a count"),
        ("r,l,t,r\n1,1,1,2\n", "two columns have the title r"),
        ("r,l,t\n1,1,1\nTotal,1,1\n", "line 3: .* r is 'Total'"),
        ("r,l,t\n" + plain((time, 1, time) for time in range(9, 0, -1)), "out of order; sort them by t"),
        ("r,l,t\n1,1,1\n".encode("utf-16"), "UTF-8"),
        ('#{"env_id": "A-v0"}\nr,l,t\n1,1,1\n#{"env_id": "B-v0"}\nr,l,t\n1,1,1\n', "of A-v0 and B-v0"),
    ],
)
def test_ambiguous_or_damaged_files_name_the_cause(read, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content)
