import os
import re
import sys
from pathlib import Path

import pytest

from gsv.cli.fs.download import place
from gsv.protocol.errors import Invalid
from gsv.protocol.fs import MAX_FILE_BYTES

EVERY_BYTE = bytes(range(256))


def contents(folder):
    def describe(path):
        if path.is_symlink():
            return path.readlink()
        return path.is_file() and (path.read_bytes(), os.access(path, os.X_OK))

    return {path.relative_to(folder): describe(path) for path in folder.rglob("*")}


def test_a_folder_comes_back_as_it_went(gsv, tmp_path):
    source = tmp_path / "source"
    (source / "empty").mkdir(parents=True)
    (source / "many").mkdir()
    for number in range(1010):
        (source / "many" / str(number)).write_text(str(number))
    (source / "é ü.bin").write_bytes(EVERY_BYTE)
    (source / "run.sh").touch(0o755)
    (source / "link").symlink_to("many/1")
    (source / "dangling").symlink_to("/nowhere")
    for _ in range(2):
        gsv("fs", "put", source, "copy")
        gsv("fs", "get", "copy", tmp_path / "back")
    assert contents(tmp_path / "back") == contents(source)
    assert "\tlink -> many/1\n" in gsv("fs", "ls", "copy").stdout
    assert gsv.start("fs", "cat", "copy/é ü.bin").communicate()[0] == EVERY_BYTE


def test_a_file_copied_onto_a_folder_goes_inside(gsv, me, tmp_path):
    me.put("inbox/other", "")
    (tmp_path / "a.txt").write_text("a")
    gsv("fs", "put", tmp_path / "a.txt", "inbox")
    (tmp_path / "out").mkdir()
    gsv("fs", "get", "inbox/a.txt", tmp_path / "out")
    assert (tmp_path / "out" / "a.txt").read_text() == "a"


def test_a_file_that_is_too_large_stops_the_copy_before_it_starts(gsv, me, tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "a").write_text("a")
    with (source / "z").open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    assert "64 MiB" in gsv("fs", "put", source, "copy", status=1).stderr
    assert me.cat("copy/a") is None


@pytest.mark.parametrize("link", ["sub", "file"])
def test_get_does_not_write_through_a_link(gsv, me, tmp_path, link):
    me.put("tree/sub/inner", "new")
    me.put("tree/file", "new")
    for name in ("outside", "destination"):
        (tmp_path / name).mkdir()
    (tmp_path / "destination" / link).symlink_to(tmp_path / "outside" / ("" if link == "sub" else "file"))
    assert "is a link" in gsv("fs", "get", "tree", tmp_path / "destination", status=1).stderr
    assert contents(tmp_path / "outside") == {}


@pytest.mark.parametrize("path", ["/tree/../x", "/treetop/x", "/etc/x", "x", "/tree"])
def test_a_listed_path_outside_the_folder_is_refused(tmp_path, path):
    with pytest.raises(Invalid):
        place(tmp_path, "/tree", path)


def test_edit_saves_a_new_file(gsv, me, tmp_path):
    gsv("fs", "edit", "new.md", env={"VISUAL": "echo typed >>", "TMPDIR": str(tmp_path)})
    assert me.cat("new.md") == "typed\n"
    assert not list(tmp_path.glob("gsv-edit-*"))


def test_an_edit_that_conflicts_is_kept(gsv, me, tmp_path):
    me.put("notes.md", "first\n")
    editor = f"printf theirs | '{sys.executable}' -m gsv fs put - notes.md; echo mine >>"
    complaint = gsv("fs", "edit", "notes.md", env={"EDITOR": editor, "TMPDIR": str(tmp_path)}, status=1).stderr
    assert Path(re.search("kept in (.*)", complaint)[1]).read_text() == "first\nmine\n"
    assert me.cat("notes.md") == "theirs"


def test_a_closed_pipe_is_no_error_message(gsv, me):
    me.put("big", "x" * 500_000)
    with gsv.start("fs", "cat", "big") as cat:
        cat.stdout.read(1)
        cat.stdout.close()
        assert cat.stderr.read() == b""


def test_what_is_private_stays_private_through_put_edit_and_get(gsv, me, tmp_path):
    (source := tmp_path / "source").mkdir(0o755)
    (source / "box").mkdir(0o700)
    for name, mode in {"diary": 0o600, "open": 0o644, "box/inner": 0o644}.items():
        (source / name).touch(mode)
    assert "hidden from agents" in gsv("fs", "put", source, "copy").stderr
    gsv("fs", "put", source / "box", "knowledge")
    gsv("fs", "put", "--open", source / "diary", "opened")
    gsv.env["VISUAL"] = "echo more >>"
    gsv("fs", "edit", "copy/diary")
    modes = me.sh("stat -c %a copy/diary copy/open copy/box copy/box/inner knowledge knowledge/inner opened").split()
    assert modes == ["600", "640", "700", "600", "770", "600", "640"]

    (back := tmp_path / "back").mkdir()
    (back / "diary").touch(0o644)
    gsv("fs", "get", "copy", back)
    assert (back / "diary").read_text() == "more\n"
    assert [(back / name).stat().st_mode & 0o777 for name in ("diary", "box", "box/inner")] == [0o600, 0o700, 0o600]


def test_old_versions_are_listed_printed_restored_and_erased(gsv, me):
    for text in ("one", "two", "three"):
        me.put("a.md", text)
    oldest = gsv.json("fs", "versions", "a.md")["versions"][-1]["version"]
    assert gsv("fs", "cat", "a.md", "--version", oldest).stdout == "one"
    gsv("fs", "restore", "a.md", "--version", oldest)
    assert me.cat("a.md") == "one"
    assert "erased: 3" in gsv("fs", "versions", "a.md", "--erase").stdout
    assert "no old version" in gsv("fs", "restore", "a.md", status=1).stderr
