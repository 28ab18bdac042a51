import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

from support.kernels import ThreadKernel
from support.person import Person

from gsv.base.home import Settings
from gsv.server import handshakes


def test_unfinished_handshakes_make_room_for_a_newcomer(tmp_path, monkeypatch):
    monkeypatch.setattr(handshakes, "MOST_HANDSHAKES", 5)
    kernel = ThreadKernel(tmp_path / "home")
    kernel.home.write_settings(Settings(tls="on"))
    kernel.start()
    with ExitStack() as stack:
        stack.callback(kernel.stop)
        address = ("127.0.0.1", urlsplit(kernel.url).port)
        silent = [stack.enter_context(socket.create_connection(address, timeout=5)) for _ in range(20)]
        assert [client.recv(1) for client in silent[:15]] == [b""] * 15
        with Person.connect(kernel.url, kernel.home.token.read_text()) as me:
            assert me.sh("echo in") == "in\n"
