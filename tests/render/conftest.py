import pytest

from tfrl.render import gl_unavailable


@pytest.fixture
def gl():
    """Skips a test that needs GL on a machine without it."""
    if reason := gl_unavailable():
        pytest.skip(f"needs GL: {reason}")


@pytest.fixture(params=["fast", "gl"])
def choice(request):
    """Runs a test once for each renderer."""
    if request.param == "gl":
        request.getfixturevalue("gl")
    return request.param
