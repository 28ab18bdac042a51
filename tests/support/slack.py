"""Slack's Web API and Socket Mode on loopback, written from its documentation."""

import json
from urllib.parse import parse_qsl, urlsplit

from support.pushing import Pushing
from support.telegram import CHAT


class SlackApi(Pushing):
    """The person U501 has the private channel D501."""

    tokens = ("xoxb-" + "stand-in-" * 3, "xapp-" + "stand-in-" * 3)

    def converse(self, connection):
        self.connection = connection
        self.emit({"type": "hello"})
        for frame in connection:
            assert json.loads(frame)["envelope_id"]

    def _envelope(self, kind, payload):
        self.emit({"type": kind, "envelope_id": str(next(self._ids)), "payload": payload})

    def _ts(self):
        return f"1700000000.{next(self._ids):06}"

    def write(self, text="", user=CHAT, **fields):
        message = {"type": "message", "user": f"U{user}", "text": text, "ts": self._ts(), "channel": f"D{user}"}
        self.history.append(message := message | {"channel_type": "im"} | fields)
        for _ in range(2):  # as when Slack has missed the acknowledgement
            self._envelope("events_api", {"type": "event_callback", "event": message})

    def write_in_public(self, text):
        self.write(text, channel="C7", channel_type="channel")

    def attach(self, name, data, mime_type, is_voice=False):
        file = {"name": name, "size": len(data), "url_private": self.store(data), "mimetype": mime_type}
        self.write(subtype="file_share", files=[file | ({"subtype": "slack_audio"} if is_voice else {})])

    def command(self, name):
        self._envelope("slash_commands", {"command": "/gsv", "text": name, "user_id": f"U{CHAT}"})

    def press(self, message, label, user=CHAT):
        action = next(it for it in message.buttons if it["text"]["text"] == label)
        pressed = {"user": {"id": f"U{user}"}, "message": {"ts": message.id, "blocks": message.blocks}}
        self._envelope("interactive", {"type": "block_actions", "actions": [action], **pressed})

    def serve_file(self, path, headers):
        is_allowed = headers["Authorization"] == f"Bearer {self.tokens[0]}"
        return super().serve_file(path, headers) if is_allowed else (302, b"", {"Location": "/signin"})

    def _show(self, message, fields, kinds):
        rich, *actions = message.blocks = fields["blocks"]
        elements = [element for section in rich["elements"] for element in section["elements"]]
        assert all(it["type"] in kinds and it["text"] for it in elements)
        assert "<" not in fields["text"] and "://" not in fields["text"]
        message.buttons = [button for block in actions for button in block["elements"]]
        message.text = "".join(element["text"] for element in elements)
        return {"ts": message.id}

    def answer(self, verb, path, headers, body):
        url = urlsplit(path)
        if (method := url.path[1:]) == "upload":
            self._uploaded = body
            return 200, {}
        if headers["Authorization"] != f"Bearer {self.tokens[method == 'apps.connections.open']}":
            return 200, {"ok": False, "error": "invalid_auth"}
        is_json = body and headers.get_content_type() == "application/json"
        fields = dict(parse_qsl(url.query)) | (json.loads(body) if is_json else dict(parse_qsl(body.decode())))
        return 200, {"ok": True} | (self._call(method, fields) or {})

    def _call(self, method, fields):
        match method:
            case "auth.test":
                return {"user": "stand_in_bot", "user_id": "U42", "team_id": "T1"}
            case "apps.connections.open":
                return {"url": self.socket_url}
            case "conversations.open":
                return {"channel": {"id": f"D{fields['users'][1:]}"}}
            case "conversations.history":
                own = (it for it in self.history[::-1] if it["channel"] == fields["channel"])
                return {"messages": [it for it in own if it["ts"] > fields["oldest"]]}
            case "chat.postMessage":
                assert fields["unfurl_links"] is fields["unfurl_media"] is False
                return self._show(self.record(self._ts(), int(fields["channel"][1:])), fields, ("text", "link"))
            case "chat.update":
                return self._show(self.by_id(fields["ts"]), fields, ("text",))
            case "chat.delete":
                self.sent.remove(self.by_id(fields["ts"]))
            case "files.getUploadURLExternal":
                self._name = fields["filename"]
                return {"upload_url": f"{self.url}/upload", "file_id": "F1"}
            case _:
                assert method == "files.completeUploadExternal" and fields["channel_id"].startswith("D")
                self.uploads.append(("file", self._name, self._uploaded))
                return {"files": [{"id": "F1"}]}
        return None
