import json
from types import SimpleNamespace

import pytest
from daemon.backup import household
from support.kernels import Installation

from gsv.cli.export import files, history
from gsv.protocol import accounts, conversations, fs, proc
from gsv.runtime.process.syscalls import transcripts


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def everything_in(folder):
    return b"".join(bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in folder.rglob("*"))


def said(folder):
    """The texts of each conversation, by its label and name."""
    return {
        (each["label"], each["conversationId"], each["endedBy"]): [
            message["content"] for message in lines(folder / each["folder"] / "messages.jsonl")
        ]
        for each in lines(folder / "index.jsonl")
    }


@pytest.fixture
def remote(kernel, tmp_path):
    command = Installation(tmp_path / "client")
    command.env |= {"GSV_URL": kernel.url, "GSV_TOKEN": kernel.home.token.read_text()}
    return command


def test_a_person_gets_all_of_their_own_and_nothing_else(kernel, me, model, remote, tmp_path):
    household.furnish(kernel, me, model)
    me.set("users/1000/ai/api_key", "a-personal-key")
    me.sh("echo old > ~/dated; touch -d 2001-02-03T04:05:06Z ~/dated")
    remote.run("export", mine := tmp_path / "mine")
    remote.run("-u", "second", "-p", household.PASSWORD, "export", theirs := tmp_path / "theirs", env={"GSV_TOKEN": ""})

    assert mine.stat().st_mode & 0o077 == 0
    assert (mine / "files/user/link").read_bytes() == me.call(fs.Get(["~/bytes.bin"])).files[0].data
    assert (mine / "files/user/dated").stat().st_mtime == 981_173_106
    assert (mine / "files/agent/written.txt").read_text() == "by the agent"
    texts = {key[1:]: found for key, found in said(mine / "history").items() if key[0] not in ("asking", "agent")}
    assert texts["default", "kill"] == ["An archived badger", "done"]
    assert texts["side", None][0] == "Write about the heron"
    (compacted,) = [path.parent for path in mine.glob("history/*/*.md") if "Birds were discussed" in path.read_text()]
    first, *rest = lines(compacted / "messages.jsonl")
    assert [message["content"] for message in (first, *rest[:-1])] == texts["side", None]
    assert rest[0]["toolCalls"][0]["args"] == {"path": "written.txt", "content": "by the agent"}
    assert (compacted / first["attachments"][0]).read_bytes() == household.PNG
    assert "Write about the heron\n\n![](1-1.png)" in (compacted / "transcript.md").read_text()
    assert [each["name"] for each in json.loads((mine / "schedules.json").read_text())] == ["tea"]
    assert json.loads((mine / "settings.json").read_text()) == {"users/1000/ai/api_key": "********"}
    for absent in ("walrus", "stoat", "made-up", "a-personal-key", remote.env["GSV_TOKEN"]):
        assert absent.encode() not in everything_in(mine)

    assert list(said(theirs / "history").values()) == [["A private walrus", "done"]]
    assert sorted(path.name for path in (theirs / "files").iterdir()) == ["second", "second-agent"]
    assert not any(word in everything_in(theirs) for word in (b"heron", b"oolong", b"Tea time", b"kettle"))


def test_pages_of_any_size_give_the_same_history(me, model, monkeypatch, tmp_path):
    for label in ("a", "../../b", "/", "x" * 200):
        pid = me.spawn(label=label)
        for text in ("one", "two\u2028\x1b[2J"):
            me.chat(text, pid)
            me.call(conversations.Fork(pid, target_conversation_id=f"F.. {len(text)}"))
        me.call(proc.Reset(pid))
        me.chat("three", pid)
    assert history.write_history(me, tmp_path / "whole") == (16, 48)
    monkeypatch.setattr(transcripts, "_PAGE_TRANSCRIPTS", 2)
    monkeypatch.setattr(transcripts, "_PAGE_MESSAGES", 3)
    monkeypatch.setattr(history, "_SPANS_ASKED", 2)
    history.write_history(me, tmp_path / "paged")
    monkeypatch.setattr(transcripts, "_PAGE_CHARS", 1)
    history.write_history(me, tmp_path / "singly")
    assert said(tmp_path / "whole") == said(tmp_path / "paged") == said(tmp_path / "singly")
    assert said(tmp_path / "whole")["../../b", "default", "reset"] == ["one", "done", "two\u2028\x1b[2J", "done"]
    assert b"\x1b" not in everything_in(tmp_path / "whole")


def test_what_cannot_be_copied_is_named_and_the_rest_arrives(me, remote, tmp_path):
    me.put("~/" + "/".join(["d" * 254] * 16), "the path is too long for the host")
    me.sh("cd; mkdir closed; touch closed/f locked; chmod 0 closed locked; echo 1 > Name; echo 2 > name; ln -s / top")
    done = remote.run("export", out := tmp_path / "out", status=1)
    assert [line.split(": ")[1][:17] for line in done.stderr.splitlines()] == [
        "/home/user/closed",
        "/home/user/dddddd",
        "/home/user/locked",
    ]
    assert [(out / "files/user" / name).read_text() for name in ("Name", "name")] == ["1\n", "2\n"]
    assert "is not empty" in remote.run("export", out, status=1).stderr


def test_a_kernel_cannot_name_a_place_outside_the_folder(me, tmp_path):
    me.put("~/f", "x")
    (outside := tmp_path / "outside").mkdir()
    (parent := tmp_path / "out").mkdir()

    def call(request):
        if isinstance(request, fs.Get):
            return me.call(fs.Get(["~/f"] * len(request.paths)))
        listing = me.call(request)
        paths = [("link", "out"), ("file", "out/through"), ("file", "../../outside/up"), ("dir", "out/made")]
        listing.entries = [
            fs.Entry(f"/home/user/{path}", kind, 1, 0o700, "user", 0, str(outside) if kind == "link" else None)
            for kind, path in paths
        ]
        return listing

    account, skipped = me.call(accounts.ListAccounts()).accounts[0], []
    account.username, account.home = "user", "/home/user"
    files.copy_home(SimpleNamespace(call=call), account, parent, skipped)
    assert (list(outside.iterdir()), len(skipped)) == ([], 3)
