"""A web server on loopback that records what it is asked."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from support.serving import serve_in_thread


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        site, target = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = {name: values[0] for name, values in parse_qs(target.query).items()}
        seen = SimpleNamespace(method=self.command, target=self.path, query=query, headers=self.headers, body=body)
        site.seen.append(seen)
        match target.path:
            case "/drop":
                return
            case "/hang":
                site.closing.wait(30)
                return
            case "/redirect":
                status, headers, data = int(query.get("status", 302)), {"Location": query["to"]}, b""
            case "/echo":
                echo = {"target": self.path, "headers": dict(self.headers), "body": body.decode(errors="replace")}
                status, headers, data = (
                    200,
                    {"X-Echo": self.headers.get("Authorization", "")},
                    json.dumps(echo).encode(),
                )
            case path:
                status, headers, data = site.pages.get(path, (404, {}, b"no such page"))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *args):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.seen, self.pages, self.closing = [], {}, threading.Event()
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.other_url = self.url.replace("127.0.0.1", "localhost")  # to the kernel, another host
        self.serve("/hello", "hello\n")
        serve_in_thread(self)

    def serve(self, path, data, kind="text/plain", status=200, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = (status, {"Content-Type": kind, **headers}, data.encode() if isinstance(data, str) else data)

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
