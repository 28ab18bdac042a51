"""The shared commands, typed in the native shell of a real kernel."""

import json
import re

from support.model import call, shell

from gsv.protocol import proc
from gsv.protocol.shell import Exec


def field(text, name):
    return re.search(rf"\b{name}=(\S+)", text)[1]


def test_processes_are_listed_as_a_tree_with_harmless_labels(me):
    lead = field(me.sh("proc spawn --label lead"), "pid")
    me.spawn(label="other\t\x1b[2J")
    me.sh(f"proc spawn --label worker --parent {lead}")
    header, *rows = (line.split("\t") for line in me.sh("ps").splitlines())
    labels = [row[header.index("LABEL")] for row in rows]
    assert labels[-3:] == ["lead", "└─ worker", "other \\x1b[2J"]


def test_a_person_who_calls_sees_the_reply(me, model):
    model.script("Forty-two.")
    assert me.sh(f"proc call {me.spawn()} --timeout 20s 'How many?'") == "Forty-two.\n"


def test_an_agent_that_calls_is_told_not_to_poll(me, model):
    worker = me.spawn()
    model.script(shell(f"proc call {worker} --timeout 60s hello"))
    me.run()
    assert "Do not poll" in me.results()[0]


def test_an_assignment_and_mounts_reach_the_new_process(me):
    me.put("work/task.md", "Count the sheep.")
    pid = field(me.sh("cd work && proc spawn --assign task.md --mount ."), "pid")
    shown = me.sh(f"context show --pid {pid}")
    assert shown.startswith(me.call(proc.Context(pid)).prompt)
    assert "Count the sheep." in shown


def test_a_conversation_is_compacted_searched_and_forked(me):
    for word in ("walrus", "second", "third"):
        me.chat(word)
    assert field(me.sh("proc policy --keep-last 7"), "keepLast") == "7"
    segment = field(me.sh("proc compact --keep-last 2 --generate-summary"), "segment")
    assert segment in me.sh("proc segments")
    assert "  walrus" in me.sh(f"proc segment {segment}")
    hit = json.loads(me.sh("proc search walrus --json"))["hits"][0]
    assert me.sh(f"proc show {hit['messageId']}") == "walrus\n"
    me.sh(f"proc fork --message-id {me.history()[-1].id} --target side")
    assert "\nside\t" in me.sh("proc conversations")
    assert "  third" in me.sh("proc history --conversation side --limit 2")
    me.sh("proc close side")


def test_an_archive_is_exported_whole(me):
    pid = me.spawn()
    for number in range(101):
        me.chat(f"message {number}", pid)
    archive = field(me.sh(f"proc kill {pid}"), "archives")
    assert archive in me.sh("proc archives")
    lines = [json.loads(line) for line in me.sh(f"proc archive {archive} --format jsonl").splitlines()]
    assert [line["content"] for line in lines if line["role"] == "user"] == [f"message {n}" for n in range(101)]
    assert json.loads(me.sh(f"proc archive {archive} --json"))["messages"] == lines
    assert me.sh(f"proc archive {archive} --format markdown").count("\n## #") == len(lines)


def test_a_runs_changes_are_shown_counted_and_undone(me, model):
    model.script(call("Write", path="poem.md", content="A line.\n"))
    me.run()
    assert "+A line." in me.sh("proc diff")
    assert "poem.md" in me.sh("audit --call fs.write")
    assert me.sh("usage --by model").splitlines()[1].startswith("mock\t2\t")
    assert "BUDGET" in me.sh("usage")
    me.sh("proc undo")
    assert me.cat("/home/agent/poem.md") is None


def test_a_grant_changes_the_verdict_until_it_is_revoked(me):
    me.put("/home/agent/scratch/a", "")
    verdict = "policy test fs.delete /home/agent/scratch/a"
    assert me.sh(verdict).startswith("ask: ")
    (grant,) = json.loads(me.sh("grants add fs.delete /home/agent/scratch --for 1h --json"))["grants"]
    assert me.sh(verdict).startswith("auto: ")
    assert grant["grantId"] in me.sh("grants")
    me.sh(f"grants revoke {grant['grantId']}")
    assert me.sh(verdict).startswith("ask: ")


def test_a_folder_is_shared_and_unshared(me, other):
    me.put("team/plan.md", "plan")
    assert "read-only" in me.sh("fs share team --with other --read-only")
    assert "/home/user/team" in other.sh("fs shares")
    me.sh("fs unshare team --with other")
    assert other.call(Exec("cat /home/user/team/plan.md")).exit_code == 1


def test_agents_lists_only_accounts_that_can_be_run(me, other):
    names = {account["username"] for account in json.loads(me.sh("proc agents --json"))["accounts"]}
    assert names == {"user", "agent"}
