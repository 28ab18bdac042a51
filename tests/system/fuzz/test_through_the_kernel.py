"""Frames, paths and templates, against a running kernel. An error that it logs fails the test."""

import json
import posixpath

from hypothesis import given
from hypothesis import strategies as st
from websockets.sync.client import connect

from gsv.protocol import fs, proc
from gsv.protocol.errors import SyscallError

ODD = [None, True, -1, 2**70, 1e400, "", "\0", "\ud800", "req", "res", "fs.read", "/", [], ["a"], {}, {"path": "."}]
FIELDS = ["type", "id", "call", "args", "ok", "path", "offset", "limit", "target"]


def test_every_frame_gets_one_answer_that_blames_the_sender_or_succeeds(kernel):
    client = {"id": "fuzz", "version": "1", "platform": "test", "role": "user"}
    hello = {"protocol": 1, "client": client, "auth": {"token": kernel.home.token.read_text()}}

    @given(st.dictionaries(st.sampled_from(FIELDS), st.sampled_from(ODD), max_size=3), st.integers(0, 300))
    def check(changes, length):
        frame = {"type": "req", "id": 1, "call": "fs.read", "args": (args := {"path": "/etc/passwd"})}
        for name, value in changes.items():
            (args if name in FIELDS[5:] else frame)[name] = value
        socket.send(json.dumps(frame)[: 300 - length])
        answer = json.loads(socket.recv(20))
        assert answer["ok"] or 400 <= answer["error"]["code"] < 500

    with connect(kernel.url, proxy=None) as socket:
        socket.send(json.dumps({"type": "req", "id": 0, "call": "sys.connect", "args": hello}))
        assert json.loads(socket.recv(20))["ok"]
        check()


def test_a_path_leads_where_it_says_and_never_into_anothers_home(me, other):
    me.put("/home/user/a", "private")
    other.put("/home/other/d/a", "own")
    other.sh("ln -s /home/user out; ln -s loop loop")
    names = [
        "",
        ".",
        "..",
        "..",
        "~",
        "home",
        "user",
        "other",
        "d",
        "a",
        "out",
        "loop",
        "tmp",
        "sys",
        "proc",
        "\0",
        "é" * 128,
    ]

    @given(st.lists(st.sampled_from(names), max_size=5), st.sampled_from(["a", "d/a", "user/a"]))
    def check(way, end):
        path = "/".join([*way, end])
        try:
            [file] = other.call(fs.Get([path])).files
        except SyscallError as error:
            assert 400 <= error.code < 500
            return
        assert file.data == b"own"
        if not {"tmp", "out"} & {*way}:
            plain = posixpath.join("/home/other", path.removeprefix("~/").lstrip("/") if way[:1] == ["~"] else path)
            assert posixpath.normpath(plain).lstrip("/") == "home/other/d/a"

    check()


def test_a_template_is_filled_in_once_and_the_text_around_it_stays(me):
    fillers = st.lists(st.sampled_from(["{", "}", "{ {", "$", "\\1", "%s", "{% x %}", "{0}", "a", " "]), max_size=3)

    @given(fillers.map("-".join), fillers.map("-".join), st.sampled_from(["", " ", "\n"]))
    def check(before, after, gap):
        me.put("/home/agent/context.d/99.md", f"<{before}|{{{{{gap}identity.username{gap}}}}}|{after}>")
        assert f"<{before}|agent|{after}>" in me.call(proc.Context()).prompt

    check()
