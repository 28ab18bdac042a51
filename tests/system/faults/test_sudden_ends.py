"""A device that dies or freezes, and a kernel that is told to stop while everything is under way."""

import json
import signal
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from server.console.visitor import signed_in
from support.devices import ALLOW_ALL, POLICY, DeviceProcess, has_ended, is_online, pid_in, use
from support.model import Pause, call
from support.waiting import eventually

from gsv.protocol import proc

GATED = "echo $$ >> runs; until [ -e go ]; do sleep 0.01; done; echo finished"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    yield tmp_path / "work"
    (tmp_path / "work" / "go").touch()


def begin_on_device(me, model, work, pid=None):
    me.set(POLICY, ALLOW_ALL)
    model.script(call("Shell", input=GATED, target="box", yieldMs=30_000))
    me.call(proc.Send("go", pid))
    return pid_in(work / "runs")


def test_a_device_that_is_killed_leaves_an_unknown_outcome_and_works_again_once_started(me, model, work):
    with DeviceProcess(me, "box", work) as device:
        shell_pid = begin_on_device(me, model, work)
        device.process.kill()
    with DeviceProcess(me, "box", work):
        assert me.settle().run.status == "ok"
        assert "outcome is unknown" in me.results()[0]
        assert use(me, model, "Shell", input="cat runs") == str(shell_pid)


def test_a_device_that_freezes_is_taken_for_offline_and_its_result_can_be_fetched_later(
    me, kernel, model, work, monkeypatch
):
    monkeypatch.setattr("gsv.services.devices.connection._PING_EVERY_S", 0.05)
    monkeypatch.setattr("gsv.services.devices.connection._PING_PATIENCE_S", 0.5)
    with DeviceProcess(me, "box", work) as device:
        shell_pid = begin_on_device(me, model, work)
        device.process.send_signal(signal.SIGSTOP)
        try:
            told = eventually(lambda: kernel.clock.skip(seconds=31) or me.results())[0]
            assert "outcome is unknown" in told
            eventually(lambda: not is_online(me, "box"))
        finally:
            device.process.send_signal(signal.SIGCONT)
        (work / "go").touch()
        eventually(lambda: has_ended(shell_pid) and is_online(me, "box"))
        me.settle()
        assert use(me, model, "Shell", input="", sessionId=told.split("sessionId ")[1].split()[0]) == "finished"
    assert (work / "runs").read_text() == f"{shell_pid}\n"


def test_sigterm_waits_for_nobody_leaves_no_child_and_each_run_has_one_outcome(installation, model, work):
    me, home = installation.person, installation.home
    daemon, (on_device, thinking) = psutil.Process(home.running_kernel().pid), (me.spawn(), me.spawn())
    local = {"GSV_URL": "", "GSV_HOME": str(home.directory)}
    api = HTTPConnection(urlsplit(me.target.locate()).netloc)
    with DeviceProcess(me, "box", work, env=local), signed_in(me).listen(), closing(api):
        shell_pid = begin_on_device(me, model, work, on_device)
        me.sh("true")  # starts a worker
        model.script(first := Pause(), second := Pause())
        me.call(proc.Send("think", thinking))
        first.reached()
        body = {"model": "personal", "stream": True, "messages": [{"role": "user", "content": "over HTTP"}]}
        api.request(
            "POST", "/v1/chat/completions", json.dumps(body), {"Authorization": f"Bearer {home.token.read_text()}"}
        )
        second.reached()
        children = daemon.children(recursive=True)
        daemon.terminate()
        eventually(lambda: not home.is_locked())
        eventually(lambda: all(has_ended(child.pid) for child in children))
        assert children and home.log.read_text().rstrip().endswith("Stopped")
        (work / "go").touch()
        installation.run("kernel", "start")
        me.reconnect()
        assert [me.settle(pid).run.status for pid in (on_device, thinking, None)] == ["ok", "ok", "aborted"]
    assert (me.results(on_device), (work / "runs").read_text()) == (["finished"], f"{shell_pid}\n")
    assert "Traceback" not in home.log.read_text()
