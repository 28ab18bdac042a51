"""A small HTTP server on loopback, for stand-ins."""

from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

from support.serving import serve_in_thread


class Loopback:
    """`respond` gives a status, a body and headers."""

    def __init__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
                    body += self.rfile.read(size + 2)[:-2]
                status, content, headers = owner.route(self.command, self.path, self.headers, body)
                try:
                    self.send_response(status)
                    for name, value in {"Content-Length": len(content), **headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)
                except ConnectionError:  # kernels stop in the middle of a poll
                    self.close_connection = True

            do_GET = do_PUT = do_PATCH = do_DELETE = do_PROPFIND = do_REPORT = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.block_on_close = False
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        serve_in_thread(self._server)

    def route(self, verb, *request):
        return self.respond(*request)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def form_of(headers, body):
    if headers.get_content_type() != "multipart/form-data":
        return dict(parse_qsl(body.decode()))
    form = message_from_bytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body, policy=policy.HTTP)
    fields = {}
    for part in form.iter_parts():
        data, name = part.get_payload(decode=True), part.get_filename()
        fields[part.get_param("name", header="Content-Disposition")] = (unquote(name), data) if name else data.decode()
    return fields
