import random

import pytest
from support.devices import thread_device
from support.model import call, shell

from gsv.base.tools import folders
from gsv.protocol import fs, oversight
from gsv.protocol.driver import Item, Version
from gsv.protocol.errors import Invalid
from gsv.protocol.shell import Exec


def test_cp_carries_a_large_binary_through_every_kind_of_target(me, box, work, tmp_path):
    data = random.Random(1).randbytes(9 * 2**20 + 17)
    (work / "big.bin").write_bytes(data)
    (work / "big.bin").chmod(0o755)
    (work / "empty").touch()
    with thread_device(me, "far", tmp_path / "far"):
        me.sh("cp box:big.bin box:empty far:. && mkdir in && cp far:big.bin in")
        me.sh("cp in/big.bin gsv:in/2 && cp in/2 box:back")
    assert (work / "back").read_bytes() == me.call(fs.Get(["in/big.bin"])).files[0].data == data
    assert sorted(path.name for path in (tmp_path / "far").iterdir()) == ["big.bin", "empty"]
    assert (work / "back").stat().st_mode & 0o100


def test_an_agents_edit_of_a_large_file_on_a_device_is_undone(me, box, work, model):
    (work / "big.txt").write_text(text := "first\n" + "a line of text\n" * 500_000)
    me.set("users/1001/ai/tools/approval", '{"rules": [{"match": "fs.*", "action": "auto"}]}')
    model.script(call("Edit", path="big.txt", oldString="first", newString="1", target="box"), "done")
    me.chat("go", pid := me.spawn())
    assert (work / "big.txt").read_text() == text.replace("first", "1")
    me.call(oversight.Undo(pid))
    assert (work / "big.txt").read_text() == text


def test_cp_still_copies_native_files_whose_names_have_a_colon(me):
    assert me.sh("echo x > 10:30; mkdir d; cp 10:30 d/; cp -r d e:1; cat ./e:1/10:30") == "x\n"


def test_a_failed_cp_says_why_and_leaves_nothing(me, box, work):
    (work / "d").mkdir()
    me.put("f", "x")
    for script, words in (
        ("cp box:missing .", "No such file"),
        ("cp box:d .", "is a directory"),
        ("cp f box:no/such/place", "no/such: No such file"),
        ("cp f nowhere:/tmp/f", "no target 'nowhere'"),
    ):
        result = me.call(Exec(script))
        assert result.exit_code == 1
        assert words in result.output
    assert [path.name for path in work.rglob("*")] == ["d"]


def test_an_agents_cp_is_judged_as_a_read_and_a_write_and_can_be_undone(me, model, box, work):
    (work / "f").write_text("old\n")
    (work / ".env").write_text("secret\n")
    model.script(shell("echo new > made && cp made box:f && echo after"))
    waiting = me.run()
    assert (work / "f").read_text() == "old\n"
    me.answer(waiting)
    assert ((work / "f").read_text(), me.results()[-1]) == ("new\n", "after")
    assert "-old\n+new" in me.call(oversight.Diff()).diff
    me.call(oversight.Undo())
    assert (work / "f").read_text() == "old\n"
    model.script(shell("cp box:.env taken"))
    me.answer(me.run(), "deny")
    assert me.cat("/home/agent/taken") is None


def test_a_file_that_is_private_on_a_device_arrives_private(me, box, work):
    for name, mode in (("closed", 0o600), ("program", 0o700), ("open", 0o644)):
        (work / name).write_text(name)
        (work / name).chmod(mode)
    me.put("replaced", "open until now")
    me.sh("touch usual; cp box:closed box:program box:open .; cp box:closed replaced")
    *private, opened, usual = me.sh("stat -c %a closed program replaced open usual").split()
    assert private == ["600", "700", "600"] and opened == usual != "600"


def _tree(folder):
    return {
        str(path.relative_to(folder)): str(path.readlink()) if path.is_symlink() else path.is_dir() or path.read_bytes()
        for path in folder.rglob("*")
    }


def test_cp_r_carries_a_folder_through_every_kind_of_target(me, box, work, tmp_path):
    (work / "d/sub/empty").mkdir(parents=True)
    (work / "d/.hidden").write_bytes(random.Random(1).randbytes(2**21))
    (work / "d/sub/run").write_text("true")
    (work / "d/sub/run").chmod(0o755)
    (work / "d/link").symlink_to("sub/run")
    with thread_device(me, "far", tmp_path / "far"):
        me.sh("cp -r box:d far:new && mkdir in && cp -r far:new/ in && cp -R far:new/. in/new && cp -r in/new box:back")
    me.sh("cp -r in/new/. box:back && cp -r box:d/sub/run one")
    assert _tree(work / "back") == _tree(tmp_path / "far/new") == _tree(work / "d")
    assert (work / "back/sub/run").stat().st_mode & 0o100 and me.cat("one") == "true"

    (work / "trap").mkdir()
    (work / "trap/sub").symlink_to(tmp_path)
    (work / "huge").mkdir()
    with (work / "huge/sparse").open("wb") as file:
        file.truncate(2**30)
    before = set(work.rglob("*"))
    for script, words in (
        ("cp -r in/new/. box:trap", "A link of that name is in the way"),
        ("cp -r in one box:missing", "missing"),
        ("cp -r box:d box:back missing", "missing"),
        ("cp -r in box:no/such", "No such file"),
        ("cp -r box:huge .", "Pack it with tar"),
    ):
        result = me.call(Exec(script))
        assert result.exit_code == 1 and words in result.output, script
    assert set(work.rglob("*")) == before and not {"missing", "huge"} & set(me.sh("ls").split())


def test_an_agents_cp_r_asks_once_for_all_its_files_and_can_be_undone(me, model, box, work):
    model.script(shell("mkdir -p made/sub && echo a > made/a && echo b > made/sub/b && cp -r made box:"))
    waiting = me.run()
    assert "made/sub/b" in waiting.pending_hil.preview and not _tree(work)
    assert not me.answer(waiting).pending_hil
    assert _tree(work / "made") == {"a": b"a\n", "sub": True, "sub/b": b"b\n"}
    me.call(oversight.Undo())
    assert not _tree(work)

    (work / "app").mkdir()
    (work / "app/.env").write_text("secret")
    model.script(shell("cp -r box:app ."))
    waiting = me.run()
    assert ".env" in waiting.pending_hil.preview
    me.answer(waiting, "deny")
    assert me.cat("/home/agent/app/.env") is None


@pytest.mark.parametrize("name", ["../x", "/x", "link/x", "..", "link", "", "a//b"])
def test_a_folders_list_cannot_lead_out_of_it(name):
    items = [Item("", Version("dir")), Item("a", Version("dir")), Item("link", Version("link", "/"))]
    folders.check(items)
    with pytest.raises(Invalid):
        folders.check([*items, Item(name, Version("file"))])
