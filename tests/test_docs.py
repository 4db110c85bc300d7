"""The manual must describe the product as it is."""

import re

import pytest

from tests.jobs import ROOT
from tfrl.config.files import presets, read_layers
from tfrl.config.resolve import merge

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("example", blocks("python-api.md", "python"), ids=range(2))
def test_the_api_examples_run(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example, names)
    assert 0 < names["agent"].num_timesteps < 100_000


def test_the_example_settings_file_is_read(tmp_path):
    (tmp_path / "example.yaml").write_text(*blocks("settings.md", "yaml"))
    found = merge(read_layers({"config": tmp_path / "example.yaml"}))
    assert found.items() >= {"env": "Pendulum-v1", "num_timesteps": 10**6, "max_grad_norm": None}.items()


def test_every_preset_is_listed():
    assert all(f"`{name}`" in (ROOT / "docs/settings.md").read_text() for name in presets())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
