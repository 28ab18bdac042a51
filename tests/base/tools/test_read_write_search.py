import pytest

from gsv.base.tools.read import MAX_CHARS
from gsv.base.tools.search import glob_filter
from gsv.protocol import fs
from gsv.protocol.errors import Conflict, Invalid, NotFound

HOME = "/home/user"


def read(me, data, **options):
    me.put("f", data)
    return me.call(fs.Read("f", **options))


def found(me, query, **options):
    return [(m.path.removeprefix(f"{HOME}/"), m.line, m.content) for m in me.call(fs.Search(query, **options)).matches]


def test_read_numbers_the_lines_whatever_the_encoding(me):
    notes = {"utf-8": "", "utf-8-sig": "", "utf-16": "\n[Read as UTF-16-LE.]", "latin-1": "\n[Read as Windows-1252.]"}
    for codec, note in notes.items():
        result = read(me, "é\r\n\nb\x0cc".encode(codec))
        assert result.content == f"     1\té\n     2\t\n     3\tb\x0cc{note}"
        assert (result.lines, result.truncated) == (3, False)
    assert read(me, "").content == "[Empty file]"
    assert read(me, "a\nb\n", offset=2**53).content.startswith("[The file has 2 lines")
    assert read(me, "a\nb\nc\n", offset=1, limit=1).content == "     2\tb\n[Lines 2-2 of 3. Read on with offset=2.]"


def test_following_the_notes_gives_every_line_once(me):
    lines = [f"{number} " * (number % 20) for number in range(1, 9000)]
    me.put("f", "\n".join(lines))
    seen = []
    while (page := me.call(fs.Read("f", len(seen)))).truncated:
        *shown, note = page.content.split("\n")
        seen += shown
        assert note.endswith(f"offset={len(seen)}.]")
    assert seen + page.content.split("\n") == [f"{number:6}\t{line}" for number, line in enumerate(lines, 1)]


def test_no_file_or_limit_makes_a_result_large(me):
    for data, note in (("x" * 10**6, "Line 1 is cut"), ("\n" * 10**6, "Read on"), ("abc\n" * 10**5, "Read on")):
        result = read(me, data, limit=10**9)
        assert len(result.content) < MAX_CHARS + 200
        assert result.truncated
        assert note in result.content


def test_read_shows_images_and_refuses_other_binaries(me):
    assert read(me, b"\x89PNG\r\n\x1a\n\0").image.mime_type == "image/png"
    with pytest.raises(Invalid, match="binary file of 3 bytes"):
        read(me, b"a\0b")


def test_read_lists_a_directory_in_pages(me):
    me.call(fs.Put([fs.Upload("d/a"), fs.Upload("d/b", "dir"), fs.Upload("d/c")]))
    first = me.call(fs.Read("d", limit=2))
    assert (first.files, first.directories) == (["a"], ["b"])
    assert first.content == "a\nb/\n[More entries follow. Read on with offset=2.]"
    assert me.call(fs.Read("d", 2)).content == "c"
    assert me.call(fs.Read("d", 3)).content == "[No entries follow offset 3.]"
    assert me.call(fs.Read("d/b")).content == "[Empty directory]"


def test_write_makes_parents_and_appends_in_the_files_own_encoding(me):
    assert me.call(fs.Write("~/a/b/new", "é\r\n", append=True)) == fs.WriteResult(f"{HOME}/a/b/new", 4)
    for codec in ("utf-8", "utf-16", "latin-1"):
        me.put("f", "é".encode(codec))
        me.call(fs.Write("f", "a", append=True))
        me.call(fs.Write("f", "ü", append=True))
        assert me.call(fs.Get(["f"])).files[0].data == "éaü".encode(codec)
    with pytest.raises(Invalid, match="mix encodings"):
        me.call(fs.Write("f", "日", append=True))


def test_a_wrong_path_or_target_gets_a_clear_error_and_changes_nothing(me):
    me.put("d/f", "kept")
    before = me.call(fs.List(recursive=True))
    for request, error, words in (
        (fs.Read("missing"), NotFound, "missing: No such file"),
        (fs.Edit("missing", "a", "b"), NotFound, "No such file"),
        (fs.Edit("d", "a", "b"), Invalid, "Is a directory"),
        (fs.Write("d", "x"), Invalid, "Is a directory"),
        (fs.Write("new/", "x"), Invalid, "names a directory"),
        (fs.Write("d/f/g", "x"), Conflict, "A file of that name exists"),
        (fs.Write("new/" + "n" * 256, "x"), Invalid, "too long"),
        (fs.Write("n/" * 2000 + "f", "x"), Invalid, "too long"),
        (fs.Write("d/f", "x", target="laptop"), NotFound, "no target"),
        (fs.Delete("d"), Conflict, "rm -r"),
        (fs.Search("a\nb"), Invalid, "one line"),
        (fs.Search("a", "missing"), NotFound, "No such file"),
        (fs.Search("a", include="{a,b}" * 50), Invalid, "fewer"),
    ):
        with pytest.raises(error, match=words):
            me.call(request)
    assert me.call(fs.List(recursive=True)) == before


def test_search_finds_literal_text_once_a_line_in_every_encoding(me):
    codecs = ["latin-1", "utf-16", "utf-8", "utf-8-sig"]
    for codec in codecs:
        me.put(f"d/{codec}", "é.* é.*\r\néx\r\n\r\nlast é.*".encode(codec))
    me.put("d/binary", "\0é.*")
    me.put("d-sibling", "é.*")
    lines = [(1, "é.* é.*"), (4, "last é.*")]
    assert found(me, "é.*", path="d") == [(f"d/{codec}", *line) for codec in codecs for line in lines]
    assert found(me, "last", include="*-16") == found(me, "last", path="d/utf-16") == [("d/utf-16", *lines[1])]


def test_search_cuts_long_lines_around_the_match_and_stops_at_500(me):
    me.put("long", "a" * 5000 + "needle" + "b" * 5000)
    assert found(me, "needle") == [("long", 1, f"…{'a' * 150}needle{'b' * 144}…")]
    for count in (500, 501):
        me.put("many", "hit\n" * count)
        result = me.call(fs.Search("hit"))
        assert (result.count, len(result.matches), result.truncated) == (500, 500, count > 500)


@pytest.mark.parametrize(
    ("glob", "taken", "left"),
    [
        ("*.md", "/home/agent/n/b.md", "/home/agent/b.mdx"),
        ("a*.md", "/home/agent/ab.md", "/home/agent/b.md"),
        ("**/b.md", "/home/b.md", "/home/ab.md"),
        ("./n/*.md", "/home/n/b.md", "/home/n/deep/b.md"),
        ("n/**/b.md", "/home/n/b.md", "/home/m/b.md"),
        ("n/**", "/home/n/deep/b.md", "/home/an/b.md"),
        ("{n,m}/*.{md,txt}", "/home/m/b.txt", "/home/m/b.py"),
    ],
)
def test_include_matches_whole_names_at_the_end_of_a_path(glob, taken, left):
    assert (glob_filter(glob)(taken), glob_filter(glob)(left)) == (True, False)


def test_search_takes_patterns_ignores_case_and_lists_files(me):
    me.put("s/a.py", "def one():\r\n\r\n    return 12\r\nDEF two(x)")
    me.put("s/b/latin.txt", "un\ncaf\xe9 cr\xe8me\n".encode("latin-1"))
    me.put("s/b/wide.txt", "\ufeffÉTÉ 12\n".encode("utf-16-le"))
    me.put("s/c.md", "e\u0301te\u0301\n" + "é" * 1000 + " needle7 " + "b" * 1000)
    me.put("s/d.bin", b"\0 def 12")
    me.put("s/e.txt", "a" * 100_000 + "!")

    def lines(query, **options):
        return [(path[2:], line) for path, line, _ in found(me, query, path="s", **options)]

    assert found(me, r"^def \w+\(\):$", path="s", regex=True) == [("s/a.py", 1, "def one():")]
    assert lines("^def", regex=True, ignore_case=True) == [("a.py", 1), ("a.py", 4)]
    assert lines("^$", regex=True) == [("a.py", 2)]
    assert lines(r"\d{2}$", regex=True) == [("a.py", 3), ("b/wide.txt", 1)]
    assert lines("^café cr.me$", regex=True) == lines("CAFÉ", ignore_case=True) == [("b/latin.txt", 2)]
    assert lines("été", ignore_case=True) == [("b/wide.txt", 1), ("c.md", 1)]
    assert lines("TWO(x", ignore_case=True) == [("a.py", 4)] and not lines("t.o", ignore_case=True)
    assert "needle7" in found(me, r"needle\d", path="s/c.md", regex=True)[0][2]
    assert not lines("^(a+)+$", regex=True)  # it would never end if it backtracked
    assert lines("", include="*.{py,bin}") == [("a.py", 0), ("d.bin", 0)]
    assert lines("", include="b/**") == [("b/latin.txt", 0), ("b/wide.txt", 0)]
    for query, cause in (("(", "unclosed group"), ("(?<=a)b", "look-around"), (r"a\nb", "one line"), ("", "include")):
        with pytest.raises(Invalid, match=cause):
            lines(query, regex=True)
    with pytest.raises(Invalid, match="size limit"):
        lines("((a{999}){999}){999}", regex=True)

    me.put("many/a", "x\n" * 300 + "y" * 2**20)
    me.put("many/b", "y" * 5 * 2**20 + "\n" + "X\n" * 300)
    result = me.call(fs.Search("x", "many", ignore_case=True))
    assert (result.count, result.truncated, result.matches[-1].line) == (500, True, 201)


def test_edit_makes_several_replacements_in_order_or_none(me):
    me.put("f", "one\r\ntwo two\r\n")
    more = [fs.Replacement("two", "2", replace_all=True), fs.Replacement("1\n2", "1\n1.5\n2")]
    for last, failure in ((fs.Replacement("one", ""), "Edit 4 of 4 failed"), (fs.Replacement("", "x"), "is empty")):
        with pytest.raises((Conflict, Invalid), match=failure):
            me.call(fs.Edit("f", "one", "1", more=[*more, last]))
    assert me.call(fs.Edit("f", "one", "1", more=more)).replacements == 4
    assert me.call(fs.Get(["f"])).files[0].data == b"1\r\n1.5\r\n2 2\r\n"
