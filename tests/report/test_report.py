import csv
import json
import re
from pathlib import Path

import pytest

from tfrl.cli import main
from tfrl.config.reading import files
from tfrl.report import figures

AWKWARD = '=cmd|<script>alert("x")</script> & 50% $a_b$ \\input{x} é'


def write_run(folder, score, steps=1000, stopped="finished", **settings):
    """Ten steps an episode and two episodes an iteration. Returns climb to `score` at step 1,000."""
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(files.dump({"algo": "ppo", "env": "dmc/a-b", "seed": 0} | settings))
    (folder / "summary.json").write_text(json.dumps({"format_version": 1, "stopped": stopped}))
    rows = (f"{step},{4 * step},{step / 100},{step // 10}\n" for step in range(20, steps + 1, 20))
    (folder / "progress.csv").write_text("timesteps,frames,wall_time,episodes\n" + "".join(rows))
    episodes = (f"{score * step / 1000},10,{step / 100}\n" for step in range(10, steps + 1, 10))
    (folder / "monitor.csv").write_text("#{}\nr,l,t\n" + "".join(episodes))


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert main(["report", *arguments, "--window=1"]) == 0
        return capsys.readouterr().err

    return run


def table(name, *columns):
    with Path(f"report/{name}.csv").open(encoding="utf-8") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def test_runs_are_grouped_by_the_settings_that_matter_and_scored(tmp_path, report):
    for env, gamma in [("dmc/a-b", 0.9), ("dmc/c-d", 0.99)]:
        for seed in range(3):
            common = {"env": env, "gamma": gamma, "seed": seed, "threads": 1 + seed, "exp_name": f"try {seed}"}
            write_run(tmp_path / f"runs/{env}/ppo{seed}", 100 + seed, lr=0.1, lam=0.95, **common)
            write_run(tmp_path / f"runs/{env}/fast{seed}", 200 + seed, lr=0.2, lam=0.95, **common)
            write_run(tmp_path / f"runs/{env}/trpo{seed}", 101 + seed, algo="trpo", lam=0.98, **common)
    assert report("runs", "--x", "frames") == ""
    expected = [("ppo, lr=0.1", "101"), ("ppo, lr=0.2", "201"), ("trpo", "102")]
    assert table("scores", "method", "mean") == 2 * expected
    assert table("aggregates", "method", "interquartile_mean") == expected
    assert ("ppo, lr=0.1", "2000", "50.5", "3") in table("curves", "method", "frames", "mean", "runs")
    chances = {
        (first, second): float(chance)
        for first, second, chance in table("improvement", "method", "over", "probability")
    }
    assert chances["trpo", "ppo, lr=0.1"] == pytest.approx(7 / 9)
    for name, start in [("curves.png", b"\x89PNG"), ("curves.pdf", b"%PDF"), ("comparison.pdf", b"%PDF")]:
        assert (tmp_path / "report" / name).read_bytes().startswith(start)


def test_missing_seeds_unfinished_runs_and_unequal_budgets_are_flagged(tmp_path, report):
    for seed in range(3):
        write_run(tmp_path / f"runs/long{seed}", 100, steps=2000, seed=seed, curiosity="db")
    write_run(tmp_path / "runs/short", 50, curiosity="rnd")
    write_run(tmp_path / "runs/killed", 50, steps=400, stopped=None, seed=2, curiosity="rnd")
    write_run(tmp_path / "runs/starting", 50, steps=0, stopped=None, seed=1, curiosity="rnd")
    warnings = report("runs")
    for caution in (
        "2 of 3 runs; it lacks seed 1",
        "killed has reached 400 steps, and has no score",
        "scored at 1,000",
    ):
        assert caution in warnings
        assert caution in (tmp_path / "report/report.html").read_text()
    assert "starting has no episode" in warnings
    assert table("scores", "runs", "mean") == [("3", "100"), ("1", "50")]
    report("runs", "--at", "400")
    assert table("scores", "runs", "mean") == [("3", "40"), ("2", "20")]


def test_a_study_full_of_gaps_stays_readable(tmp_path, report):
    for place, algo in enumerate(["a2c", "a3c", "acktr", "ddpg", "dqn", "ppo", "sac"]):
        write_run(tmp_path / f"runs/{algo}", 1, algo=algo, env=f"dmc/a-{place % 3}")
    warnings = report("runs")
    assert "a2c has none on dmc/a-1 or dmc/a-2" in warnings
    assert warnings.count("Missing runs") == 7
    assert "<summary>2 more</summary>" in (tmp_path / "report/report.html").read_text()
    assert "1.00 & -- & -- & 1.00" in (tmp_path / "report/table.tex").read_text()


def test_other_programs_monitor_files_join_the_same_task(tmp_path, report):
    write_run(tmp_path / "own", 100, steps=40, env="CartPole-v1")
    for seed in (1, 2):
        (folder := tmp_path / f"peers/PPO_{seed}").mkdir(parents=True)
        stable_baselines = (
            '#{"t_start": 100.0, "env_id": "CartPole-v1"}\r\nr,l,t,is_success\r\n1,10,1,True\r\n7,10,9,False\r\n'
        )
        (folder / "0.monitor.csv").write_text(stable_baselines + "3,", "utf-8-sig")
        (folder / "1.monitor.csv").write_text('# {"t_start": 105.0, "env_id": null} \nr,l,t\n2,10,1\n\n5,10,5\n')
    report("own", "peers")
    assert table("scores", "task", "method", "runs", "mean") == [
        ("CartPole-v1", "PPO", "2", "5"),
        ("CartPole-v1", "ppo", "1", "4"),
    ]
    report("SB3=peers", "--x=frames", "--assume", "frame_skip=4", "--at=120")
    assert table("scores", "method", "mean") == [("SB3", "7")]


def test_tasks_on_different_scales_count_alike(tmp_path, report):
    for env, best in [("CartPole-v1", 1), ("Hopper-v5", 1000)]:
        write_run(tmp_path / f"runs/{env}/a", best, env=env, algo="a2c")
        write_run(tmp_path / f"runs/{env}/b", best / 2, env=env)
    report("runs")
    assert [float(each) for (each,) in table("aggregates", "interquartile_mean")] == pytest.approx([1, 0.5], abs=0.01)


def test_names_stay_text(tmp_path, report):
    write_run(tmp_path / "runs/<b>a", 1, env=AWKWARD)
    write_run(tmp_path / "runs/b", 2, env=AWKWARD, steps=500, stopped=None, resource_files=[AWKWARD])
    write_run(tmp_path / "other", 2, env=AWKWARD)
    report("runs", "_@$^=other", "--title", AWKWARD)
    page, latex = (tmp_path / "report/report.html").read_text(), (tmp_path / "report/table.tex").read_text()
    assert not re.search(r"<script|<b>|src=\"(?!data:)|href=", page)
    assert "&lt;script&gt;" in page
    assert r"\& 50\% \$a\_b\$ \textbackslash{}input\{x\} é" in latex
    assert table("scores", "task", "method")[0] == (f"'{AWKWARD}", "_@$^")


@pytest.mark.parametrize(
    ("arguments", "content", "complaint"),
    [
        (["nowhere"], "", "there is no run at nowhere"),
        (["peer"], "reward,l,t\n1,10,1\n", "lacks the column r"),
        (["peer"], "r,l,t\n1,10,1\nnan,10,2\n", "line 3"),
        (["peer"], "r,l,t\n#N/A,10,1\n1,10,2\n", "line 2"),
        (["peer"], "r,l,t\n1,5,10,1\n", "line 2"),
        (["peer"], "r,l,t\n", "no episode has ended"),
        (["peer", "--panels", "img_sorce"], "", "did you mean img_source"),
        (["peer", "--published", "x=1"], "r,l,t\n1,10,1\n", "names x, which is no env"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, content, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "peer").mkdir()
    (tmp_path / "peer/monitor.csv").write_text(content)
    assert main(["report", *arguments]) == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "report").exists()


def test_the_panels_of_an_env_share_a_column_and_a_scale(tmp_path, report, monkeypatch):
    for env, score in [("dmc/a-b", 100), ("dmc/c-d", 400), ("dmc/e-f", 900)]:
        write_run(tmp_path / f"runs/{env}/plain", score, env=env, img_source="none")
        write_run(tmp_path / f"runs/{env}/video", score / 2, env=env, img_source="video")
    drawn = []
    monkeypatch.setattr(figures, "_saved", lambda figure, kind: drawn.append(figure) or b"")
    report("runs", "--panels", "img_source")
    top, bottom = drawn[0].axes[:3], drawn[0].axes[3:]
    assert [axes.get_title() for axes in top] == [f"dmc/{task}, img_source=none" for task in ("a-b", "c-d", "e-f")]
    assert [axes.get_ylim() for axes in top] == [axes.get_ylim() for axes in bottom]
    assert top[0].get_ylim()[1] < 200 < top[1].get_ylim()[1]


def test_a_repeated_flag_adds_to_the_first(tmp_path, report, monkeypatch):
    monkeypatch.setattr(figures, "_saved", lambda figure, kind: b"")
    for env in ("dmc/a-b", "dmc/c-d"):
        write_run(tmp_path / "runs" / env[4:], 1, env=env)
    report("runs", "--published", "dmc/a-b=123", "--published", "dmc/c-d=456")
    assert re.search("123.*456", Path("report/table.tex").read_text(), re.DOTALL)
    assert main(["report", "runs", "--published", "dmc/a-b=123", "dmc/a-b=456"]) == 2
