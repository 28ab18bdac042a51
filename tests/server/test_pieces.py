"""Long values in binary frames, as docs/python-client.md describes them."""

import json
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.sync.client import connect

from gsv.protocol import base64_blocks, fs, pieces
from gsv.protocol.errors import TooLarge
from gsv.protocol.frames import MAX_FRAME_BYTES


@pytest.fixture
def wire(kernel):
    client = {"id": "wire", "version": "1", "platform": "test", "role": "user"}
    with connect(kernel.url, proxy=None, subprotocols=["gsv.pieces"], max_size=None) as socket:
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
