"""A paired device's sandbox, which a policy chooses by the tag `sandboxed`."""

import json
import os
from contextlib import closing

import psutil
import pytest
from support.devices import POLICY, DeviceProcess, asks, has_ended, use
from support.model import call
from support.waiting import eventually

from gsv.device.git import Git
from gsv.device.sandbox import watch
from gsv.device.shell import tags
from gsv.device.workspace import Workspace
from gsv.protocol import oversight, proc

SANDBOXED = json.dumps({"rules": [{"match": "shell.exec", "when": {"anyTag": ["sandboxed"]}, "action": "auto"}]})


def test_only_a_policy_that_names_the_tag_gets_the_sandbox(me, model, box, work, tmp_path):
    me.answer(asks(me, model, "Shell", input="make"), "deny")
    assert not (tmp_path / "device-home/sandboxes").exists()
    me.set(POLICY, SANDBOXED)
    assert use(me, model, "Shell", input="echo $((6 * 7))") == "42"
    waiting = asks(me, model, "Shell", input="echo new > made")
    assert "+new" in waiting.pending_hil.preview
    assert not (work / "made").exists()
    me.answer(waiting)
    assert (work / "made").read_text() == "new\n"


def test_a_killed_device_leaves_no_change_no_process_and_in_the_end_no_layer(me, model, work, tmp_path):
    me.set(POLICY, SANDBOXED)
    home, layers = {"HOME": str(tmp_path / "os-home")}, tmp_path / "device-home/sandboxes"
    with DeviceProcess(me, "box", work, env=home) as device:
        use(me, model, "Shell", input="touch early; setsid sleep 60", yieldMs=1)
        waiting = asks(me, model, "Shell", input="touch made")
        family = psutil.Process(device.process.pid).children(recursive=True)
        assert "sleep" in [each.name() for each in family]
        device.process.kill()
        eventually(lambda: all(has_ended(each.pid) for each in family))
    [left] = layers.iterdir()
    with DeviceProcess(me, "box", work, env=home):
        me.answer(waiting)
        assert "Run it again" in me.results()[-1]
        use(me, model, "Shell", input="echo $HOME")
        assert not left.exists()
    assert not [*work.iterdir(), *layers.iterdir()]


def test_a_command_runs_once_although_the_kernel_is_killed_during_it_and_at_its_question(installation, model, work):
    person, state = installation.person, installation.home.directory
    person.set(POLICY, SANDBOXED)
    script = "echo once >> /tmp/runs; until [ -e /tmp/go ]; do sleep 0.01; done; cp /tmp/runs made"
    with DeviceProcess(person, "box", work, env={"GSV_URL": "", "GSV_HOME": str(state), "HOME": os.environ["HOME"]}):
        model.script(call("Shell", input=script, target="box", yieldMs=30_000))
        person.call(proc.Send("go"))
        [runs] = eventually(lambda: list(state.glob("sandboxes/*/tmp/runs")))
        installation.kill()
        runs.with_name("go").touch()
        person.reconnect()
        waiting = person.settle()
        installation.kill()
        person.reconnect()
        assert person.answer(waiting).run.status == "ok"
        assert (work / "made").read_text() == runs.read_text() == "once\n"
    assert "started" not in {entry.outcome for entry in person.call(oversight.GetAudit()).entries}


@pytest.mark.parametrize(
    ("script", "program"),
    [
        ("git fetch origin main", "git fetch"),
        ("npm run dev -- --port 1", "npm run dev"),
        ("uv pip install x", "uv pip install"),
        ("gh pr view 1", "gh pr view"),
        ("uv run ./x.py", ""),
        ("git -c a=b fetch", ""),
        ("git 'fetch origin'", ""),
        ("git fetch > log", ""),
        ("git add ../outside", ""),
        ("rm build", ""),
        ("bash deploy", ""),
    ],
)
def test_which_commands_have_a_subcommand_to_remember(work, script, program):
    assert [part.program for part in tags.parts_of(Workspace(work, []), script, str(work))] == [program]


@pytest.mark.parametrize("search", ["works", "fails", "is killed"])
def test_a_secret_among_many_files_is_found_whatever_becomes_of_the_search(tmp_path, monkeypatch, search):
    (top := tmp_path / "top").mkdir()
    for number in range(60):
        (top / f"{number}.txt").write_text("plain")
    for name in ("notes.txt", "-"):
        (top / name).write_text("ghp_" + "a1" * 18)
    if search != "works":
        (broken := tmp_path / "rg").write_text("#!/bin/sh\n" + ("exit 2" if search == "fails" else "kill -9 $$"))
        broken.chmod(0o700)
        monkeypatch.setattr(watch, "ripgrep", lambda: str(broken))
    with closing(watch.Watch(str(top), Git(str(top)))) as watching:
        watching.catch_up()
    assert watching.secrets == {"notes.txt", "-"}
