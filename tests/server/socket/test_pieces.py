"""Long values in binary frames, as docs/python-client.md describes them."""

import json
import random
from base64 import b64decode, b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.devices import thread_device
from websockets.sync.client import connect

from gsv.protocol import base64_blocks, fs, pieces, text_blocks
from gsv.protocol.errors import TooLarge
from gsv.protocol.frames import MAX_FRAME_BYTES


@pytest.fixture
def wire(kernel, request):
    client = {"id": "wire", "version": "1", "platform": "test", "role": "user"}
    offered = getattr(request, "param", ["gsv.pieces"])
    with connect(kernel.url, proxy=None, subprotocols=offered, max_size=None) as socket:
        assert ask(socket, "sys.connect", protocol=1, client=client, auth={"token": kernel.home.token.read_text()})[0]
        yield socket


def ask(socket, call, binary=(), counts=(), **args):
    """The answer, and the binary frames before it."""
    for piece in binary:
        socket.send(piece)
    socket.send(json.dumps({"type": "req", "id": 1, "call": call, "args": args, "pieces": counts}))
    received = []
    while isinstance(frame := socket.recv(20), bytes):
        received.append(frame)
    return json.loads(frame), received


def test_files_go_both_ways_in_pieces_and_stray_ones_are_dropped(wire):
    files = [{"path": "a"}, {"path": "inline", "data": "aGk="}, {"path": "b"}]
    assert ask(wire, "fs.put", [b"stray", b"x" * 2**20, b"y", b"z"], [2, 0, 1], files=files)[0]["ok"]
    answer, binary = ask(wire, "fs.get", paths=["a", "inline", "b"])
    assert (answer["pieces"], binary) == ([2, 1, 1], [b"x" * 2**20, b"y", b"hi", b"z"])
    answer, binary = ask(wire, "fs.get", paths=["b"])
    assert (answer["data"]["files"][0]["data"], binary) == ("eg==", [])


def test_pieces_that_do_not_fit_their_call_are_refused_and_change_nothing(wire, monkeypatch):
    def refusal(binary, counts):
        return ask(wire, "fs.write", binary, counts, path="file", content="")[0]["error"]["message"]

    assert "but 1 came" in refusal([b"a"], [2])
    assert "has 2 counts" in refusal([b"a", b"b"], [1, 1])
    assert "not UTF-8" in refusal([b"\xff"], [1])
    assert "pieces" in refusal([], [-1])
    monkeypatch.setattr(pieces, "MAX_CALL_BYTES", 3)
    assert "Send less" in refusal([b"ab", b"cd"], [2])
    assert ask(wire, "fs.read", path="file")[0]["error"]["code"] == 404
    assert ask(wire, "fs.write", [b"\xc3", b"\xa9"], [2], path="file", content="")[0]["data"]["size"] == 2


def test_a_frame_past_the_limit_is_refused_with_the_remedy(wire, me):
    assert ask(wire, "fs.write", path="file", content="x" * (MAX_FRAME_BYTES - 200))[0]["ok"]
    error = ask(wire, "fs.write", path="file", content="x" * MAX_FRAME_BYTES)[0]["error"]
    assert (error["code"], "8 MiB" in error["message"], "in pieces" in error["message"]) == (413, True, True)
    with pytest.raises(TooLarge, match="8 MiB"):
        me.call(fs.Read("x" * MAX_FRAME_BYTES))
    me.call(fs.Write("file", "y" * MAX_FRAME_BYTES, append=True))
    assert me.call(fs.List("file")).entry.size == 2 * MAX_FRAME_BYTES - 200


@pytest.mark.parametrize("wire", [None], indirect=True)
def test_a_client_without_pieces_writes_and_reads_files_larger_than_a_frame(wire):
    def content(path):
        answer, binary = ask(wire, "fs.get", paths=[path])
        assert binary == []
        return b64decode(answer["data"]["files"][0]["data"])

    line, data = "caf\N{SNOWMAN}\n" * 450_000, random.Random(1).randbytes(3 * 2**20)
    for number in range(3):
        assert ask(wire, "fs.write", path="text", content=line, append=number > 0)[0]["ok"]
        assert ask(wire, "fs.put", files=[{"path": f"part{number}", "data": b64encode(data).decode()}])[0]["ok"]
    assert ask(wire, "shell.exec", input="cat part? > bytes && rm part?")[0]["data"]["exitCode"] == 0
    assert content("text") == line.encode() * 3 and content("bytes") == data * 3


def test_long_texts_reach_a_device_unchanged(me, tmp_path):
    text = "x" * (2**20 - 1) + '\N{SNOWMAN}"\\\r\n' * 9
    with thread_device(me, "box", tmp_path / "work"):
        me.call(fs.Write("file", f"start {text}", target="box"))
        assert (tmp_path / "work" / "file").read_bytes() == f"start {text}".encode()
        me.call(fs.Edit("file", text, "", target="box"))
    assert (tmp_path / "work" / "file").read_bytes() == b"start "


def test_the_client_refuses_too_much_before_it_sends_any(me):
    with pytest.raises(TooLarge, match="96 MiB"):
        me.call(fs.Put([fs.Upload(name, data=bytes(49 * 2**20)) for name in "ab"]))


@given(st.lists(st.binary(max_size=12), max_size=4), st.text(max_size=12))
def test_any_message_is_whole_again_after_its_journey(contents, text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_BYTES", 3)
        for message in (fs.Put([fs.Upload("f", data=data) for data in contents]), fs.Edit("f", text, "new")):
            lean, values = pieces.detach(message)
            counts, binary = pieces.cut(values)
            arrivals = pieces.Arrivals()
            for piece in binary:
                arrivals.add(bytes(piece))
            assert pieces.attach(lean, arrivals.take(counts)) == message


@given(st.binary(max_size=20))
def test_base64_in_blocks_is_the_same_as_in_one_call(data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base64_blocks, "_BLOCK_BYTES", 3)
        patch.setattr(base64_blocks, "_BLOCK_CHARS", 4)
        assert base64_blocks.encode(data, "data:,") == f"data:,{b64encode(data).decode()}"
        assert base64_blocks.decode(base64_blocks.encode(data, "data:,"), 6) == data
        with pytest.raises(ValueError, match="padding"):
            base64_blocks.decode(f"QQ=={b64encode(data + b'!').decode()}")


@given(st.text(max_size=20))
def test_utf8_in_blocks_is_the_same_as_in_one_call(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_blocks, "_BLOCK", 3)
        assert text_blocks.encode(text) == text.encode() and text_blocks.decode(text.encode()) == text
        with pytest.raises(UnicodeDecodeError):
            text_blocks.decode(f"{text}\N{SNOWMAN}".encode()[:-1])
