import json
import re
from pathlib import Path

import pytest

from gsv.base.commands import native
from gsv.base.commands.catalog import SHARED
from gsv.base.commands.declare import Group, load
from gsv.base.commands.text import harmless
from gsv.protocol.errors import Forbidden


def run(*argv, replies=None, stdin=b""):
    """Returns the status, both streams and the calls made. A call with no canned reply is refused."""
    calls = []

    def call(name, args):
        calls.append((name, json.loads(args)))
        if name not in (replies or {}):
            raise Forbidden("Not allowed.")
        return json.dumps(replies[name]).encode()

    status, stdout, stderr = native.run_captured(list(argv), call=call, stdin=stdin, cwd="/home/user/work")
    return status, stdout.decode(), stderr.decode(), calls


def command_lines(words, command):
    yield words
    if isinstance(command := load(command), Group):
        for name, child in command.commands.items():
            yield from command_lines([*words, name], child)


def test_every_command_has_help_and_leaves_the_real_streams_alone(capfd):
    for name, command in SHARED.items():
        for words in command_lines([name], command):
            status, stdout, stderr, calls = run(*words, "--help")
            assert (status, stderr, calls) == (0, "", [])
            assert stdout.startswith(f"usage: {' '.join(words)} ")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "argv",
    [
        ["proc"],
        ["gsv"],
        ["gsv", "kernel", "stop"],
        ["proc", "list", "--url", "ws://127.0.0.1:1/ws"],
        ["proc", "send"],
        ["proc", "send", "proc:1234"],
        ["proc", "call", "hello"],
        ["proc", "call", "p", "hi", "--timeout", "soon"],
        ["proc", "kill"],
        ["proc", "spawn", "--budget-usd", "nan"],
        ["proc", "spawn", "--mounts-json", '[{"path": 1}]'],
        ["proc", "history", "--limit", "0"],
        ["proc", "compact", "--summary", "x", "--generate-summary"],
        ["approvals", "approve", "x", "--for", "1h"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_with_2_before_any_call(argv):
    status, stdout, stderr, calls = run(*argv)
    assert (status, stdout, calls) == (2, "", [])
    assert stderr


def test_a_misspelt_command_gets_the_nearest_one():
    assert "`proc history`" in run("proc", "histroy")[2]


def test_a_refusal_exits_with_1_and_its_message():
    assert run("ps")[:3] == (1, "", "ps: Not allowed.\n")


@pytest.mark.parametrize(
    "argv",
    [
        ["proc", "send", "p1", "-x y"],
        ["proc", "send", "-x y", "--pid", "p1"],
        ["proc", "send", "--pid", "p1", "--", "-x", "y"],
        ["gsv", "proc", "send", "p1", "--conversation", "default", "--", "-x", "y"],
        ["proc", "send", "p1", "-"],
    ],
    ids=" ".join,
)
def test_host_and_native_spellings_of_send_are_the_same_call(argv):
    assert run(*argv, stdin=b"\xef\xbb\xbf-x y\r\n")[3] == [
        ("proc.send", {"pid": "p1", "message": "-x y", "background": True})
    ]


def test_options_may_follow_a_group_whose_subcommand_is_implied():
    assert run("approvals", "--pid", "p1")[3] == [("proc.hil.list", {"pid": "p1"})]


def test_paths_are_native_and_start_from_the_working_folder():
    file = {"files": [{"path": "/home/user/work/task.md", "data": "aGk=", "version": "1"}]}
    words = ["--assign", "task.md", "--mount", "src:rw", "--mount", "~/notes", "--cwd", "/tmp"]
    (_, fetched), (_, spawned) = run("proc", "spawn", *words, replies={"fs.get": file})[3]
    assert fetched == {"paths": ["/home/user/work/task.md"]}
    assert spawned == {
        "cwd": "/tmp",
        "assignment": {"contextFiles": [{"name": "task.md", "text": "hi"}]},
        "mounts": [
            {"kind": "folder", "path": "/home/user/work/src", "writable": True},
            {"kind": "folder", "path": "~/notes"},
        ],
    }


def test_an_empty_list_of_mounts_is_not_the_same_as_none():
    assert run("proc", "spawn", "--mounts-json", "[]")[3] == [("proc.spawn", {"mounts": []})]


def test_a_calling_process_is_told_that_the_reply_comes_as_an_event():
    asked = {"callId": "c1", "pid": "p1", "runId": "r1", "deadlineAt": 1}
    status, stdout, _, calls = run("proc", "call", "p1", "--timeout", "2m", "hi", replies={"proc.ipc.call": asked})
    assert (status, calls) == (0, [("proc.ipc.call", {"pid": "p1", "message": "hi", "timeoutMs": 120_000})])
    assert "callId=c1" in stdout
    assert "event" in stdout


def test_the_readme_and_the_index_put_each_page_in_the_same_part():
    readme = (Path(__file__).parents[3] / "README.md").read_text().partition("\n## Manual\n")[2]
    parts = re.split(r"\| \*\*", readme)[1:]
    index = [block.splitlines() for block in run("man")[1].split("\n\n")[:-1]]
    assert {part.partition("*")[0].upper(): set(re.findall(r"docs/([\w-]+)\.md", part)) for part in parts} == {
        title: {row.split()[0] for row in rows} for title, _, *rows in index
    }


def test_the_manual_serves_pages_and_the_help_of_commands():
    assert "python-client" in run("man")[1]
    assert run("man", "python-client")[1].startswith("# Python client")
    assert "usage: proc compact" in run("man", "proc")[1]
    assert run("man", "../README")[0] == 1


def test_controls_are_spelled_out_rather_than_dropped():
    assert harmless("a\x1b[2J\rb\x9b\u202e\tc\r\n") == "a\\x1b[2J\\x0db\\u009b\\u202e\tc\n"
