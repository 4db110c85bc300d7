import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps decoded backgrounds out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFRL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
