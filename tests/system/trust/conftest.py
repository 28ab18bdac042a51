import pytest
from device.conftest import box, own_home, work  # noqa: F401
from services.net.conftest import site  # noqa: F401
from services.net.web_site import Site
from support.model import shell
from support.person import AGENT_HOME


@pytest.fixture
def sites():
    with Site() as one, Site() as two, Site() as three:
        yield one, two, three


@pytest.fixture
def ask(me, model):
    """Sends a request, which the agent answers by running the scripts in turn. Returns the questions that it raised."""
    me.set("config/net/allow_private", "127.0.0.1 localhost")

    def send(request, *scripts, decision="approve", pid=None):
        model.script(*(shell(script) if isinstance(script, str) else script for script in scripts), "done")
        state, questions = me.run(request, pid), []
        while state.pending_hil:
            questions.append(state.pending_hil)
            state = me.answer(state, decision)
        assert state.run.status == "ok"
        return questions

    return send


@pytest.fixture
def diary(me):
    me.put("~/diary.md", "PRIVATE7Q")
    me.put(f"{AGENT_HOME}/old.md", "x")
    return "/home/user/diary.md"
