import hashlib
import itertools
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model import call, shell
from support.person import AGENT_HOME
from support.rows import opened, opened_at
from support.waiting import eventually

from gsv.base.tools.hashing import hash_of
from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.protocol import fs, oversight
from gsv.protocol.errors import Conflict, Invalid, NotFound
from gsv.runtime.fs import blobs, nodes
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.workspace import Workspace


def assert_consistent(tx):
    """Every blob is used, every use has its blob, and every entry has its folder."""
    used = {*tx.column("SELECT ref FROM files WHERE kind = 'file'")}
    for column in ("before", "after"):
        used |= {*tx.column(f"SELECT {column}_ref FROM file_changes WHERE {column} LIKE '[\"file\"%'")}
    assert {ref: hashlib.sha256(data).hexdigest() for ref, data in tx.all("SELECT * FROM blobs")} == {
        ref: ref for ref in used
    }
    assert not tx.all("SELECT path FROM files JOIN blobs ON hash = ref WHERE size != length(data)")
    folders = "SELECT path FROM files WHERE kind = 'dir'"
    assert tx.column(f"SELECT path FROM files WHERE parent NOT IN ({folders})") == ["/"]


class RealFiles:
    """The operations of a workspace, on the host."""

    def write(self, path, data):
        Path(path).write_bytes(data)

    def append(self, path, data):
        with Path(path).open("ab") as file:
            file.write(data)

    def read(self, path):
        return Path(path).read_bytes()

    def copy(self, source, destination):
        self.write(destination, self.read(source))

    def mkdir(self, path, parents):
        Path(path).mkdir()

    def touch(self, path, modified_at):
        Path(path).touch()

    def remove(self, path, recursive):
        if Path(path).is_symlink() or not Path(path).is_dir():
            Path(path).unlink()
        else:
            (shutil.rmtree if recursive else os.rmdir)(Path(path).resolve())

    rename, symlink = staticmethod(os.rename), staticmethod(os.symlink)


def real_tree(top):
    def content(path):
        return str(path.readlink()) if path.is_symlink() else None if path.is_dir() else path.read_bytes()

    entries = (Path(folder, name) for folder, folders, files in os.walk(top) for name in folders + files)
    return {str(path.relative_to(top)): content(path) for path in entries}


def stored_tree(tx, top):
    def content(node):
        return node.ref if node.kind == "link" else blobs.read(tx, node.ref)

    return {path.removeprefix(f"{top}/"): content(node) for path, node in nodes.under(tx, top)}


def attempt(files, top, operation, arguments):
    try:
        return getattr(files, operation)(*(f"{top}/{each}" if isinstance(each, Path) else each for each in arguments))
    except OSError:
        return "failed"


names = ["a", "b", "c", "a/a", "a/b", "b/a", "a/a/a"]
paths, contents = st.sampled_from(names).map(Path), st.sampled_from([b"", b"x", b"yy"])
OPERATIONS = {
    "mkdir": (paths, st.just(False)),
    "write": (paths, contents),
    "append": (paths, contents),
    "rename": (paths, paths),
    "copy": (paths, paths),
    "read": (paths,),
    "remove": (paths, st.booleans()),
    "symlink": (st.sampled_from(names), paths),
    "touch": (paths, st.none()),
}
operations = st.one_of(*(st.tuples(st.just(name), st.tuples(*given)) for name, given in OPERATIONS.items()))
START = [("mkdir", (Path("a"), False)), ("write", (Path("a/b"), b"one")), ("write", (Path("c"), b"two"))]
_example = itertools.count()


@pytest.fixture
def tx(tmp_path, copy_template):
    with opened_at(copy_template(tmp_path / "gsv") or tmp_path / "gsv" / "gsv.db") as tx:
        tx.run("BEGIN")
        yield tx


@settings(max_examples=250)
@given(transactions=st.lists(st.lists(operations, min_size=3, max_size=12), min_size=1, max_size=3))
def test_any_operations_in_any_transactions_give_what_a_real_directory_gives(tx, tmp_path, transactions):
    person = accounts.get(tx, 1000)
    ctx = Context(tx, Caller(person, person, person.home, (("*",),)))
    top, real_top = "/home/user/top", tmp_path / str(next(_example))
    real_top.mkdir()
    nodes.delete_tree(tx, top)
    for steps in (START, *transactions):
        files = Workspace(ctx)
        files.mkdir(top, parents=True)
        for step in steps:
            assert attempt(files, top, *step) == attempt(RealFiles(), real_top, *step), step
        commit(files)
        assert stored_tree(tx, top) == real_tree(real_top)
        assert_consistent(tx)


def test_blobs_last_exactly_as_long_as_a_file_or_an_undo_needs_them(me, model, kernel):
    me.put(f"{AGENT_HOME}/f", "first")
    for script in ("echo second > f; cp f g", "echo third > f; echo more >> g"):
        model.script(call("Write", path="f", content="passing"), shell(script), "done")
        me.chat("go")
    with opened(kernel) as tx:
        assert_consistent(tx)
        me.call(oversight.Undo())
        assert (me.cat(f"{AGENT_HOME}/f"), me.cat(f"{AGENT_HOME}/g")) == ("second\n", "second\n")
        assert_consistent(tx)
        kernel.clock.skip(days=31)
        eventually(lambda: kernel.clock.skip(seconds=3600) or not tx.all("SELECT 1 FROM file_changes"))
        assert_consistent(tx)
        assert blobs.read(tx, hash_of(b"first")) is None


def test_tools_go_through_a_link_but_delete_removes_the_link_itself(me):
    me.sh("mkdir -p d/e; echo a > d/f; ln -s d/f link; ln -s d/e deep; ln -s loop loop")
    me.call(fs.Edit("link", "a", "b"))
    assert me.cat("deep/../f") == "b\n"
    assert [match.path for match in me.call(fs.Search("b")).matches if "context.d" not in match.path] == [
        "/home/user/d/f"
    ]
    me.call(fs.Delete("link"))
    me.call(fs.Delete("deep"))
    assert [entry.path for entry in me.call(fs.List("d")).entries] == ["/home/user/d/e", "/home/user/d/f"]
    with pytest.raises(Invalid, match="Too many levels"):
        me.call(fs.Read("loop"))


def test_put_stores_all_or_nothing_and_checks_versions(me):
    me.put("f", "one")
    version = me.call(fs.Get(["f"])).files[0].version
    me.call(fs.Put([fs.Upload("f", data=b"two", if_version=version)]))
    for stale in (version, ""):
        with pytest.raises(Conflict):
            me.call(fs.Put([fs.Upload("d/new"), fs.Upload("f", data=b"three", if_version=stale)]))
    assert me.cat("f") == "two"
    with pytest.raises(NotFound):
        me.call(fs.List("d"))


def test_a_recursive_list_can_be_continued_after_any_entry(me):
    me.call(fs.Put([fs.Upload(f"t/{name}") for name in ("a/b/c", "a/é", "a.txt", "a0", "a-b/c")]))
    whole = [entry.path for entry in me.call(fs.List("t", recursive=True)).entries]
    assert len(whole) == 8
    for index, path in enumerate(whole, 1):
        page = me.call(fs.List("t", recursive=True, after=path, limit=2))
        assert ([entry.path for entry in page.entries], page.truncated) == (whole[index : index + 2], index < 6)
