"""Several budgets, and other people's scores beside the runs'."""

import re
from pathlib import Path

import pytest

from tests.report.test_report import AWKWARD, table, write_run
from tfrl.cli import main
from tfrl.report import figures
from tfrl.report.published import SHIPPED, amount, read_published
from tfrl.studies.study import read_study

PLAIN = "method,task,frames,score\nTheirs,a-b,2k,10.5\nTheirs,a-b,4000,20\nTheirs,dmc/c-d,4000,40\nFinal,a-b,,7\n"
ENVS = ["dmc/a-b", "dmc/c-d"]


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for env, score in zip(ENVS, (100, 300), strict=True):
        write_run(tmp_path / "runs" / env, score, env=env, label="Ours")
    Path("theirs.csv").write_text(PLAIN + "Theirs,e-f,4000,99")


def test_budgets_and_methods_stand_side_by_side(capsys):
    assert main(["report", "--window=1", "--x=frames", "--published", "theirs.csv", "--at", "4k", "2000", "runs"]) == 0
    assert [line.split() for line in capsys.readouterr().out.splitlines()[:7]] == [
        ["Task", "Frames", "Ours", "Theirs", "Final"],
        ["dmc/a-b", "2,000", "50.0", "10.5", "–"],
        ["dmc/a-b", "4,000", "100", "20.0", "7.00"],
        ["dmc/c-d", "2,000", "150", "–", "–"],
        ["dmc/c-d", "4,000", "300", "40.0", "–"],
        ["Mean", "2,000", "100", "–", "–"],
        ["Mean", "4,000", "200", "30.0", "–"],
    ]
    assert table("scores", "frames", "mean") == [("2000", "50"), ("2000", "150"), ("4000", "100"), ("4000", "300")]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.strip().replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace(",", ";").replace("10.5", "10,5").replace("4000", "4.000").encode(),
        PLAIN.replace(",", "\t").replace("method", "Method").replace("4000", "4,000").encode(),
        PLAIN.replace(",", ", ").replace("\n", ",\n").encode(),
    ],
)
def test_a_file_as_people_save_it(content):
    Path("saved.csv").write_bytes(content)
    assert str(read_published(["saved.csv"], ENVS)) == str(read_published(["theirs.csv"], ENVS))


@pytest.mark.parametrize(
    ("content", "flags", "complaint"),
    [
        (PLAIN, [], "add --x frames"),
        (PLAIN + "Theirs,a-b,2000,1", ["--x=frames"], "2 values for Theirs"),
        (PLAIN + "Theirs,a-b,many,1", ["--x=frames"], "line 6: frames must be"),
        (PLAIN + "Theirs,a-b,3k,good", ["--x=frames"], "line 6: expected finite numbers"),
        (PLAIN + "Café,a-b,3k,1", ["--x=frames"], "line 6: .*UTF-8"),
        ("method,task,score\nTheirs,a-b,1\n", [], "lacks the column frames"),
        ("method,task,frames,score\nTheirs,x,1,1\n", [], "names x, which is no env of the runs"),
        (PLAIN, ["--at", "1G"], "--at needs a number"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(capsys, content, flags, complaint):
    Path("theirs.csv").write_bytes(content.encode("cp1252"))
    assert main(["report", "runs", "--published", "theirs.csv", *flags]) == 2
    assert re.search(complaint, capsys.readouterr().err)


def test_a_methods_name_stays_text():
    Path("theirs.csv").write_text('method,task,frames,score\n"' + AWKWARD.replace('"', '""') + '",a-b,,1\n')
    assert main(["report", "runs", "--published", "theirs.csv"]) == 0
    assert "<script>" not in Path("report/report.html").read_text()
    assert "\\input{" not in Path("report/table.tex").read_text()


@pytest.mark.parametrize(("score", "is_shown"), [(250, True), (5000, False)])
def test_a_published_score_does_not_squash_the_runs(monkeypatch, score, is_shown):
    drawn = []
    monkeypatch.setattr(figures, "_saved", lambda figure, _: drawn.append(figure) or b"")
    assert main(["report", "runs/dmc/a-b", "--window=1", "--published", f"dmc/a-b={score}"]) == 0
    (axes,) = drawn[0].axes
    assert (axes.get_ylim()[1] > score) == is_shown
    assert [text.get_text() for text in axes.texts] == ([] if is_shown else ["Off the scale\nPublished: 5,000"])


def test_the_shipped_scores_have_their_papers_means():
    def mean(name, method):
        envs = [line.split(",")[1] for line in SHIPPED[name].read_text().splitlines()[1:]]
        scores = [each.score for each in read_published([name], envs) if (each.method, each.frames) == (method, 1e6)]
        return len(scores), round(sum(scores) / len(scores))

    assert mean("natural-video", "DreamerPro") == (6, 558)
    assert [mean("stock", method) for method in ("MR.Q", "DreamerV3", "DrQ-v2")] == [(14, 791), (14, 741), (14, 661)]
    assert [amount(text) for text in ("100k", "1.5M", "1e6", "1_000")] == [1e5, 1.5e6, 1e6, 1e3]


def test_a_studys_labels_do_not_name_its_folders():
    Path("study.yaml").write_text("env: CartPole-v1\nseeds: 1\ngrid: {method: [{lr: 1, label: Fast}, {lr: 0.1}]}")
    cells = read_study(Path("study.yaml")).cells
    assert (cells[0].logdir.name, cells[0].settings["label"]) == ("lr=1,seed=0", "Fast")
