import re
import time

import pytest
from support.model import call, shell
from support.person import AGENT_HOME
from support.waiting import eventually

from gsv.protocol import fs, proc
from gsv.protocol.errors import NotFound
from gsv.protocol.shell import INTERRUPT, Exec
from gsv.runtime.shell.real import session
from gsv.runtime.shell.real.sessions import Sessions
from gsv.runtime.shell.real.staging import Staging

pytestmark = pytest.mark.usefixtures("real_shell")

WAITING = "echo one; echo made > f; until [ -e /tmp/go ]; do sleep 0.02; done; echo two"


def poll(request):
    """It waits for the end, however slow the machine is."""
    return call("Shell", sessionId=re.findall(r"sessionId ([\w:-]+)\.", str(request.messages))[-1], yieldMs=20_000)


@pytest.fixture(autouse=True)
def soon(monkeypatch):
    monkeypatch.setattr(session, "_YIELD_MS", 1000)


def started(me, script=WAITING):
    me.sh("true")
    result = me.call(Exec(script, yield_ms=1))
    while result.status == "running" and not result.output:
        result = me.call(Exec("", session_id=result.session_id, yield_ms=50))
    assert (result.status, result.output, me.cat("f")) == ("running", "one\n", None)
    return result.session_id


def test_a_poll_returns_the_rest_and_saves_the_files(me):
    session_id = started(me)
    me.put("/tmp/go", "")
    result = me.call(Exec("", session_id=session_id))
    assert (result.status, result.output, me.cat("f")) == ("completed", "two\n", "made\n")


def test_an_append_stands_when_it_crosses_news_of_its_file(me, monkeypatch):
    def provide_late(staging, path, *version):
        time.sleep(1 if path.endswith("/log") else 0)  # the script cannot be signalled while the kernel is here
        return provide(staging, path, *version)

    provide = Staging.provide
    me.put("log", "old\n")
    script = "echo one; until [ -e /tmp/go ]; do sleep 0.02; done; sleep 0.8; name=log; echo mine >> $name"
    session_id = started(me, script)
    monkeypatch.setattr(Staging, "provide", provide_late)
    me.put("/tmp/go", "")
    me.call(Exec("", session_id=session_id, yield_ms=300))
    me.call(fs.Write("log", "theirs\n", append=True))
    me.call(Exec("", session_id=session_id))
    assert me.cat("log") == "old\ntheirs\nmine\n"


def test_an_interrupted_script_saves_nothing_and_only_its_starter_reaches_it(me, other):
    session_id = started(me)
    with pytest.raises(NotFound):
        other.call(Exec(INTERRUPT, session_id=session_id))
    assert me.call(Exec(INTERRUPT, session_id=session_id)).exit_code == 130
    with pytest.raises(NotFound, match="no running script"):
        me.call(Exec("", session_id=session_id))
    assert me.cat("f") is None


def test_a_question_at_the_end_of_a_polled_script_shows_the_script(me, model):
    me.put(f"{AGENT_HOME}/old", "old")
    model.script(shell(f"rm old; {WAITING}"), lambda request: (me.put("/tmp/go", ""), poll(request))[1], "done")
    with me.token_client() as client:
        waiting = client.run()
    assert "rm old" in waiting.pending_hil.preview
    me.answer(waiting)
    assert me.results()[-1].endswith("two")
    assert (me.cat(f"{AGENT_HOME}/old"), me.cat(f"{AGENT_HOME}/f")) == (None, "made\n")


def test_an_agent_that_stopped_polling_is_told_when_its_script_ends(me, model):
    model.script(shell(WAITING), "It is running.", poll, "It is done.")
    assert me.chat("go") == "It is running."
    me.put("/tmp/go", "")
    eventually(lambda: me.cat(f"{AGENT_HOME}/f") == "made\n")


def test_a_script_ends_with_its_process(me, model, kernel):
    model.script(shell(WAITING), "It is running.")
    pid = me.spawn()
    me.chat("go", pid)
    me.call(proc.Kill(pid))
    eventually(lambda: not kernel._kernel.service(Sessions)._by_id)
