import pytest
from server.console.browser import page  # noqa: F401
from server.console.visitor import signed_in


@pytest.fixture
def console(me):
    return signed_in(me)
