import os

import pytest
from hypothesis import settings

from tfrl.runtime.backend import claim_devices

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

LONGEST_FILES = ["test_resume", "test_docs", "test_controllable", "test_contract", "test_install", "test_bonuses"]
LONGEST_FILES += ["test_cli", "test_two_ranks", "test_sweep", "test_off_policy"]


def pytest_collection_modifyitems(items):
    """Workers take whole files in this order. A long one that came last would leave the other workers idle."""
    places = {name: place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps decoded backgrounds out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFRL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def one_thread_a_worker():
    """Parallel workers have a core each, and TensorFlow's spare threads would spin on the others'."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        claim_devices(threads=1, local_rank=0)
