import json
import os

import pytest
from support.devices import ALLOW_ALL, POLICY, asks, thread_device, use
from support.model import call, calls

from gsv.device.files import ripgrep
from gsv.device.files.tools import find_secrets
from gsv.device.workspace import Workspace
from gsv.protocol import driver, fs, oversight
from gsv.protocol.errors import Conflict, Forbidden, Invalid, Unavailable


def test_only_a_plain_read_inside_the_workspace_runs_without_asking(me, model, box, work):
    for name in ("plain", ".env", "key.pem", "../outside"):
        (work / name).write_text(f"content of {name}")
    (work / "link").symlink_to("../outside")
    assert "content of plain" in use(me, model, "Read", path="plain")
    for path in (".env", "key.pem", "../outside", "link"):
        waiting = asks(me, model, "Read", path=path)
        assert os.path.realpath(work / path) in waiting.pending_hil.preview
        me.answer(waiting, "deny")
    assert not any("content of" in result for result in me.results()[1:])
    me.answer(asks(me, model, "Read", path="link"))
    assert "content of ../outside" in me.results()[-1]


def test_a_change_shows_its_diff_and_waits_and_asks_again_if_the_file_moved_on(me, model, box, work):
    (work / "f").write_text("one\n")
    waiting = asks(me, model, "Edit", path="f", oldString="one", newString="two")
    assert f"box:{work}/f" in waiting.pending_hil.preview
    assert "-one\n+two" in waiting.pending_hil.preview
    (work / "f").write_text("one\nmore\n")
    waiting = me.answer(waiting)
    assert (work / "f").read_text() == "one\nmore\n"
    me.answer(waiting)
    assert (work / "f").read_text() == "two\nmore\n"


def test_remembering_a_hidden_file_does_not_open_its_folder(me, model, box, work):
    (work / ".gitignore").write_text("x")
    (work / ".env").write_text("x")
    me.answer(asks(me, model, "Read", path=".gitignore"), remember="always")
    assert not asks(me, model, "Read", path=".gitignore")
    assert asks(me, model, "Read", path=".env")


def test_a_rule_about_the_home_holds_on_a_device(me, model, box, tmp_path):
    rule = {"match": "fs.*", "when": {"argPrefix": {"path": "~/private/"}}, "action": "deny"}
    me.set(POLICY, json.dumps({"rules": [rule]}))
    assert "denied" in use(me, model, "Write", path=f"{tmp_path}/os-home/private/f", content="x")
    assert not (tmp_path / "os-home/private").exists()


def test_changes_replace_the_file_in_one_step_and_keep_its_mode_and_links(me, box, work):
    (script := work / "run.sh").write_text("old")
    script.chmod(0o751)
    (work / "link").symlink_to("run.sh")
    with script.open() as reader:
        me.call(fs.Write("link", "new", target="box"))
        me.call(fs.Edit("link", "new", "newer", target="box"))
        assert reader.read() == "old"
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("newer", 0o751)
    me.call(fs.Delete("link", target="box"))
    assert [path.name for path in work.iterdir()] == ["run.sh"]


def test_file_tools_never_reach_gsvs_state_even_inside_the_workspace(me, kernel, tmp_path):
    (tmp_path / "link").symlink_to(kernel.home.directory)
    token = kernel.home.token.read_text()
    with thread_device(me, "box", tmp_path):
        for request in (
            fs.Read("gsv/admin.token"),
            fs.Read("link/admin.token"),
            fs.Read(f"/proc/{os.getpid()}/environ"),
            fs.Write("link/new", "x"),
            fs.Edit("gsv/admin.token", "gsv", "x"),
            fs.Delete("gsv/admin.token"),
            fs.Search("gsv", "gsv"),
        ):
            request.target = "box"
            with pytest.raises(Forbidden, match="out of reach"):
                me.call(request)
        assert me.call(fs.Search(token, target="box")).matches == []


def test_a_pipe_or_a_name_that_is_not_utf8_hangs_and_breaks_nothing(me, box, work):
    os.mkfifo(work / "pipe")
    (work / os.fsdecode(b"caf\xe9")).write_text("needle")
    for request in (fs.Read("pipe"), fs.Write("pipe", "x"), fs.Search("x", "pipe")):
        request.target = "box"
        with pytest.raises(Invalid, match="Not a regular file"):
            me.call(request)
    assert me.call(fs.Read(".", target="box")).files == ["caf\ufffd", "pipe"]
    assert me.call(fs.Search("needle", target="box")).count == 1


def test_search_honours_gitignore_and_leaves_out_what_a_read_would_ask_for(me, model, box, work):
    (work / "build").mkdir()
    (work / ".gitignore").write_text("build/\nmade.py\n")
    for name in ("a.py", "made.py", "build/b.py", ".hidden.py", "secrets.yaml"):
        (work / name).write_text("x\n-needle\n")
    for include in (None, "*.py", "*.{py,yaml}"):
        found, skipped, *notes = use(me, model, "Search", query="-needle", include=include).splitlines()
        assert all(f"{work}/{name}" in skipped for name in (".hidden.py", "build/", "made.py"))
        assert (found, len(notes)) == (f"{work}/a.py:2: -needle", include != "*.py")
    assert "Skipped as hidden or ignored by git" in use(me, model, "Search", query="nowhere")
    assert "b.py" in use(me, model, "Search", query="needle", path="build")
    (work / "build/lib").mkdir()
    (work / "build/.gitignore").write_text("*")
    (work / "build/lib/c.py").write_text("needle")
    assert "c.py" in use(me, model, "Search", query="needle", path="build/lib")
    assert asks(me, model, "Search", query="needle", path="..")


def test_write_does_not_overwrite_a_change_that_the_process_has_not_seen(me, model, box, work, trusting):
    (work / "f").write_text("first")
    use(me, model, "Read", path="f")
    (work / "f").write_text("theirs")
    assert "changed since you last read it" in use(me, model, "Write", path="f", content="mine")
    use(me, model, "Read", path="f")
    assert "Wrote" in use(me, model, "Write", path="f", content="mine")
    assert "Wrote" in use(me, model, "Write", path="f", content="mine again")


def test_a_file_that_changes_between_the_plan_and_the_write_is_left_alone(me, model, box, work, trusting):
    (work / "f").write_text("first")
    apply = box.machine.handlers[driver.Apply]
    box.machine.handlers[driver.Apply] = lambda request: (work / "f").write_text("theirs") and apply(request)
    assert "changed while this call" in use(me, model, "Write", path="f", content="mine")
    assert ((work / "f").read_text(), me.call(oversight.Diff()).changes) == ("theirs", [])


def change_several(me, model, work):
    (work / "edited").write_text("old\n")
    (work / "deleted").write_bytes(b"\0\xff")
    (work / "deleted").chmod(0o750)
    (work / "link").symlink_to("edited")
    model.script(
        calls(
            ("Edit", {"path": "edited", "oldString": "old", "newString": "new", "target": "box"}),
            ("Write", {"path": "edited", "content": "more\n", "append": True, "target": "box"}),
            ("Write", {"path": "a/b/made", "content": "x", "target": "box"}),
            ("Delete", {"path": "deleted", "target": "box"}),
            ("Delete", {"path": "link", "target": "box"}),
            ("Write", {"path": "native", "content": "x"}),
        )
    )
    me.run()


def test_diff_and_undo_cover_a_device(me, model, box, work, trusting):
    change_several(me, model, work)
    assert f"+++ box:{work}/edited\n@@ -1 +1,2 @@\n-old\n+new\n+more" in me.call(oversight.Diff()).diff
    me.call(oversight.Undo())
    assert sorted(path.name for path in work.iterdir()) == ["deleted", "edited", "link"]
    assert ((work / "link").read_text(), (work / "deleted").read_bytes()) == ("old\n", b"\0\xff")
    assert (work / "deleted").stat().st_mode & 0o777 == 0o750
    assert me.cat("/home/agent/native") is None
    assert me.call(oversight.Diff()).changes == []


def test_undo_changes_nothing_if_a_file_on_the_device_has_changed_since(me, model, box, work, trusting):
    change_several(me, model, work)
    (work / "edited").write_text("by hand")
    (work / "a/theirs").write_text("by hand")
    with pytest.raises(Conflict, match=f"box:{work}/edited changed since"):
        me.call(oversight.Undo())
    assert (me.cat("/home/agent/native"), (work / "deleted").exists()) == ("x", False)
    me.call(oversight.Undo(skip=[f"box:{work}/edited"]))
    assert sorted(path.name for path in work.rglob("*")) == ["a", "deleted", "edited", "link", "theirs"]
    assert (work / "edited").read_text() == "by hand"


def test_an_agents_undo_on_a_device_asks_like_its_writes(me, model, box, work):
    (work / "f").write_text("old")
    me.answer(asks(me, model, "Write", path="f", content="new"))
    model.script(call("Shell", input="proc undo"))
    waiting = me.run()
    assert (work / "f").read_text() == "new"
    me.answer(waiting)
    assert (work / "f").read_text() == "old"


def test_read_finds_a_name_that_looks_the_same_and_judges_the_real_file(me, model, box, work):
    (work / "9.15\u202fAM").write_text("found")
    assert "found\n[The real name" in use(me, model, "Read", path="9.15 AM")
    for tool, more in (("Edit", {"oldString": "f", "newString": "g"}), ("Delete", {}), ("Search", {"query": "f"})):
        assert 'The real name is "9.15\\u202fAM"' in use(me, model, tool, path="9.15 AM", **more)
    (work / "../outside").write_text("private")
    (work / "a\u00a0link").symlink_to("../outside")
    assert asks(me, model, "Read", path="a link")


def test_a_search_names_what_it_skipped_even_beside_matches(me, model, box, work):
    for name in (".github/ci.yml", "src/build/out.yml", "src/app.yml", "src/.local.yml", ".git/HEAD", "shut/.in/x"):
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text("word")
    (work / ".gitignore").write_text("build/\n")
    me.set(POLICY, ALLOW_ALL)
    skipped = ", ".join(f"{work}/{name}" for name in (".github/", "shut/", "src/.local.yml", "src/build/"))
    note = f"[Skipped as hidden or ignored by git: {skipped}. To search one, give it as path.]"
    assert use(me, model, "Search", query="word", include="*.yml") == f"{work}/src/app.yml:1: word\n{note}"
    assert use(me, model, "Search", include="*.yml") == f"{work}/src/app.yml\n{note}"
    assert use(me, model, "Search", query="W.RD", path=".github", regex=True, ignoreCase=True).endswith(":1: word")
    more = [{"oldString": "d", "newString": "k", "replaceAll": None}]
    assert "Made 2" in use(me, model, "Edit", path="src/app.yml", oldString="w", newString="f", more=more)
    assert (work / "src/app.yml").read_text() == "fork"


def test_a_killed_look_for_secrets_fails_and_does_not_report_none(work, tmp_path, monkeypatch):
    (work / "key.pem").write_text("secret")
    (killed := tmp_path / "rg").write_text("#!/bin/sh\nkill -9 $$")
    killed.chmod(0o700)
    monkeypatch.setattr(ripgrep, "ripgrep", lambda: str(killed))
    with pytest.raises(Unavailable, match="signal 9"):
        find_secrets(Workspace(work, []), driver.FindSecrets(str(work), None))
