"""The manual must describe the product as it is."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.jobs import read_table
from tests.jobs import ROOT, execute
from tfrl.config.reading.files import read_layers
from tfrl.config.reference import reference_page
from tfrl.config.resolve import merge
from tfrl.envs import write_animation
from tfrl.rundir.summary import read_summary
from tfrl.studies.study import read_study

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("example", blocks("python-api.md", "python"), ids=range(2))
def test_the_api_examples_run(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example, names)
    assert 0 < names["agent"].num_timesteps < 100_000


def test_the_parts_on_the_page_of_plugins_train():
    import tfrl
    from tfrl.backend import keras, tf

    names = {"tfrl": tfrl, "keras": keras, "tf": tf}
    for block in blocks("plugins.md", "python"):
        exec(block if block.startswith(("class Surprise", "def ")) else "", names)
    rows = []
    tfrl.PPO(env="CartPole-v1", config="debug", curiosity=names["Surprise"]).learn(256, callback=rows.append)
    assert rows[0]["surprise/loss"] > 0
    assert names["small_cnn"]()(tf.zeros((1, 84, 84, 9))).shape == (1, 64)


def test_the_example_settings_file_is_read(tmp_path):
    (tmp_path / "example.yaml").write_text(*blocks("settings.md", "yaml"))
    found = merge(read_layers({"config": tmp_path / "example.yaml"}))
    assert found.items() >= {"env": "Pendulum-v1", "num_timesteps": 10**6, "max_grad_norm": None}.items()


def test_the_walk_through_a_batch_names_at_most_twelve_files():
    names = re.findall(r"^## \d+\. \[.*?\]\((.*?)\)", (ROOT / "docs/one-batch.md").read_text(), re.MULTILINE)
    assert (names[0], names[-1]) == ("../configs/default.yaml", "../tfrl/optim/optimizer.py")
    assert len(set(names)) <= 12


def test_the_settings_reference_is_current():
    assert (ROOT / "docs/settings-reference.md").read_text() == reference_page()


@pytest.mark.full
def test_the_example_study_is_valid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.yaml").write_text(*blocks("studies.md", "yaml"))
    assert len(read_study(tmp_path / "example.yaml").cells) == 120


@pytest.mark.full
def test_the_studies_of_the_recipes_are_valid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for shade, split in enumerate(("train", "test")):
        write_animation(f"clips/{split}/a.mp4", [np.full((16, 16, 3), 99 * shade, np.uint8)] * 20, 10)
    studies = sorted(ROOT.glob("benchmarks/*/*.yaml"))
    assert [len(read_study(path).cells) for path in studies] == [8, 6, 14, 18, 2, 6, 6, 18, 18, 6]


@pytest.mark.slow
@pytest.mark.xla
def test_the_tutorial_runs_as_typed(tmp_path):
    install, *steps = blocks("tutorial.md", "sh")
    assert install.startswith("make install")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    for step in steps:
        result = execute(["bash", "-e", "-c", step], cwd=tmp_path, env={"PATH": path})
        assert result.returncode == 0, result.stderr
    assert read_summary(tmp_path / "runs/first")["episode_return"] > 100
    assert "visits/reward" in read_table(tmp_path / "runs/mine/progress.csv")[0]
    assert len(read_table(tmp_path / "report/runs.csv")) == 8
    assert "curiosity=mine.py:Visits" in (tmp_path / "report/report.html").read_text()
    assert all(read_summary(run)["episode_return"] > -180 for run in tmp_path.glob("runs/study/curiosity=mine*"))
    assert all((tmp_path / name).exists() for name in ("first.gif", "preview.png", "report/curves.pdf"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
