"""Files of several chunks: in the store, in the tools' child process, and in pieces on the wire."""

import asyncio
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model import call
from support.rows import opened
from support.waiting import eventually

from gsv.base.tools.hashing import CHUNK_BYTES, chunk_hashes, hash_of
from gsv.protocol import fs, oversight, shell
from gsv.protocol.errors import Conflict, Forbidden, Invalid
from gsv.runtime.fs import chunk_upkeep, large_files
from gsv.runtime.fs.syscalls import list_get_put

NOISE = random.Random(1).randbytes(3 * CHUNK_BYTES + 5)
LINES = "".join(f"line {number} café\r\n" for number in range(300_000))


def stored_chunks(kernel):
    with opened(kernel) as tx:
        return set(tx.column("SELECT hash FROM chunks"))


def content(person, path):
    [file] = person.call(fs.Get([path])).files
    assert file.version == hash_of(file.data)
    return file.data


def swept_to(kernel, chunks):
    eventually(lambda: kernel.clock.skip(seconds=chunk_upkeep.GRACE_MS / 1000) or stored_chunks(kernel) == chunks)


def test_appends_across_the_ends_of_chunks_give_the_same_file_as_one_write(me):
    near_an_end = st.builds(
        lambda chunks, more: max(0, chunks * CHUNK_BYTES + more), st.integers(0, 2), st.integers(-1, 1)
    )

    @settings(max_examples=15)
    @given(near_an_end, near_an_end)
    def check(first, second):
        me.put("file", start := b"ab" + NOISE[: max(0, first - 2)] if first > 1 else b"a" * first)
        me.call(fs.Write("file", "x" * second, append=True))
        assert content(me, "file") == start + b"x" * second
        me.call(fs.Put([fs.Upload("file", if_version=hash_of(start + b"x" * second))]))

    check()


def test_versions_share_chunks_and_the_last_use_frees_them(me, kernel):
    me.put("file", NOISE)
    me.call(shell.Exec("cp file copy; echo more >> copy"))
    assert len(stored_chunks(kernel)) == 5
    me.sh("rm file")
    me.call(fs.EraseVersions("file"))
    swept_to(kernel, set(chunk_hashes(NOISE + b"more\n")))
    assert content(me, "copy") == NOISE + b"more\n"
    me.call(fs.Delete("copy"))
    me.call(fs.EraseVersions("copy"))
    swept_to(kernel, set())


def test_a_commit_stores_again_what_was_swept_while_it_waited(me, kernel, monkeypatch):
    async def store_and_lose(running, contents):
        await chunk_upkeep.store_ahead(running, contents)
        assert await running.db.write(lambda tx: tx.run("DELETE FROM chunks")) == 4

    monkeypatch.setattr(list_get_put, "store_ahead", store_and_lose)
    me.put("file", NOISE)
    assert content(me, "file") == NOISE


def test_a_refused_upload_stores_nothing(me, other, kernel):
    with pytest.raises(Forbidden):
        other.put("/etc/large", NOISE)
    me.put("file", b"first")
    with pytest.raises(Conflict):
        me.call(fs.Put([fs.Upload("new", data=NOISE), fs.Upload("file", if_version="")]))
    assert not stored_chunks(kernel)


def test_the_tools_treat_a_large_file_as_they_do_a_small_one(me):
    written = me.call(fs.Write("big.txt", LINES))
    assert (written.path, written.size) == ("/home/user/big.txt", len(LINES.encode()))
    assert written.size > large_files.INLINE_BYTES
    assert me.call(fs.Read("big.txt", 299_999)).content == "300000\tline 299999 café"
    assert me.call(fs.Edit("big.txt", "line 7 café\nline 8 ", "7\n8 ")).replacements == 1
    me.call(fs.Write("big.txt", "thé", append=True))
    assert content(me, "big.txt").decode() == LINES.replace("line 7 café\r\nline 8 ", "7\r\n8 ") + "thé"
    assert [(match.line, match.content) for match in me.call(fs.Search("thé")).matches] == [(300_001, "thé")]
    assert not me.call(fs.Search("absent")).matches
    with pytest.raises(Conflict, match="occurs 299999 times"):
        me.call(fs.Edit("big.txt", "café", "tea"))
    me.put("latin.txt", LINES.encode("cp1252"))
    with pytest.raises(Invalid, match="would mix encodings"):
        me.call(fs.Write("latin.txt", "ж", append=True))


def test_an_edit_keeps_a_change_that_was_made_while_it_worked(me, monkeypatch):
    me.put("big.txt", LINES.encode())
    interruptions = ["meanwhile"]

    async def store_after_an_append(running, contents):
        if interruptions:
            await asyncio.to_thread(second.call, fs.Write("big.txt", interruptions.pop(), append=True))

    monkeypatch.setattr(large_files, "store_ahead", store_after_an_append)
    with type(me).connect(me.target.url, me.credentials().token) as second:
        me.call(fs.Edit("big.txt", "line 0 ", "first "))
    assert content(me, "big.txt").decode() == LINES.replace("line 0 ", "first ") + "meanwhile"


def test_an_agents_changes_to_a_large_file_are_undone(me, model, kernel):
    path = "/home/user/knowledge/big.txt"
    me.put(path, LINES.encode())
    me.set("users/1001/ai/tools/approval", '{"rules": [{"match": "fs.*", "action": "auto"}]}')
    model.script(call("Read", path=path), call("Edit", path=path, oldString="line 0 ", newString=""), "done")
    me.chat("edit it", pid := me.spawn())
    assert content(me, path).decode() == LINES.removeprefix("line 0 ")
    swept_to(kernel, {*chunk_hashes(LINES.encode()), *chunk_hashes(LINES.removeprefix("line 0 ").encode())})
    me.call(oversight.Undo(pid))
    assert content(me, path).decode() == LINES


def test_a_script_takes_long_input_and_writes_large_files(me):
    result = me.call(shell.Exec("tee once > twice; cat once >> twice; wc -c < twice", stdin=LINES[:1_200_000].encode()))
    assert result.error is None
    assert int(result.output) == 2 * len(LINES[:1_200_000].encode())
    assert content(me, "twice").decode() == 2 * LINES[:1_200_000]


def test_a_scan_that_fetches_files_ahead_sees_only_what_single_reads_would(me, other):
    files = {f"/home/user/many/{number:03}": f"file {number}\n" for number in range(330)}
    files["/home/user/many/250"] = "long\n" * 10_000
    me.call(fs.Put([fs.Upload(path, data=text.encode()) for path, text in files.items()]))
    me.sh("cd many; ln -s 000 200.link; ln -s many ../alias")
    files |= {"/home/user/many/200.link": "file 0\n", "/home/user/many/150": "staged\n"}
    shown = me.sh("echo staged > many/150; cat alias/*; echo changed > many/329; cat many/329")
    assert shown == "".join(text for _, text in sorted(files.items())) + "changed\n"
    me.sh("chmod 755 . many; chmod 644 many/*; chmod 600 many/180")
    result = other.call(shell.Exec("for f in /home/user/many/1*; do echo $f; done | xargs cat /home/user/many/0*"))
    assert "file 179" in result.output
    assert "file 180" not in result.output
