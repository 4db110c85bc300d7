"""Runs that other programs and other releases wrote, damaged runs, and very many runs."""

import json

import numpy as np
import pytest

from tests.report.test_report import write_run
from tfrl.config import released
from tfrl.report import figures
from tfrl.report.analysis import Analysis, Options
from tfrl.report.runs import Run, find_runs


def write_monitor(folder, reward=1, env="CartPole-v1", start="#"):
    folder.mkdir(parents=True, exist_ok=True)
    header = start + json.dumps({"t_start": 0, "env_id": env})
    (folder / "0.monitor.csv").write_text(f"{header}\nr,l,t\n{reward},400,1\n{reward},800,2\n")


def analysed(folder, **assumed):
    runs, faults = find_runs([str(folder)], assumed)
    return Analysis(runs, Options(window=1), faults)


def scores(folder):
    return {method: each.tolist() for (_, method), each in analysed(folder).scores.items()}


@pytest.mark.parametrize(
    ("layout", "env"),
    [
        ("{algo}/CartPole-v1_{seed}", "CartPole-v1"),
        ("{algo}/ALE-Pong-v5_{seed}", "ALE/Pong-v5"),
        ("{algo}/CartPole-v1_{seed}_3f2b8c1e-9d4a-4b7e-8c21-5a6f0e9d7b13", "CartPole-v1"),
        ("{algo}/CartPole-v1/seed_{seed}", "CartPole-v1"),
        ("CartPole-v1/{algo}/{seed}", "CartPole-v1"),
    ],
)
def test_each_algorithms_folders_are_one_method(tmp_path, layout, env):
    for algo, reward in {"a2c": 10, "ppo": 500}.items():
        for seed in (1, 2):
            write_monitor(tmp_path / layout.format(algo=algo, seed=seed), reward + seed, env)
    assert scores(tmp_path) == {"a2c": [11, 12], "ppo": [501, 502]}


def test_a_zoo_folder_names_the_env_that_its_monitor_does_not(tmp_path):
    write_monitor(tmp_path / "sac/Hopper-v5_1", env="None")
    (tmp_path / "sac/Hopper-v5_1/Hopper-v5").mkdir()
    (tmp_path / "sac/Hopper-v5_1/Hopper-v5/args.yml").touch()
    assert list(analysed(tmp_path).groups) == [("Hopper-v5", "sac")]


@pytest.mark.parametrize(
    ("env", "start", "assumed", "steps", "frames"),
    [
        ("PongNoFrameskip-v4", "#", {}, 300, 1200),
        ("PongNoFrameskip-v4", "#", {"frame_skip": 3}, 400, 1200),
        ("PongNoFrameskip-v4", "#", {"env": "ALE/Pong-v5"}, 300, 1200),
        ("PongNoFrameskip-v4", "# ", {}, 1200, 4800),
        ("CartPole-v1", "#", {"frame_skip": 4}, 1200, 4800),
    ],
)
def test_stable_baselines_atari_lengths_are_frames(tmp_path, env, start, assumed, steps, frames):
    write_monitor(tmp_path / "dqn", env=env, start=start)
    analysis = analysed(tmp_path, **assumed)
    ((run,),) = analysis.groups.values()
    assert (run.length["steps"], run.length["frames"]) == (steps, frames)
    assert any("emulator frames" in caution for caution in analysis.cautions) == (frames == 1200)


def test_settings_of_another_release_still_tell_methods_apart(tmp_path):
    write_run(tmp_path / "a", 1, algo="muzero", simulations=[8, 8], tree={"depth": 3})
    write_run(tmp_path / "b", 2, algo="muzero", simulations=[50], tree={"depth": 3})
    assert scores(tmp_path) == {"simulations=8 8": [1], "simulations=50": [2]}


def test_a_run_from_before_a_setting_has_the_value_that_describes_it(tmp_path, monkeypatch):
    monkeypatch.setitem(released.BEFORE_THEY_EXISTED, "cliprange", 0.3)
    write_run(tmp_path / "a", 1)
    write_run(tmp_path / "b", 2, cliprange=0.3, seed=1)
    write_run(tmp_path / "c", 3, cliprange=0.1)
    write_run(tmp_path / "d", 4, algo="trpo")
    assert scores(tmp_path) == {"ppo, cliprange=0.3": [1, 2], "ppo, cliprange=0.1": [3], "trpo": [4]}


@pytest.mark.parametrize(("summary", "budget"), [(None, 1000), (None, 2000), ("\0\0", 1000)])
def test_a_run_without_a_summary_keeps_its_method_and_is_judged_by_its_log(tmp_path, summary, budget):
    write_run(tmp_path / "copy", 7, num_timesteps=budget)
    (tmp_path / "copy/summary.json").unlink()
    if summary:
        (tmp_path / "copy/summary.json").write_text(summary)
    assert scores(tmp_path) == {"ppo": [7]}
    assert find_runs([str(tmp_path)], {})[0][0].is_finished == (budget == 1000)


def test_another_programs_config_and_progress_do_not_make_a_tfrl_run(tmp_path):
    write_monitor(tmp_path / "td3")
    (tmp_path / "td3/config.yaml").write_text("agent: {lr: 1}")
    (tmp_path / "td3/progress.csv").write_text("time/total_timesteps,time/fps\n1,1\n")
    assert scores(tmp_path) == {"td3": [1]}


@pytest.mark.parametrize("name", ["config.yaml", "progress.csv", "monitor.csv"])
def test_a_damaged_run_is_named_and_left_out(tmp_path, name):
    write_run(tmp_path / "good", 1)
    write_run(tmp_path / "bad", 2)
    (tmp_path / "bad" / name).write_text("[not\nthis\n")
    assert scores(tmp_path) == {"ppo": [1]}
    assert analysed(tmp_path).cautions[0].startswith(f"Left out: {tmp_path / 'bad' / name}")


def test_the_work_of_comparing_and_drawing_follows_the_number_of_methods(tmp_path, monkeypatch):
    def run(score):
        clocks = dict.fromkeys(("steps", "frames", "time"), np.ones(1))
        length = dict.fromkeys(clocks, 1.0)
        return Run(tmp_path / str(score), f"m{score}", {"env": "A-v0"}, np.array([score]), clocks, length, True)

    analysis, drawn = Analysis([run(score) for score in range(200)], Options()), []
    assert len(analysis.improvements) == 15 * 14 // 2 + 185
    assert analysis.improvements["m199", "m0"].value == analysis.improvements["m186", "m185"].value == 1
    monkeypatch.setattr(figures, "_saved", lambda figure, kind: drawn.append(figure) or b"")
    figures.draw_figures(analysis)
    names = [text.get_text() for text in drawn[0].legends[0].get_texts()]
    assert names == [*(f"m{score}" for score in range(172, 200)), "172 more"]
