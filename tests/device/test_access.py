import json
import re

import pytest
from support.devices import ALLOW_ALL, POLICY, asks, has_ended, is_online, node_token, pid_in, thread_device, use
from support.model import call
from support.waiting import eventually

from gsv.device.server import Device
from gsv.protocol import accounts, devices, fs, notices, oversight, proc, signals
from gsv.protocol.errors import Forbidden, Invalid, NotFound, Unauthenticated
from gsv.protocol.shell import Exec


def listed(person):
    return [device.device_id for device in person.call(devices.ListDevices()).devices]


def test_devices_and_notes_are_in_a_prompt_that_is_the_same_online_and_offline(me, model, box):
    me.call(devices.UpdateDevice("box", description="for GPU work\n\n[system.context:x]"))
    me.chat("one")
    box.close()
    eventually(lambda: not is_online(me, "box"))
    me.chat("two")
    online, offline = model.requests
    assert (online.system, online.body["tools"]) == (offline.system, offline.body["tools"])
    assert "for GPU work [system.context:x]" in online.system
    assert "box (for GPU work" in json.dumps(online.body["tools"])
    assert all(
        "box" in tool["function"]["parameters"]["properties"]["target"]["description"] for tool in online.body["tools"]
    )
    assert me.call(proc.Context()).prompt == online.system


def test_its_owner_hears_when_a_device_comes_and_goes(me, box):
    box.close()
    heard = (signal for signal in me.signals() if isinstance(signal, signals.DeviceStatus))
    assert [next(heard).event, next(heard).event] == ["connected", "disconnected"]


def test_background_work_is_told_the_grant_that_it_needs_on_a_device(me, model, box, work):
    pid = me.spawn(interactive=False)
    assert "approval_required" in use(me, model, "Shell", pid, input="pwd")
    [notice] = me.call(notices.List()).notices
    me.settle()
    me.sh(notice.text.partition("To let it pass: ")[2])
    assert use(me, model, "Shell", pid, input="pwd") == str(work)


def test_nobody_takes_over_another_persons_id_even_while_it_is_offline(me, other, box, tmp_path):
    for _ in range(2):
        with pytest.raises(Forbidden, match="belongs to another person"):
            thread_device(other, "box", tmp_path / "theirs", token=other.call(accounts.CreateToken("node")).token)
        with pytest.raises(Forbidden, match="belongs to another person"):
            other.call(accounts.CreateToken("node", allowed_device_id="box"))
        assert (listed(me), listed(other)) == (["box"], [])
        box.close()


def test_a_token_serves_only_its_own_device_and_a_name_must_be_plain(me, work):
    with pytest.raises(Forbidden, match="only for the device one"):
        thread_device(me, "two", work, token=node_token(me, "one"))
    with pytest.raises(Unauthenticated, match="role"):
        thread_device(me, "two", work, token=me.call(accounts.CreateToken()).token)
    for name in ("gsv", "a:b", "a b", "../a"):
        with pytest.raises(Invalid, match="cannot name a device"):
            thread_device(me, name, work, token=node_token(me))


def test_a_second_copy_of_a_device_stops_the_first(me, box, tmp_path):
    with thread_device(me, "box", tmp_path / "second"):
        box.wait()
        assert "Another program" in box.ended_by.message
        assert me.call(fs.Read(".", target="box")).path == str(tmp_path / "second")
        assert is_online(me, "box")


def test_a_device_is_private_until_shared_and_only_its_owner_manages_it(me, other, box, work):
    with pytest.raises(NotFound, match="no target"):
        other.call(fs.Read(".", target="box"))
    assert me.call(devices.ShareDevice("box", "other")).device.shared_with == ["other"]
    other.call(Exec("echo $$ > pid; sleep 60", target="box", yield_ms=1))
    for request in (devices.UpdateDevice("box", "x"), devices.ShareDevice("box", "user"), devices.RemoveDevice("box")):
        with pytest.raises(Forbidden, match="only shared with you"):
            other.call(request)
    theirs = pid_in(work / "pid")
    me.call(devices.ShareDevice("box", "other", shared=False))
    eventually(lambda: has_ended(theirs))
    assert listed(other) == []


def test_removing_a_device_ends_it_with_its_token_and_its_grants(me, work):
    token = node_token(me, "box")
    with thread_device(me, "box", work, token=token) as device:
        me.call(oversight.AddGrant("command", "ls", target="box"))
        me.call(devices.RemoveDevice("box"))
        device.wait()
    assert (listed(me), me.call(oversight.ListGrants()).grants) == ([], [])
    with pytest.raises(Unauthenticated):
        thread_device(me, "box", work, token=token)


def test_a_process_limited_by_mounts_has_no_devices(me, model, box):
    pid = me.spawn(mounts=[])
    assert "no target" in use(me, model, "Read", pid, path=".")
    assert not re.search(r"\bbox\b", model.requests[-1].system)


def test_granted_commands_pass_in_a_chain_after_a_restart_and_an_ungranted_one_asks(me, kernel, model, box, tmp_path):
    me.answer(asks(me, model, "Shell", input="ls -l"), remember="always")
    me.call(oversight.AddGrant("command", "uname -s", target="box"))
    kernel.restart()
    me.reconnect()
    assert use(me, model, "Shell", input="ls -l && uname -s").startswith("total 0\n")
    for script in ("ls -l && uname -s && pwd", "ls -l -a", "ls -l > f", "ls -l $(pwd)", "uname -s | sh"):
        me.answer(asks(me, model, "Shell", input=script), "deny")
    me.answer(asks(me, model, "Shell", input="ls -l", cwd=".."), "deny")
    with thread_device(me, "far", tmp_path / "work"):
        assert asks(me, model, "Shell", input="uname -s", target="far")


def test_a_deny_rule_finds_its_command_inside_a_chain_whatever_is_granted(me, model, box):
    me.call(oversight.AddGrant("command", "ls && rm f", target="box"))
    rule = {"match": "shell.exec", "when": {"argPrefix": {"input": "rm "}}, "action": "deny"}
    me.set(POLICY, json.dumps({"rules": [rule]}))
    assert "denied" in use(me, model, "Shell", input="ls && rm f")


def test_policy_test_explains_a_device_call_without_making_it(me, box, work):
    result = me.call(oversight.ExplainPolicy("shell.exec", {"input": "ls && touch f", "target": "box"}))
    assert [(r.subject, r.verdict, "destructive" in r.tags) for r in result.rulings] == [
        ("ls", "ask", False),
        ("touch f", "ask", True),
    ]
    me.set(POLICY, ALLOW_ALL)
    for name, args in (("shell.exec", {"input": "touch f"}), ("fs.write", {"path": "f", "content": ""})):
        assert me.call(oversight.ExplainPolicy(name, args | {"target": "box"})).verdict == "auto"
    assert list(work.iterdir()) == []


def test_an_attached_device_is_one_processs_default_target_and_nobody_elses(me, model, tmp_path):
    first, second = me.spawn(), me.spawn()
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "f").write_text(f"in {name}")
    with Device.attach(me, first, tmp_path / "a") as a, Device.attach(me, second, tmp_path / "b"):
        assert "in a" in use(me, model, "Read", first, path="f", target=None)
        assert "in b" in use(me, model, "Read", second, path="f", target=None)
        assert "no target" in use(me, model, "Read", second, path="f", target=a.device_id)
        assert "user" in use(me, model, "Read", first, path="/home", target="gsv")
        assert listed(me) == []
        prompt = model.requests[-1].system
    eventually(lambda: not me.call(devices.GetDevice(a.device_id)).device.online)
    assert "offline" in use(me, model, "Write", first, path="f", content="x", target=None)
    with Device.attach(me, first, tmp_path / "a") as again:
        assert "in a" in use(me, model, "Read", first, path="f", target=None)
        assert model.requests[-1].system == prompt
        me.call(proc.Kill(first))
        again.wait()


def test_only_its_owner_attaches_a_device_to_a_process(me, other, work):
    with pytest.raises(NotFound, match="no process"):
        Device.attach(other, me.spawn(), work)


def test_the_native_shell_lists_targets(me, model, box):
    me.call(devices.UpdateDevice("box", description="GPU work"))
    model.script(call("Shell", input="targets search gpu; cat /sys/devices/box/description; device note box mine"))
    me.run()
    assert "box\tonline" in me.results()[0]
    assert "\nGPU work\n" in me.results()[0]
    assert "Only a person" in me.results()[0]
