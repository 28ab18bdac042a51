import pytest
from services.net.web_site import Site


@pytest.fixture
def site(me):
    """A server of the test's own, which the address rules let agents reach."""
    me.set("config/net/allow_private", "127.0.0.1")
    with Site() as site:
        yield site
