import pytest
from services.net.web_site import Site
from support.model import shell


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def agent(me, model):
    """Has the personal agent run a script, with loopback allowed. Returns what the run came to."""
    me.set("config/net/allow_private", "127.0.0.1 localhost")

    def run(script, pid=None):
        model.script(shell(script))
        return me.run("go", pid)

    return run
