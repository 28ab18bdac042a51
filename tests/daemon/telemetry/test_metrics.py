import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from prometheus_client.openmetrics import parser as openmetrics
from prometheus_client.parser import text_string_to_metric_families
from support.devices import thread_device
from support.model import call, refuse, say, shell, tokens
from support.person import Person
from support.waiting import eventually

from gsv.protocol import accounts, oversight, proc
from gsv.protocol.errors import Forbidden, Unauthenticated


def get(kernel, token, path="/metrics", **headers):
    url = kernel.url.replace("ws://", "http://").removesuffix("/ws") + path
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with build_opener(ProxyHandler({})).open(Request(url, headers=headers)) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        with error:
            return error.code, error.read().decode()


@pytest.fixture
def token(me):
    return me.call(accounts.CreateToken("metrics"))


@pytest.fixture
def scrape(kernel, token):
    def scrape():
        families = text_string_to_metric_families(get(kernel, token.token)[1])
        samples = [sample for family in families for sample in family.samples]
        return {" ".join([name, *labels.values()]): value for name, labels, value, *_ in samples}

    return scrape


def test_only_a_metrics_token_or_an_administrators_reads_them(kernel, me, other, token):
    assert get(kernel, token.token)[0] == get(kernel, kernel.home.token.read_text())[0] == 200
    assert get(kernel, None)[0] == get(kernel, "wrong")[0] == 401
    for person, kind in ((me, "user"), (me, "node"), (other, "user")):
        assert get(kernel, person.call(accounts.CreateToken(kind)).token)[0] == 403
    with pytest.raises(Forbidden, match="administrator"):
        other.call(accounts.CreateToken("metrics"))
    me.call(accounts.RevokeToken(token.token_id))
    assert get(kernel, token.token)[0] == 401


def test_a_metrics_token_can_do_nothing_else(kernel, token):
    with pytest.raises(Unauthenticated, match="only reads /metrics"):
        Person.connect(kernel.url, token.token)
    for path in ("/v1/models", "/git/user/notes.git/info/refs?service=git-upload-pack"):
        assert get(kernel, token.token, path)[0] == 401


def test_work_is_counted_and_agrees_with_the_ledger(me, model, scrape):
    me.set("config/ai/prices", "mock=2.50/10/1.25")
    model.script(call("Write", path="a", content="x"), call("Read", path="gone"), say("ok", usage=tokens(900, 7, 400)))
    me.run()
    model.script(refuse(401, "No."))
    me.run()
    found, used = scrape(), me.call(oversight.GetUsage()).models[0]
    expected = {
        "gsv_runs_total answered ok": 1,
        "gsv_runs_total auth error": 1,
        "gsv_tool_calls_total ok fs.write": 1,
        "gsv_tool_calls_total failed fs.read": 1,
        "gsv_model_calls_total ok custom": 3,
        "gsv_model_calls_total auth custom": 1,
        "gsv_model_call_seconds_count custom": 4,
        "gsv_syscalls_total ok proc.send": 2,
        "gsv_syscalls_total failed fs.read": 1,
        "gsv_tokens_total cache_read": 400,
        "gsv_tokens_total input": used.input_tokens - 400,
        "gsv_tokens_total output": used.output_tokens,
        "gsv_cost_usd_total": pytest.approx(used.cost_usd),
        "gsv_connections": 1,
    }
    assert {name: found.get(name) for name in expected} == expected and used.cost_usd > 0
    positive = "gsv_commit_seconds_sum gsv_database_size_bytes process_resident_memory_bytes process_open_fds"
    assert all(found[name] > 0 for name in positive.split())
    assert scrape()["gsv_syscalls_total ok sys.usage"] == 1  # a read, which no commit carries
    eventually(lambda: scrape()["gsv_event_loop_lag_seconds_count"])


def test_what_waits_is_shown(me, model, scrape, tmp_path):
    me.sh("sched add --every 1h --name zebra 'hello'")
    me.put("/home/agent/a", "x")
    model.script(shell("rm a"))
    waiting = me.run()
    me.call(proc.Send("and then", conversation_id="default"))
    (tmp_path / "work").mkdir()
    with thread_device(me, "box", tmp_path / "work"):
        found = scrape()
    names = ("approvals_pending", "queue_length messages", "schedules", "devices online")
    assert [found[f"gsv_{name}"] for name in (*names, "syscalls_total asked shell.exec")] == [1] * 5
    me.answer(waiting)
    found = scrape()
    assert (found["gsv_approvals_pending"], found["gsv_approvals_closed_total approved"]) == (0, 1)


def test_nothing_that_anyone_wrote_becomes_a_label_in_either_format(kernel, me, model, token):
    me.set("config/ai/model", "zebra")
    model.script(call("zebra"), shell("zebra"), refuse(400, "zebra", code="zebra"))
    me.run("zebra")
    assert "zebra" not in get(kernel, token.token)[1]
    text = get(kernel, token.token, Accept="application/openmetrics-text; version=1.0.0")[1]
    assert "gsv_tool_calls" in [family.name for family in openmetrics.text_string_to_metric_families(text)]


def test_a_kernel_imports_neither_library_until_it_is_asked():
    program = "import sys, gsv.daemon.assembly; print({'prometheus_client', 'opentelemetry'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
