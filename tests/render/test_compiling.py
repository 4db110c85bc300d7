"""The disk cache of compiled kernels, tried on a copy of the package."""

import shutil
from pathlib import Path

import pytest

import tfrl
from tests.render.scenes import finish, start_python

DRAW = """
import hashlib
from tfrl.render import *
env, digest = load_suite().load("walker", "walk", task_kwargs={"random": 0}), hashlib.sha256()
renderer = make_renderer("fast", [env.physics], height=84, width=84, camera_id=0, scenery="floor")
for _ in range(2000):  # since a different rounding changes few pixels
    env.reset()
    digest.update(renderer.render([0]))
print("picture", digest.hexdigest())
"""
# An entry point that compiles in a moment, and calls into another file.
PROBE = """
from tfrl.runtime.kernels import entry_point
from tfrl.render.caster.maths import least

@entry_point
def probe(a, b):
    return least(a, b)
"""
CALL_PROBE = "from tfrl.render.caster.probe import probe; print('result', probe(1.0, 2.0))"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder from which Python imports a copy of the package that has no cache yet."""
    shutil.copytree(Path(tfrl.__file__).parent, tmp_path / "tfrl", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "tfrl/render/caster/probe.py").write_text(PROBE)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    return tmp_path


def test_the_cache_is_used_until_any_kernel_file_changes(site):
    assert "data saved" in finish(start_python(CALL_PROBE, site))
    again = finish(start_python(CALL_PROBE, site))
    assert "data loaded" in again and "result 1.0" in again
    maths = site / "tfrl/render/caster/maths.py"
    maths.write_text(maths.read_text().replace("a if a < b else b", "a + b"))
    assert "result 3.0" in finish(start_python(CALL_PROBE, site))


@pytest.mark.slow
@pytest.mark.parametrize("has_home", [True, False])
def test_kernels_run_from_a_folder_that_cannot_be_written(site, has_home):
    # Unlike permissions, a file in the place of the cache folder also stops root.
    (site / "tfrl/render/caster/__pycache__").touch()
    if not has_home:
        (site / "home").touch()
    output = finish(start_python(CALL_PROBE, site, XDG_CACHE_HOME=str(site / "home")))
    assert "result 1.0" in output
    assert ("data saved" in output) == has_home


@pytest.mark.full
def test_three_ranks_compile_once_and_draw_the_same_pictures(site):
    outputs = [finish(process) for process in [start_python(DRAW, site) for _ in range(3)]]
    assert sum(output.count("data saved") for output in outputs) == 1
    assert len({output.split("picture ")[1] for output in outputs}) == 1
