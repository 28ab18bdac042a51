"""Catches the browser when a login sends it back to this machine."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from threading import Thread
from urllib.parse import parse_qs, urlsplit

from gsv.protocol.errors import TimedOut

_WAIT_SECONDS = 600


def _state(url: str) -> list[str] | None:
    return parse_qs(urlsplit(url).query).get("state")


class _Page(BaseHTTPRequestHandler):
    server: "Listener"

    def do_GET(self) -> None:
        if _state(self.path) != self.server.state:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"You can close this page. The terminal shows how the login ended.\n")
        return self.server.arrivals.put(self.path)

    def log_message(self, format: str, *args: object) -> None:
        """The path holds the code, so it is not printed."""


class Listener(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Page)
        self.state: list[str] | None = None
        self.arrivals: SimpleQueue[str] = SimpleQueue()

    def callback_url(self, login_url: str) -> str:
        self.state = _state(login_url)
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            return f"http://127.0.0.1:{self.server_port}{self.arrivals.get(timeout=_WAIT_SECONDS)}"
        except Empty:
            raise TimedOut("No browser came back in ten minutes. Run the login again.") from None
        finally:
            self.shutdown()
