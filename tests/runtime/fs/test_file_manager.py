"""Moving, copying, deleting, hiding, listing and finding files, as a person does."""

import pytest

from gsv.cli.main import main
from gsv.protocol import fs, oversight
from gsv.protocol.errors import Conflict, Forbidden, Invalid
from gsv.runtime.fs.syscalls import browse_find


def names(entries):
    return [entry.path.rpartition("/")[2] for entry in entries]


def test_a_move_or_copy_is_whole_and_replaces_nothing_unasked(me):
    for path in ("a.md", "b.md", "to/b.md", "t/in/c.md", "t/a.md"):
        me.put(path, path)
    with pytest.raises(Conflict, match=r"“b\.md” exists already in /home/user/to"):
        me.call(fs.Move(["a.md", "b.md"], "to"))
    with pytest.raises(Conflict, match="another name"):
        me.call(fs.Move(["a.md", "t/a.md"], "to", replace=True))
    with pytest.raises(Invalid, match="inside itself"):
        me.call(fs.Duplicate(["t"], "t/in"))
    assert (me.cat("a.md"), me.cat("to/a.md")) == ("a.md", None)

    me.call(fs.Move(["b.md", "t", "t/in/c.md"], "to", replace=True))
    assert (me.cat("b.md"), me.cat("to/b.md"), me.cat("to/t/in/c.md")) == (None, "b.md", "t/in/c.md")
    assert not me.call(oversight.GetAudit(call="fs.delete")).entries
    me.call(fs.Restore("to/b.md"))
    assert me.cat("to/b.md") == "to/b.md"

    copies = [me.call(fs.Duplicate([path], "~")).paths[0] for path in ("a.md", "a.md", "to")]
    assert copies == ["/home/user/a copy.md", "/home/user/a copy 2.md", "/home/user/to copy"]
    me.call(fs.Remove(["to copy", "a copy.md"]))
    me.call(fs.Restore("to copy"))
    assert (me.cat("to copy/t/in/c.md"), me.cat("a copy.md")) == ("t/in/c.md", None)


def test_what_is_hidden_stays_so_when_copied_or_moved_and_a_renamed_folder_stays_shared(me, other):
    me.put("diary/may.md", "dear")
    me.put("trip/plan.md", "go")
    me.call(fs.Hide(["diary"]))
    with pytest.raises(Invalid, match="Show that folder"):
        me.call(fs.Hide(["diary/may.md"], hidden=False))
    with pytest.raises(Invalid, match="not in your own files"):
        me.call(fs.Hide(["/home/agent/context.d"]))
    me.call(fs.Duplicate(["diary"], "~", "twin"))
    me.call(fs.Move(["diary/may.md"], "knowledge"))
    with me.token_client(uid=1001) as agent:
        for path in ("twin/may.md", "knowledge/may.md"):
            with pytest.raises(Forbidden):
                agent.call(fs.Get([f"/home/user/{path}"]))
        me.call(fs.Hide(["knowledge/may.md"], hidden=False))
        assert agent.cat("/home/user/knowledge/may.md") == "dear"

    me.call(fs.Share("trip", "other"))
    me.call(fs.Move(["trip"], "~", "holiday"))
    assert other.cat("/home/user/holiday/plan.md") == "go"
    assert [each.entry.path for each in other.call(fs.Find(".md")).found if "/user/" in each.entry.path] == [
        "/home/user/holiday/plan.md"
    ]


def test_a_folder_lists_as_people_count_and_a_huge_one_misses_nothing(me, monkeypatch):
    for name in ("note-100.md", "note-2.md", "Apple.md", "zoo/x", "Écru.md", "note.md"):
        me.put(f"t/{name}", name)
    assert names(me.call(fs.Browse("t")).entries) == [
        "zoo",
        "Apple.md",
        "Écru.md",
        "note.md",
        "note-2.md",
        "note-100.md",
    ]
    assert names(me.call(fs.Browse("t", "size", 1, 1)).entries) == ["note-100.md"]
    monkeypatch.setattr(browse_find, "MOST_SORTED", 3)
    pages = [me.call(fs.Browse("t", offset=offset, limit=4)) for offset in (0, 4, 8)]
    assert [entry for page in pages for entry in page.entries] == me.call(fs.List("t")).entries
    assert (pages[0].total, pages[0].sorted) == (6, False)


def test_files_are_found_by_name_and_by_text(me):
    me.put("Screenshot 9.41\u202fAM.png", "")
    me.put("ÜBUNG 100%.txt", "")
    me.put("boiler.md", "# Boiler\nThe Plumber comes on Friday.\n")

    def found(words):
        return [(names([each.entry])[0], each.line) for each in me.call(fs.Find(words)).found]

    assert found("41 am") == [("Screenshot 9.41\u202fAM.png", "")]
    assert found("übung") == found("ubung") == found("100%") == [("ÜBUNG 100%.txt", "")]
    assert found("friday plumber") == [("boiler.md", "The Plumber comes on Friday.")]
    assert found("plumber monday") == []


def test_the_command_line_does_the_same(me, kernel, capfd):
    me.put("a.md", "ferns")
    for words in ("cp a.md b.md", "mv b.md knowledge", "hide knowledge/b.md", "rm a.md", "find B.MD"):
        assert main(["--url", kernel.url, "--token", kernel.home.token.read_text().strip(), "fs", *words.split()]) == 0
    assert capfd.readouterr().out.endswith("/home/user/knowledge/b.md\t-\n")
    assert me.call(fs.List("knowledge/b.md")).entry.private and me.cat("a.md") is None
