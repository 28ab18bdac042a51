"""The everyday commands, typed as people and agents type them."""

import json
import shlex
import subprocess

import pytest
from support.obedient import field, heard, response, run_script

from gsv.protocol import proc


def replay(me, typed):
    """`typed` runs one `proc` command as the personal process or its owner, and returns the output."""
    for number in range(25):
        me.chat(f"note {number}")
    assert typed("proc self").strip() == "init:1000"
    pid = field(typed('proc spawn --label "docs audit" --prompt "Look for stale commands."'), "pid")
    me.settle(pid)
    assert "docs audit" in next(line for line in typed("proc list").splitlines() if line.startswith(pid))
    research = field(typed('proc spawn --profile research --prompt "Read the notes."'), "pid")
    assert me.settle(research).run.text == "re: Read the notes."
    assert field(typed(f'proc send {pid} "some mail"'), "pid") == pid
    me.settle(pid)
    called = typed(f'proc call {pid} --timeout 60s "a question"')
    me.settle(pid)
    assert "re: some mail" in typed(f"proc history --pid {pid} --limit 50")

    assert "keepLast=80" in typed("proc policy")
    segment = field(typed("proc compact --keep-last 40 --generate-summary"), "segment")
    assert "the gist" in next(line for line in typed("proc segments").splitlines() if line.startswith(segment))
    assert "note 0" in typed(f"proc segment {segment}")
    assert "messages=2" in typed("proc fork --message-id 2 --target side")

    assert field(typed(f"proc reset --pid {pid}"), "archives").startswith("archive-")
    assert me.history(pid) == []
    assert field(typed(f"proc kill {pid}"), "killed") == pid
    assert field(typed('proc spawn --profile personal --prompt "What next?"'), "pid") == "init:1000"
    me.settle()
    assert "What next?" in me.history(role="user")[-1].content
    return called


def test_a_person_on_the_host(installation, model, agents):
    assert replay(installation.person, lambda line: installation.run(*shlex.split(line)).stdout) == "re: a question\n"
    pid = installation.person.spawn()
    assert installation.run("chat", "--pid", pid[:13], "hello").stdout == "re: hello\n"
    assert installation.run("shell", "-c", f'proc call {pid} --timeout 60s "again"').stdout == "re: again\n"


def test_a_person_in_the_native_shell(me, model, agents):
    assert replay(me, me.sh) == "re: a question\n"


def test_a_process_in_the_native_shell(me, model, agents):

    def typed(line):
        me.settle()
        return run_script(me, line)

    call_id = field(replay(me, typed), "callId")
    assert [response(event)["text"] for event in heard(me) if call_id in event] == ["re: a question"]


def test_watch_follows_a_process_until_it_is_killed(installation):
    me = installation.person
    pid = me.spawn()
    command = [installation.command, "proc", "watch", pid, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=installation.env, text=True, **pipes) as watcher:
        assert "Watching" in watcher.stderr.readline()
        me.chat("hello", pid)
        me.call(proc.Kill(pid))
        seen = [json.loads(line)["signal"] for line in watcher.stdout]
    assert watcher.returncode == 0 and seen[0] == "proc.run.started" and "proc.run.finished" in seen


@pytest.mark.parametrize(("page", "topic"), [("processes", "proc call"), ("conversations", "proc compact")])
def test_the_manual_is_in_the_native_shell(me, page, topic):
    assert topic in me.sh(f"man {page}")
