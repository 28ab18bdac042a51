"""The HTTP proxy through which a sandbox's programs reach the network. The kernel judges each connection."""

import select
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import msgspec

from gsv.protocol.errors import SyscallError
from gsv.protocol.net import Connect
from gsv.runtime.shell.real.messages import PROXY
from gsv.runtime.shell.real.runner.kernel_client import KernelClient

_HEAD_BYTES = 2**16
_HOP_HEADERS = (b"proxy-", b"connection:", b"keep-alive:")


def serve(client: socket.socket, kernel: KernelClient) -> None:
    with suppress(OSError):  # either side has gone
        try:
            target, first = _parse(client)
            server = _own_server(target) or kernel.connect(msgspec.json.encode(target))
        except (ValueError, SyscallError) as error:
            reason = " ".join(str(error).split())
            head = f"HTTP/1.1 403 {reason}\r\nContent-Length: {len(reason.encode())}\r\nConnection: close\r\n\r\n"
            return client.sendall(f"{head}{reason}".encode())
        with server:
            if first is None:
                client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            else:
                server.sendall(first)
            _relay(client, server)
    return None


def _parse(client: socket.socket) -> tuple[Connect, bytes | None]:
    """Returns where to connect, and for plain HTTP what to send there first."""
    data = b""
    while b"\r\n\r\n" not in data:
        if not (piece := client.recv(_HEAD_BYTES)) or len(data := data + piece) > 2 * _HEAD_BYTES:
            raise ValueError("That is no request to a proxy.")
    head, _, body = data.partition(b"\r\n\r\n")
    request, *headers = head.split(b"\r\n")
    method, target, version = request.decode().split()
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    if not url.hostname:
        raise ValueError("That is no request to a proxy.")
    if method == "CONNECT":
        return Connect(url.hostname, url.port or 443), None
    # The next request on this connection could be for another host.
    line = f"{method} {url._replace(scheme='', netloc='').geturl() or '/'} {version}".encode()
    kept = [header for header in headers if not header.lower().startswith(_HOP_HEADERS)]
    return Connect(url.hostname, url.port or 80), b"\r\n".join([line, *kept, b"Connection: close", b"", body])


def _own_server(target: Connect) -> socket.socket | None:
    """A script may run a server of its own. This loopback is the sandbox's, and not the host's."""
    if target.host in ("localhost", "127.0.0.1") and target.port != PROXY[1]:
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", target.port))
    return None


def _relay(client: socket.socket, server: socket.socket) -> None:
    server.setblocking(True)
    goals = {client: server, server: client}
    while True:
        for source in select.select(list(goals), [], [])[0]:
            if not (data := source.recv(2**18)):
                return
            goals[source].sendall(data)
