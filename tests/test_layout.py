"""The shape of the source."""

import grimp

from tests.jobs import ROOT


def test_no_two_files_import_each_other():
    graph = grimp.build_graph("tfrl", "mpi_launch", cache_dir=None)
    pairs = {(module, other) for module in graph.modules for other in graph.find_modules_directly_imported_by(module)}
    assert len(pairs) > 1000
    assert not sorted(pair for pair in pairs if pair[::-1] in pairs)


def test_td3_is_short_and_uses_public_names():
    lines = (ROOT / "examples/td3.py").read_text().splitlines()
    assert len(lines) < 60
    assert [line for line in lines if "import" in line] == ["import tfrl", "from tfrl.backend import tf"]
    assert not any("._" in line for line in lines)
