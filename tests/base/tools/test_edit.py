import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gsv.base.tools import change
from gsv.protocol import fs
from gsv.protocol.errors import Conflict, Invalid, TooLarge

ENCODINGS = [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("", "latin-1")]


class OneFile:
    def __init__(self, data):
        self.data = data

    def read(self, path):
        return self.data

    def write(self, path, data):
        self.data = data


def edited(data, old, new, replace_all=False):
    change.edit(files := OneFile(data), "/f", fs.Edit("/f", old, new, replace_all))
    return files.data


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc", "b", "x\ny", b"a\nx\ny\nc"),
        (b"a\r\nb\r\nc", "b", "x\ny", b"a\r\nx\r\ny\r\nc"),
        (b"a\r\nb\r\nc", "c", "x\ny", b"a\r\nb\r\nx\r\ny"),
        (b"a\r\nb\r\nc", "\nb", "", b"a\r\nc"),
        (b"a\r\nb\r\nc", "a\r\n", "a\n", b"a\nb\r\nc"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc", "A\nB\nC", b"A\r\nB\nC\r\nd\n"),
        (b"a\rb\r", "b", "x", b"a\rx\r"),
        (b"a\r\n(.*)\r\n", "a\n(.*)", "\\1\n$&", b"\\1\r\n$&\r\n"),
        (b"caf\xe9 \x81", "café", "thé €", b"th\xe9 \x80 \x81"),
        (b"\xc3\xa9 \xff a", "a", "b", b"\xc3\xa9 \xff b"),
        (b"\xff\xfea\0\0\xd8", "a", "é", b"\xff\xfe\xe9\0\0\xd8"),
    ],
)
def test_only_the_bytes_asked_for_change(before, old, new, after):
    assert edited(before, old, new) == after


texts = st.lists(st.sampled_from(["a", "é", " ", "\t", "\\", "\n", "\r\n", "\x0c"])).map("".join)


@given(st.sampled_from(ENCODINGS), texts, texts, texts, st.text("xé\\1\n", max_size=6))
def test_in_any_encoding_and_with_any_line_ends_the_rest_of_the_file_stays(encoding, head, middle, tail, new):
    mark, codec = encoding
    head, tail = f"{mark}é{head}".encode(codec), tail.encode(codec)
    result = edited(head + f"<{middle}>".encode(codec) + tail, f"<{middle}>".replace("\r\n", "\n"), f"[{new}]")
    assert result.startswith(head)
    assert result.endswith(tail)
    assert result[len(head) : len(result) - len(tail)].decode(codec).replace("\r\n", "\n") == f"[{new}]"


@given(st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf"]), st.binary(), texts)
def test_replacing_text_with_itself_changes_no_byte(mark, junk, text):
    data = mark + junk + text.encode()
    try:
        assert edited(data, "\n", "\n", replace_all=True) == data
    except (Conflict, Invalid):
        assume(False)


@pytest.mark.parametrize(
    ("data", "old", "new", "error", "words"),
    [
        (b"abc", "x", "y", Conflict, "is not in"),
        (b"a a", "a", "b", Conflict, "2 times"),
        (b"x\nx\nx\n", "x\nx", "y", Conflict, "2 times"),
        (b"x\r\nx\r\nx\r\n", "x\nx", "y", Conflict, "2 times"),
        (b"abc", "", "y", Invalid, "empty"),
        (b"a\0b", "a", "b", Invalid, "binary"),
        ("a".encode("utf-32"), "a", "bc", Invalid, "binary"),
        (b"caf\xe9", "caf", "日", Invalid, "mix encodings"),
        (b"\xc3\xa9 \xff a", "a", "é", Invalid, "mix encodings"),
    ],
)
def test_an_unclear_or_harmful_edit_is_refused(data, old, new, error, words):
    with pytest.raises(error, match=words):
        edited(data, old, new)


def test_replace_all_replaces_each_but_not_beyond_the_file_limit():
    assert edited(b"a\r\na\n", "a", "b\nc", replace_all=True) == b"b\r\nc\r\nb\nc\n"
    with pytest.raises(TooLarge):
        edited(b"a" * 10_000, "a", "b" * 10_000, replace_all=True)
