import logging
import os

import pytest
from hypothesis import settings

from tfrl.runtime.backend import claim_devices

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps decoded backgrounds out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFRL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def one_thread_a_worker():
    """Parallel workers have a core each, and spare threads and waiting ranks would spin on the others'."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        os.environ["MPIR_CVAR_ENABLE_HEAVY_YIELD"] = "1"
        claim_devices(threads=1, local_rank=0)


@pytest.fixture(autouse=True)
def own_logger(monkeypatch):
    """A command that runs in the test's process takes over tfrl's warnings, which later tests want to catch."""
    logger = logging.getLogger("tfrl")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)


def pytest_configure():
    os.environ["TFRL_XLA"] = "0"


@pytest.fixture(autouse=True)
def compiled_if_marked(request, monkeypatch):
    if request.node.get_closest_marker("xla"):
        monkeypatch.delenv("TFRL_XLA")
