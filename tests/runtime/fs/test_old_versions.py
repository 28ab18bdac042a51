import random
from contextlib import closing

import pytest
from support.devices import thread_device
from support.model import Pause, call, shell
from support.person import AGENT_HOME
from support.rows import opened

from gsv.protocol import accounts, fs, oversight, proc, storage
from gsv.protocol.errors import Conflict, Forbidden, NotFound, SyscallError
from gsv.protocol.shell import Exec
from gsv.runtime.fs import versions

HOME = "/home/user"


def listed(person, path):
    return person.call(fs.Versions(path, limit=1000)).versions


def texts(person, path):
    found = [it for it in listed(person, path) if it.kind == "file"]
    return [person.call(fs.GetVersion(it.path, it.version)).files[0].data.decode().strip() for it in found]


def test_every_way_of_replacing_a_file_keeps_it_and_a_restore_loses_nothing(me):
    me.put("a", "first")
    me.put("a", "put")
    me.call(fs.Write("a", "written"))
    me.call(fs.Edit("a", "written", "edited"))
    me.sh("echo redirected > a")
    me.sh("echo moved > b; mv b a")
    for harmless in ("chmod 600 a", "touch a", "echo -n ' on' >> a", "cat a > b; cat b > a"):
        me.sh(harmless)
    me.sh("rm a")
    assert texts(me, "a") == ["moved\n on", "redirected", "edited", "written", "put", "first"]
    assert [(it.fate, it.by) for it in listed(me, "a")[:2]] == [("deleted", "user"), ("replaced", "user")]

    me.call(fs.Restore("a", listed(me, "a")[-1].version))
    assert me.sh("stat -c %a a; cat a") == "600\nfirst"
    me.call(fs.Restore("a"))
    assert (me.cat("a"), texts(me, "a")[0]) == ("moved\n on", "first")


def test_a_folder_comes_back_with_its_modes_and_links(me):
    me.sh("mkdir -p t/in t/empty; echo a > t/a; echo b > t/in/b; echo c > t/c; ln -s a t/link; chmod 700 t")
    me.sh("rm t/c")
    before = me.sh("find t | sort | xargs stat -c '%a %s %n'")
    me.sh("rm -r t")
    me.call(fs.Restore("t/in/b"))
    assert me.sh("stat -c %a t; ls t") == "700\nin\n"
    me.sh("fs restore t")
    assert me.sh("find t | sort | xargs stat -c '%a %s %n'") == before
    me.sh("echo new > t/a; echo new > t/in/b")
    me.call(fs.Restore("t"))
    assert me.sh("cat t/a t/c") == "new\nc\n"
    with pytest.raises(NotFound, match="no old version"):
        me.call(fs.Restore("t"))
    me.call(fs.Restore("t", listed(me, "t")[0].version))
    assert me.sh("cat t/link t/in/b") == "a\nb\n"


def test_what_is_in_the_way_stops_the_whole_restore(me):
    me.sh("mkdir t; echo a > t/a; echo b > t/b")
    me.sh("rm t/*")
    me.sh("mkdir t/b")
    with pytest.raises(Conflict, match="in the way"):
        me.call(fs.Restore("t", listed(me, "t")[0].version))
    assert me.cat("t/a") is None


def test_only_the_owner_reaches_a_version_whoever_made_it(me, other):
    me.put("shared/a", "secret")
    me.call(fs.Share("shared", "other"))
    other.put(path := f"{HOME}/shared/a", "theirs")
    other.call(storage.DropStorage("versions"))
    [old] = listed(me, path)
    assert (old.by, listed(other, path), other.call(fs.EraseVersions(path)).count) == ("other", [], 0)
    with me.token_client(uid=1001) as agent:
        for request in (fs.GetVersion(path, old.version), fs.Restore(path, old.version)):
            with pytest.raises(NotFound):
                other.call(request)
            with pytest.raises(Forbidden):
                agent.call(request)
    assert texts(me, path) == ["secret"]


def test_undo_keeps_what_it_replaces_and_what_it_skips(me, model):
    for name in "ab":
        me.put(f"{AGENT_HOME}/{name}", f"old {name}")
    model.script(shell("echo agent a > a; echo agent b > b; echo agent c > c"), "done")
    me.run()
    me.put(f"{AGENT_HOME}/b", "mine")
    me.call(oversight.Undo(skip=[f"{AGENT_HOME}/b"]))
    assert [texts(me, f"{AGENT_HOME}/{name}") for name in "abc"] == [["agent a"], ["agent b", "old b"], ["agent c"]]
    assert me.call(oversight.Diff()).changes == []
    me.call(storage.DropStorage("versions"))
    assert me.call(storage.GetStorage()).versions_bytes == 0


def test_a_change_between_two_of_a_runs_is_kept(me, model):
    pause = Pause(shell("cat a; echo second > a"))
    model.script(call("Write", path="a", content="first"), pause, "done")
    me.call(proc.Send("go"))
    pause.reached()
    me.put(f"{AGENT_HOME}/a", "mine")
    pause.release()
    me.settle()
    assert texts(me, f"{AGENT_HOME}/a") == ["mine", "first"]


def test_erasing_leaves_no_copy_in_the_store(me, model, kernel):
    model.script(call("Write", path=f"{HOME}/knowledge/a", content="secret one"), "done")
    me.run()
    me.put("knowledge/a", "secret two")
    me.sh("mv knowledge/a b; echo kept > c")
    me.sh("rm b c")
    me.sh("fs versions --erase b; fs versions --erase knowledge")
    assert texts(me, "~") == ["kept"]
    with opened(kernel) as tx:
        assert not [data for data in tx.column("SELECT data FROM blobs") if bytes(data).startswith(b"secret")]


def test_versions_count_against_the_quota_and_deleting_still_works(me):
    me.put("a", b"1" * 100_000)
    me.set("users/1000/storage/quota", f"{me.call(storage.GetStorage()).used_bytes // 1024 + 50}K")
    with pytest.raises(SyscallError, match="Storage is full"):
        me.put("a", b"2" * 100_000)
    me.sh("mv a b")
    assert me.call(storage.GetStorage()).versions_bytes < 2000
    me.sh("rm b")
    assert me.call(storage.GetStorage()).versions_bytes > 100_000


def test_the_oldest_go_first_and_one_that_can_never_fit_goes_alone(me, kernel):
    me.set("config/undo/max_bytes", 10)
    for text in ("one!", "two!", "six!", "far too large to keep", ""):
        me.put("a", text)
    with opened(kernel) as tx:
        versions.prune(tx)
    assert texts(me, "a") == ["six!", "two!"]


def test_no_content_is_lost_by_any_sequence_of_changes(me):
    chance, written = random.Random(15), set()
    for step in range(60):
        one, two = chance.sample("abcd", 2)
        script = chance.choice(
            ["echo {2} > {0}", "echo {2} > {0}", "mv {0} {1}", "cp {0} {1}", "rm {0}", "fs restore {0}"]
        )
        me.sh(f"mkdir -p t; cd t; {script.format(one, two, step)} || true")
        written |= {str(step)} if script.startswith("echo") else set()
    assert {*texts(me, "t"), *me.sh("cat t/*").split()} == written


def test_the_audit_log_names_each_file_that_a_person_deletes_or_replaces(me):
    def subjects(syscall):
        return [it.subject for it in me.call(oversight.GetAudit(call=syscall, limit=1000)).entries]

    me.call(fs.Put([fs.Upload(f"t/{number}.md", data=b"a") for number in range(250)]))
    everything = {f"{HOME}/t/{number}.md" for number in range(250)}
    me.sh("for name in t/*.md; do echo b > $name; done")
    assert set(subjects("fs.write")) >= everything
    me.sh("rm t/*.md")
    assert sorted(subjects("fs.delete")) == sorted(everything)


def test_a_file_of_a_private_folder_is_restored_private_into_an_open_one(me):
    me.sh("mkdir t; echo a > t/a; chmod 700 t")
    me.sh("rm -r t")
    me.sh("mkdir t; fs restore t/a")
    assert me.sh("stat -c %a t t/a") == "750\n600\n"


def test_versions_follow_a_renamed_home(me, root):
    me.put("a", "old")
    me.put("a", "new")
    me.call(accounts.Setup("renamed"))
    assert texts(root, "/home/renamed/a") == ["old"]


def test_undo_keeps_what_it_replaces_on_a_device(me, model, tmp_path):
    with closing(thread_device(me, "laptop", tmp_path / "laptop")):
        (file := tmp_path / "laptop" / "a").write_text("mine")
        model.script(call("Write", path="a", content="agent", target="laptop"), "done")
        if (waiting := me.run()).pending_hil:
            me.answer(waiting)
        me.call(oversight.Undo())
    assert (file.read_text(), texts(me, f"laptop:{file}")) == ("mine", ["agent"])


def test_purging_frees_a_full_quota_and_leaves_copies_and_link_targets(me, kernel):
    me.put("kept/copy", "shared text")
    before = me.call(storage.GetStorage()).used_bytes
    me.put("t/big", b"1" * 100_000)
    me.put("t/big", b"2" * 100_000)
    me.put("first-name", "secret")
    me.sh("mv first-name t/moved; cp kept/copy t/copy; ln -s ../kept t/link")
    me.set("users/1000/storage/quota", "100K")
    with pytest.raises(SyscallError, match="gsv fs purge PATH"):
        me.put("small", "x")
    assert me.call(fs.Purge("t/link/")).entries == 1
    assert "Entries: 4. Old versions: 2." in me.sh("fs purge t")
    assert (me.call(storage.GetStorage()).used_bytes, me.cat("kept/copy")) == (before, "shared text")
    assert [it.subject for it in me.call(oversight.GetAudit(call="fs.purge")).entries] == ["t/link/", f"{HOME}/t"]
    with opened(kernel) as tx:
        assert b"secret" not in map(bytes, tx.column("SELECT data FROM blobs"))
    with pytest.raises(NotFound):
        me.call(fs.Purge("t"))


def test_a_purge_takes_only_what_is_ones_own_and_named(me, other):
    me.put("shared/in/a", "mine")
    me.call(fs.Share("shared", "other"))
    for person, path in ((other, f"{HOME}/shared/in"), (me, "~"), (me, "/"), (me, "/etc/passwd")):
        with pytest.raises(Forbidden):
            person.call(fs.Purge(path))
    for unnamed in ("''", ".", "missing/.."):
        assert me.call(Exec(f"cd shared; fs purge {unnamed}")).exit_code == 1
    assert me.cat("shared/in/a") == "mine"
