import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps decoded backgrounds out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFRL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
