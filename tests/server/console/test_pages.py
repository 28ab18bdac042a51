import html
import json
import re
import shlex
import sys
from urllib.parse import quote, urldefrag

import pytest
from support.devices import thread_device
from support.model import Pause, call, shell
from support.waiting import eventually

from gsv.protocol import conversations, devices, fs, notices, oversight, packages, proc, sched

MARKUP = '"><b id=injected>x</b>'
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def editor(console, path):
    [form] = console.page(f"/files?edit=1&path={quote(path)}").xpath("//form[@action='/files/save']")
    return dict(form.fields) | {"text": form.fields["text"].removeprefix("\n")}


def test_every_linked_page_renders_and_text_stays_text(console, me, other, model, tmp_path):
    model.script(call("Write", path=f"{MARKUP}.md", content=MARKUP), MARKUP, "more", shell(f"rm -r ~/*id=* # {MARKUP}"))
    pid = me.spawn(label=MARKUP)
    me.run(MARKUP, pid)
    me.run("again", pid)
    me.call(conversations.Compact(pid, keep_last=1, summary=MARKUP))
    assert me.run("delete it", pid).pending_hil
    me.run(MARKUP)
    me.call(proc.Reset())
    me.put("~/knowledge/a.md", f"# {MARKUP}")
    me.put("/home/agent/context.d/a.md", f"</textarea>{MARKUP}")
    me.call(fs.Share("~/knowledge", "other"))
    me.call(notices.Notify(MARKUP, MARKUP))
    me.call(oversight.AddGrant("command", MARKUP))
    me.call(sched.Run(me.call(sched.Add("a", sched.Cron("@daily"), sched.ReminderTarget(MARKUP))).id, "force"))
    me.call(packages.Add(example="morning-brief"))
    device = thread_device(me, "laptop", tmp_path / "laptop")
    me.call(devices.UpdateDevice("laptop", MARKUP, MARKUP))

    seen, pending = set(), ["/chat", "/files/search?q=injected", "/chat/search?q=injected"]
    while pending:
        seen.add(path := pending.pop())
        page = console.page(path)
        assert not page.xpath("//*[@id='injected' or @style] | //script[not(@src)]"), path
        for target in page.xpath("//a[not(@download)]/@href"):
            target = urldefrag(target).url
            is_far = target.startswith("/files?") and not target.startswith("/files?path=/home/")
            if target and not is_far and target not in (*seen, *pending):
                pending.append(target)
    device.close()
    assert all(any(part in path for path in seen) for part in ("/segments/", "/archives/", "/policy", "/jobs", "/mcp"))
    assert "script-src 'self';" in console.get("/chat").headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "path", ["/chat/x?before=x", "/chat?after=99", "/files?path=%00", "/usage?from=soon", "/schedules?offset=-1"]
)
def test_a_bad_address_gets_a_page_that_says_why(console, path):
    response = console.get(path)
    assert response.status in (400, 404) and b"Back to chat" in response.data


def test_an_edit_keeps_line_ends_and_never_overwrites_a_newer_version(console, me):
    for stored in ("\nfirst\n", "\ufeffa\r\nb\r\n"):
        me.put("~/note.md", stored)
        form = editor(console, "~/note.md")
        saved = console.do("/files/save", **form | {"text": form["text"].replace("\n", "\r\n") + "é"})
        assert me.cat("~/note.md") == f"{stored}é"
    assert console.post("/files/save", **form).status == 409
    console.do("/files/save", **form | saved["fields"])
    me.put("~/mixed.txt", "a\r\nb\n")
    assert "cannot be edited here" in console.text("/files?path=mixed.txt")


def test_uploads_replace_nothing_unasked_and_come_back_as_downloads(console, me):
    page = b"<script>alert(1)</script>\r\n\xff" * 100_000
    assert console.upload("/files/upload", {"é a.html": page}, folder="~").status == 200
    assert console.upload("/files/upload", {"é a.html": b"new"}, folder="~").status == 409
    assert console.upload("/files/upload", {"..": b"new"}, folder="~").status == 400
    got = console.get(f"/files/download?path={quote('é a.html')}")
    assert (got.data, got.headers["Content-Type"]) == (page, "application/octet-stream")
    assert got.headers["Content-Disposition"] == "attachment; filename*=UTF-8''%C3%A9%20a.html"
    console.upload("/files/upload", {"é a.html": b"new"}, folder="~", replace="on")
    assert me.cat("é a.html") == "new"


def test_an_image_reaches_the_model_and_another_file_the_agents_reach(console, me, model):
    model.script(lambda request: call("Read", path=request.said[-1].rpartition("file: ")[2].strip()))
    started = console.upload("/chat/new", {"a.png": PNG, "list.txt": b"ferns"}, message="Look")
    pid = started.answer["go"].rpartition("/")[2]
    me.settle(pid)
    assert me.history(pid, "user")[0].images == 1 and "ferns" in me.results(pid)[0]


def test_fork_undo_and_stop(console, me, model):
    model.script(shell("echo 1 > a; echo 2 > b"), "first", "second", pause := Pause())
    pid = me.spawn()
    me.run("one", pid)
    me.run("two", pid)
    forked = console.text(console.do(f"/chat/{pid}/fork", through=me.history(pid, "assistant")[1].id)["go"])
    assert "first" in forked and "second" not in forked

    [form] = console.page(f"/chat/{pid}/changes").xpath("//main//form")
    console.do(form.action, run=form.fields["run"], **{"keep:/home/agent/b": "on"})
    assert (me.cat("/home/agent/a"), me.cat("/home/agent/b")) == (None, "2\n")

    console.do(f"/chat/{pid}/send", message="three")
    pause.reached()
    console.do(f"/chat/{pid}/stop")
    pause.release()
    assert me.settle(pid).run.status == "aborted"


def test_a_failed_run_says_why_in_the_chat(console, me):
    me.set("config/ai/budget/daily_tokens", 1)
    me.run()
    assert "budget" in console.page("/chat").xpath("string(//div[@class='failure']/p)")


def test_an_agent_gets_its_own_model_budget_and_policy(console, me, model):
    console.do("/agents", username="editor", persona="You edit prose.")
    console.do("/settings/model", account="editor", model="mock")
    console.do("/settings/config", key="users/editor/ai/budget/daily_usd", value="2")
    assert console.post("/settings/config", key="users/editor/ai/tools/approval", value="{").status == 400
    console.do("/settings/config", key="users/editor/ai/tools/approval", value='{"default": "deny"}')
    assert "deny" in console.do("/agents/editor/rehearse", script="ls")["html"]
    assert me.get("users/editor/ai/budget/daily_usd") == "2"
    shown = console.page("/agents/editor/prompt").xpath("//pre")[0].text
    assert shown == me.call(proc.Context(run_as="editor")).prompt and "You edit prose." in shown


def test_the_pairing_command_connects_a_device_that_can_then_be_shared(console, me, other, tmp_path):
    shown = console.do("/devices", id="laptop", address=console.origin)["html"]
    token, _, _, url, *_ = shlex.split(html.unescape(re.search("<code>(.*?)</code>", shown)[1]))
    device = thread_device(me, "laptop", tmp_path / "laptop", url=url, token=token.partition("=")[2])
    console.do("/devices/laptop/share", account="other", on=1)
    assert other.call(devices.ListDevices()).devices[0].online and "own machine" in shown
    device.close()


def test_a_schedule_is_retimed_and_a_job_says_why_it_waits(console, me):
    big = me.call(sched.Add("big", sched.Every(3_600_000), sched.CommandTarget("ls"), memory_bytes=2**50))
    console.do(f"/schedules/{big.id}", text="pwd", repeat="weekdays", time="07:05", timezone="Asia/Tokyo")
    assert "On weekdays at 07:05, Asia/Tokyo" in console.text("/schedules")
    assert me.call(sched.List()).schedules[0].target.command == "pwd"
    assert me.call(sched.Jobs("big")).jobs[0].start_reason[:20] in console.text("/schedules/jobs")


def test_packages_servers_and_tokens_are_managed(console, me):
    console.do("/settings/packages", example="morning-brief")
    [form] = console.page("/settings/packages").xpath("//form[contains(@action, '/approve')]")
    console.do(form.action, **form.fields)
    console.do("/settings/packages/morning-brief/enable")
    assert me.call(packages.List()).packages[0].state == "enabled"

    console.do("/settings/mcp", name="time", kind="program", command=f"{sys.executable} -m mcp_server_time")
    assert "get_current_time" in console.do("/settings/mcp/time/tools")["html"]
    assert "2 tools" in console.text("/settings/mcp")

    assert "gsv_user_" in console.do("/settings/tokens", label="for a script", days=30)["html"]
    console.do(console.page("/settings/tokens").xpath("//tr[contains(., 'for a script')]//form/@action")[0])
    assert "for a script" not in console.text("/settings/tokens")


def test_long_lists_come_in_pages_that_miss_nothing(console, me):
    me.call(fs.Put([fs.Upload(f"~/many/{number:03}") for number in range(250)]))
    names, pending = [], ["/files?path=many"]
    while pending:
        page = console.page(pending.pop())
        names += [each.text_content() for each in page.find_class("entry")]
        pending += page.xpath("//a[text()='Next']/@href")
    assert names == [f"{number:03}" for number in range(250)]


def test_a_listener_hears_of_a_notice(console, me):
    with console.listen() as socket:
        socket.recv(10)
        me.call(notices.Notify("Water the plants."))
        eventually(lambda: json.loads(socket.recv(10))["changed"])
    assert console.page("/inbox/count").get_element_by_id("badge").text == "1"
    console.do("/inbox/read")
    assert me.call(notices.List()).unread == 0


def test_a_refused_field_is_named_in_plain_words(console):
    reminder = {"name": "plants", "repeat": "every", "every": "1h", "kind": "reminder", "text": "Water them."}
    refused = [
        console.post("/settings/tokens", label="x" * 5000),
        console.post("/settings/tokens", days="9" * 15),
        console.post("/schedules", **reminder | {"name": "x" * 5000}),
    ]
    assert [each.answer["error"].partition(".")[0] for each in refused] == [
        "The field “label” is too long",
        "The field “expires at” is too large",
        "The field “name” is too long",
    ]


def test_a_cost_that_is_unknown_is_not_shown_as_nothing(console, me):
    assert "Cost, last 30 days$0.00" in console.text("/usage")
    me.chat("hello")
    assert "Cost, last 30 daysunknown" in console.text("/usage")
