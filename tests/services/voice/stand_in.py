"""A loopback server with the audio routes of Workers AI and of OpenAI."""

import email.policy
import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from openai.types.audio import Transcription, TranscriptionVerbose
from services.voice.recordings import tone
from support.serving import serve_in_thread

HEARD = "Water the plants."
_KINDS = {"linear16": "wav", "opus": "ogg"}


class VoiceService:
    def __init__(self):
        self.requests = []
        self.answers = []  # given first: (status, content type, body), or an event to hang on
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                request = SimpleNamespace(path=self.path, key=self.headers["Authorization"])
                request.fields, request.filename = _fields(self.headers["Content-Type"], body)
                service.requests.append(request)
                answer = service.answers.pop(0) if service.answers else _usual_answer(request)
                if isinstance(answer, threading.Event):
                    answer.wait(20)
                    return
                status, content_type, content = answer
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        serve_in_thread(self._server)

    def serve(self, person, provider, scope="config", key="voice-key"):
        for task in ("transcription", "speech"):
            person.set(f"{scope}/ai/{task}/provider", provider)
            person.set(f"{scope}/ai/{task}/endpoint", self.url + ("/v1" if provider == "openai" else "/ai/run"))
            if key:
                person.set(f"{scope}/ai/{task}/api_key", key)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def as_json(value, status=200):
    return status, "application/json", json.dumps(value).encode()


def _fields(content_type, body):
    if content_type == "application/json":
        return json.loads(body), None
    form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body, policy=email.policy.HTTP)
    parts = {part.get_param("name", header="Content-Disposition"): part for part in form.iter_parts()}
    values = {name: part.get_payload(decode=True) for name, part in parts.items()}
    return {name: data if name == "file" else data.decode() for name, data in values.items()}, parts[
        "file"
    ].get_filename()


def _usual_answer(request):
    fields, segment = request.fields, {"start": 0, "end": 60, "text": HEARD}
    if "audio" in fields:
        info = {"language": "en", "duration": 60}
        return as_json({"success": True, "result": {"text": HEARD, "segments": [segment], "transcription_info": info}})
    if fields.get("response_format") == "verbose_json":
        scores = dict.fromkeys(["id", "seek", "avg_logprob", "compression_ratio", "no_speech_prob", "temperature"], 0)
        segments = [segment | scores | {"tokens": []}]
        return as_json(TranscriptionVerbose(text=HEARD, language="english", duration=60, segments=segments).to_dict())
    if "file" in fields:
        return as_json(Transcription(text=HEARD).to_dict())
    if "prompt" in fields:
        return as_json({"success": True, "result": {"audio": b64encode(tone("mp3")).decode()}})
    encoding = fields.get("encoding") or fields["response_format"]
    return 200, "application/octet-stream", tone(_KINDS.get(encoding, encoding))
