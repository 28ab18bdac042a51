"""What would be refused anyway never asks. `use` fails if a call does."""

import json
import re

from support.devices import POLICY, asks, is_online, thread_device, use
from support.model import shell
from support.waiting import eventually

from gsv.protocol import driver
from gsv.protocol.fs import MAX_FILE_BYTES


def test_a_tool_that_cannot_succeed_fails_at_once(me, model, box, work):
    (work / "d").mkdir()
    (work / "d/f").write_text("one one")
    for tool, arguments, words in (
        ("Read", {"path": "../missing"}, "No such file"),
        ("Read", {"path": ".env"}, "No such file"),
        ("Search", {"query": "x", "path": "../missing"}, "No such file"),
        ("Search", {"query": "a\nb", "path": ".."}, "one line at a time"),
        ("Edit", {"path": "../missing", "oldString": "a", "newString": "b"}, "No such file"),
        ("Edit", {"path": "d/f", "oldString": "two", "newString": "b"}, "is not in"),
        ("Edit", {"path": "d/f", "oldString": "one", "newString": "b"}, "2 times"),
        ("Write", {"path": "d", "content": "x"}, "directory"),
        ("Write", {"path": "d/f/g", "content": "x"}, "exists"),
        ("Delete", {"path": "missing"}, "No such file"),
        ("Delete", {"path": "d"}, "not empty"),
        ("Shell", {"input": "make", "cwd": "missing"}, "not a directory"),
        ("Shell", {"input": "make", "target": "nowhere"}, "no target"),
    ):
        assert words in use(me, model, tool, **arguments)


def test_a_write_over_an_unseen_change_fails_at_once(me, model, box, work):
    (work / "f").write_text("first")
    use(me, model, "Read", path="f")
    (work / "f").write_text("theirs")
    assert "changed since you last read it" in use(me, model, "Write", path="f", content="mine")


def test_input_for_a_command_that_has_ended_fails_at_once(me, model, box, work):
    me.answer(asks(me, model, "Shell", input="until [ -e go ]; do sleep 0.01; done", yieldMs=1))
    session_id = re.search(r"sessionId (\S+)\.", me.results()[-1])[1]
    (work / "go").touch()
    use(me, model, "Shell", input="", sessionId=session_id)
    assert "no more input" in use(me, model, "Shell", input="x\n", sessionId=session_id)


def test_a_copy_that_cannot_succeed_fails_at_once(me, model, box, work):
    (work / ".env").write_text("x")
    (work / "d/.env").mkdir(parents=True)
    with (work / ".large").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    for script, words in (
        ("cp box:../missing .", "No such file"),
        ("cp box:.. here", "is a directory"),
        ("cp box:.large .", "may have 64 MiB"),
        ("cp box:.env /etc/taken", "Permission denied"),
        ("cp box:.missing box:f", "No such file"),
        ("cp box:.env box:no/such/place", "No such file"),
        ("cp box:.env box:d", "directory"),
    ):
        model.script(shell(script))
        assert me.run().run, script
        assert words in me.results()[-1]


def test_an_offline_device_fails_at_once(me, model, box):
    box.close()
    eventually(lambda: not is_online(me, "box"))
    assert "offline" in use(me, model, "Shell", input="make")


def test_a_denial_does_not_tell_whether_the_file_exists(me, model, box):
    rule = {"match": "fs.read", "when": {"argPrefix": {"path": "~/private/"}}, "action": "deny"}
    me.set(POLICY, json.dumps({"rules": [rule]}))
    assert "denied" in use(me, model, "Read", path="~/private/missing")


def test_a_device_that_only_reads_refuses_a_change_at_once(me, model, work, monkeypatch):
    hello = driver.Hello
    with monkeypatch.context() as patch:
        patch.setattr(driver, "Hello", lambda implements, *rest: hello(["fs.read"], *rest))
        device = thread_device(me, "box", work)
    with device:
        assert "does not implement" in use(me, model, "Write", path="f", content="x")
        assert "does not implement" in use(me, model, "Shell", input="make")
