import pytest

from tests.report.test_report import table, write_run
from tfrl.cli import main

METRIC = "eval/video_hard/episode_return"


def write_logged(folder, values, column=METRIC, **settings):
    """`values` are by step; the column is empty in all other rows."""
    write_run(folder, 1, **settings)
    titles, *rows = (folder / "progress.csv").read_text().splitlines()
    lines = [f"{titles},{column}", *(f"{row},{values.get(int(row.split(',')[0]), '')}" for row in rows)]
    (folder / "progress.csv").write_text("\n".join(lines) + "\n")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_sparse_column_is_plotted_and_tabulated(tmp_path, capsys):
    for seed in range(3):
        write_logged(tmp_path / f"runs/a{seed}", {200: "nan", 520: 10 + seed, 1000: 30 + seed}, seed=seed)
        write_logged(tmp_path / f"runs/b{seed}", {500: 50, 1040: 70}, steps=1040, algo="trpo", seed=seed)
    write_run(tmp_path / "runs/without", 1, algo="a2c")
    assert main(["report", "runs", "--metric", METRIC]) == 0
    output = capsys.readouterr()
    assert table("scores", "method", "mean") == [("ppo", "31"), ("trpo", "70")]
    curve = {steps: mean for method, steps, mean in table("curves", "method", "steps", "mean") if method == "ppo"}
    assert (next(iter(curve)), curve["520"], curve["760"], curve["1000"]) == ("520", "11", "21", "31")
    assert f"without has not logged {METRIC}" in output.err
    assert output.out.count("31.0 ± 2.5") == 2  # as the task's mean, and as the interquartile mean
    for text in (output.out, *((tmp_path / "report" / name).read_text() for name in ("report.html", "table.tex"))):
        assert METRIC in text
        assert "Student's 95%" in text


@pytest.mark.parametrize(("flags", "score"), [(["--at=500"], "1"), (["--at=540"], "1"), (["--window=2"], "2")])
def test_a_score_is_the_value_logged_by_the_budget_or_just_after(tmp_path, monkeypatch, flags, score):
    monkeypatch.setattr("tfrl.report.figures._saved", lambda figure, kind: b"")
    write_logged(tmp_path / "run", {520: 1, 1000: 3}, column="Mine/Loss")
    assert main(["report", "run", "--metric", "Mine/Loss", *flags]) == 0
    assert table("scores", "mean") == [(score,)]


def test_a_value_from_long_before_is_not_the_budgets(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tfrl.report.figures._saved", lambda figure, kind: b"")
    write_logged(tmp_path / "run", {520: 1, 1000: 3})
    assert main(["report", "run", "--metric", METRIC, "--at=700"]) == 0
    assert table("scores", "mean") == []
    assert "its nearest, 520 steps" in capsys.readouterr().err


def test_small_values_keep_their_digits(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tfrl.report.figures._saved", lambda figure, kind: b"")
    write_logged(tmp_path / "run", {1000: 0.000314})
    assert main(["report", "run", "--metric", METRIC]) == 0
    assert "0.00031" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("column", "values", "complaint"),
    [
        ("eval/video_hrad/episode_return", {20: 1}, f"did you mean {METRIC}"),
        ("zzz", {20: 1}, "they have episodes, "),
        (METRIC, {}, "has no finite value"),
        (METRIC, {20: "#N/A"}, "line 2"),
    ],
)
def test_a_column_without_numbers_gets_one_line(tmp_path, capsys, column, values, complaint):
    write_logged(tmp_path / "run", values)
    assert main(["report", "run", "--metric", column]) == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "report").exists()
