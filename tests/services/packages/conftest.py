import os
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.serving import serve_in_thread

from gsv.protocol import accounts, packages


class _Site(BaseHTTPRequestHandler):
    """Serves `pages`, and under /git/ the repositories in `repositories`, through git's own HTTP back end."""

    def do_GET(self):
        site = self.server
        site.requests.append(self.path)
        if self.path.startswith("/git/"):
            return self._git()
        page = site.pages.get(self.path)
        return self._send(200 if page else 404, "text/xml", page.encode() if isinstance(page, str) else page or b"")

    do_POST = do_GET

    def _git(self):
        path, _, query = self.path.removeprefix("/git").partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.repositories),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=self._body(), env=env, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ") for line in head.decode().splitlines())
        self._send(int(headers.get("Status", "200")[:3]), headers.get("Content-Type", "text/plain"), body)

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Site)
    server.pages, server.requests, server.repositories = {}, [], tmp_path
    server.url = f"http://127.0.0.1:{server.server_port}"
    serve_in_thread(server)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def git(tmp_path):
    """The real git, with none of the host's settings."""
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}

    def run(*words, ok=True, stdin=None):
        command = ["git", "-c", "user.name=author", "-c", "user.email=author@example.org", *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, env=env, input=stdin, capture_output=True, text=True)
        assert (done.returncode == 0) == ok, done.stderr
        return done.stdout.strip() if ok else done.stderr

    return run


@pytest.fixture
def clone_url(kernel):
    def url(person, path, **token):
        secret = person.call(accounts.CreateToken(**token)).token
        return kernel.url.replace("ws://", f"http://git:{secret}@").removesuffix("/ws") + path

    return url


@pytest.fixture
def add(me):
    """Uploads the package `tool`."""

    def upload(manifest="", files=(), *, enable=False, person=me, **options):
        every = {"package.toml": f'name = "tool"\n{manifest}', **dict(files)}
        info = person.call(
            packages.Add([packages.File(path, text.encode()) for path, text in every.items()], **options)
        )
        if enable:
            person.call(packages.Approve("tool"))
            return person.call(packages.Enable("tool"))
        return info

    return upload
