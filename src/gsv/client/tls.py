"""TLS for a connection that one thread reads while others write."""

import ssl
import threading
from typing import Any


def tls_context(*, is_pinned: bool) -> ssl.SSLContext:
    if is_pinned:  # the pin stands in for an authority's signature and for the host's name
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    else:
        context = ssl.create_default_context()
    context.sslsocket_class = _SpeaksFirst
    return context


class _SpeaksFirst(ssl.SSLSocket):
    """A server begins with session tickets. Reading those while another thread writes can hang both."""

    def do_handshake(self, block: bool = False) -> None:
        self._has_spoken = threading.Event()
        super().do_handshake(block)

    def sendall(self, *args: Any) -> None:
        try:
            super().sendall(*args)
        finally:
            self._has_spoken.set()

    def recv(self, *args: Any) -> bytes:
        self._has_spoken.wait()
        return super().recv(*args)

    def close(self) -> None:
        if has_spoken := getattr(self, "_has_spoken", None):
            has_spoken.set()
        super().close()
