"""A model whose one answer is written piece by piece, as the test says."""

import json
import queue
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.serving import serve_in_thread


class TricklingModel:
    def __init__(self):
        self._choices = choices = queue.Queue()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
                while choice := choices.get(timeout=60):
                    self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
                self.wfile.write(b"data: [DONE]\n\n")

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1/chat/completions"
        serve_in_thread(self._server)

    def write(self, text):
        self._choices.put({"index": 0, "delta": {"content": text}})

    def finish(self):
        self._choices.put({"index": 0, "delta": {}, "finish_reason": "stop"})
        self._choices.put(None)

    def close(self):
        self._choices.put(None)
        self._server.shutdown()
        self._server.server_close()
