"""Telegram's Bot API on loopback, written from its documentation."""

import itertools
import json
import threading
from types import SimpleNamespace

from support.loopback import Loopback, form_of
from support.waiting import eventually

TOKEN = "4200000042:" + "stand-in_token-" * 2 + "xYz12"
CHAT = 501


class Refused(Exception):
    def __init__(self, code, description, **parameters):
        self.answer = {"ok": False, "error_code": code, "description": description, "parameters": parameters or None}


def units(text):
    return len(text.encode("utf-16-le")) // 2


def styled(text, entities):
    """Each entity's type with its text. It fails on an offset inside a character."""
    data = text.encode("utf-16-le")
    return [(e["type"], data[e["offset"] * 2 : (e["offset"] + e["length"]) * 2].decode("utf-16-le")) for e in entities]


def check_message(text, entities):
    assert text.strip() and units(text) <= 4096 and len(entities) <= 100
    spans = [(e["offset"], e["offset"] + e["length"], e["type"]) for e in entities]
    assert all(0 <= start < end <= units(text) for start, end, _ in spans) and len(styled(text, entities)) == len(spans)
    for one, another in itertools.combinations(spans, 2):
        if max(one[0], another[0]) < min(one[1], another[1]):
            assert (one[0] - another[0]) * (one[1] - another[1]) <= 0, "they overlap in part"
            assert not {one[2], another[2]} & {"code", "pre"} and not one[2] == another[2] == "text_link"


class BotApi(Loopback):
    tokens = (TOKEN,)

    def __init__(self):
        self.token, self.next_update_id = TOKEN, 700
        self.unconfirmed, self.sent, self.calls, self.files, self.faults = [], [], [], {}, []
        self.uploads = []  # each is a kind, a name and the bytes
        self.before = {}  # by method: a function of the arguments, which may raise `Refused` or wait
        self.forgets_confirmations = False  # as if each poll after an update were lost
        self._changed, self._is_closed, self._newest_poll = threading.Condition(), False, None
        self._ids = itertools.count(1)
        super().__init__()

    def close(self):
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        super().close()

    def push(self, **update):
        with self._changed:
            self.unconfirmed.append({"update_id": self.next_update_id, **update})
            self.next_update_id += 1
            self._changed.notify_all()

    def write(self, text=None, user=CHAT, chat=None, **fields):
        self.push(message=self._message(user, chat, **({"text": text} if text else {}), **fields))

    def write_in_public(self, text):
        self.write(text, chat={"id": -100, "type": "supergroup"})

    def attach(self, name, data, mime_type, is_voice=False):
        self.write(**{"voice" if is_voice else "document": self.file(data, file_name=name, mime_type=mime_type)})

    def command(self, name):
        assert name in self.commands
        self.write(f"/{name}")

    def press(self, message, label, user=CHAT):
        data = next(b["callback_data"] for b in message.buttons if b["text"] == label)
        pressed = {"message_id": message.id, "date": 1, "chat": {"id": user, "type": "private"}}
        self.push(
            callback_query={"id": "1", "from": _user(user), "chat_instance": "1", "message": pressed, "data": data}
        )

    def file(self, data, **fields):
        self.files[file_id := f"file{next(self._ids)}"] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data), **fields}

    def drained(self):
        eventually(lambda: not self.unconfirmed)

    def said(self, words):
        """The first message that holds them. A draft does not count."""
        return eventually(lambda: next((it for it in self.sent if words in it.text and it.text[-1] != "…"), None))

    @property
    def texts(self):
        return [message.text for message in self.sent]

    def respond(self, path, headers, body):
        if path.startswith(f"/file/bot{self.token}/"):
            data = self.files[path.rpartition("/")[2]]
            return (502, b"", {}) if data is None else (200, data, {})
        token, _, method = path.removeprefix("/bot").partition("/")
        arguments = form_of(headers, body)
        try:
            if token != self.token:
                raise Refused(401, "Unauthorized")
            self.calls.append((method, arguments))
            self.before.get(method, lambda arguments: None)(arguments)
            answer = {"ok": True, "result": getattr(self, f"_{method}")(**arguments)}
        except Refused as refusal:
            answer = refusal.answer
        except (AssertionError, AttributeError, TypeError) as error:
            self.faults.append(f"{method}: {error!r}")
            answer = Refused(400, "Bad Request").answer
        return answer.get("error_code", 200), json.dumps(answer).encode(), {"Content-Type": "application/json"}

    def _message(self, user, chat=None, **fields):
        chat = chat or {"id": user, "type": "private"}
        return {"message_id": next(self._ids), "date": 1, "from": _user(user), "chat": chat, **fields}

    def _getMe(self):
        return {
            "id": int(self.token.partition(":")[0]),
            "is_bot": True,
            "first_name": "gsv",
            "username": "stand_in_bot",
        }

    def _getUpdates(self, timeout, allowed_updates, offset="0"):
        def due():
            return [update for update in self.unconfirmed if update["update_id"] >= int(offset)]

        assert int(timeout) > 0 and set(json.loads(allowed_updates)) == {"message", "callback_query"}
        with self._changed:
            self._newest_poll = poll = object()
            self._changed.notify_all()
            if not self.forgets_confirmations:
                self.unconfirmed = due()
            self._changed.wait_for(lambda: due() or self._is_closed or self._newest_poll is not poll, int(timeout))
            if self._newest_poll is not poll:
                raise Refused(409, "Conflict: terminated by other getUpdates request")
            return due()[:100]

    def _sendMessage(self, chat_id, text, link_preview_options, entities="[]", reply_markup=None):
        check_message(text, entities := json.loads(entities))
        assert json.loads(link_preview_options)["is_disabled"]
        buttons = (
            [button for row in json.loads(reply_markup)["inline_keyboard"] for button in row] if reply_markup else []
        )
        assert all(len(button["callback_data"].encode()) <= 64 for button in buttons)
        message = self._message(int(chat_id), text=text)
        shown = {"text": text, "styled": styled(text, entities), "buttons": buttons}
        self.sent.append(SimpleNamespace(id=message["message_id"], chat=int(chat_id), **shown))
        return message

    def _editMessageText(self, chat_id, message_id, text, link_preview_options, entities="[]"):
        check_message(text, entities := json.loads(entities))
        assert json.loads(link_preview_options)["is_disabled"]
        message = next(message for message in self.sent if message.id == int(message_id))
        if message.text == text:
            raise Refused(400, "Bad Request: message is not modified")
        message.text, message.styled = text, styled(text, entities)
        return self._message(int(chat_id), text=text)

    def _deleteMessage(self, chat_id, message_id):
        self.sent[:] = [message for message in self.sent if message.id != int(message_id)]
        return True

    def _setMyCommands(self, commands):
        self.commands = [each["command"] for each in json.loads(commands)]
        return True

    def _sendPhoto(self, chat_id, photo, **attached):
        self.uploads.append(("photo", *attached[photo.removeprefix("attach://")]))
        return self._message(int(chat_id))

    def _sendDocument(self, chat_id, document, **attached):
        self.uploads.append(("document", *attached[document.removeprefix("attach://")]))
        return self._message(int(chat_id))

    def _editMessageReplyMarkup(self, chat_id, message_id):
        next(message for message in self.sent if message.id == int(message_id)).buttons = []
        return self._message(int(chat_id))

    def _sendChatAction(self, chat_id, action):
        return True

    def _answerCallbackQuery(self, callback_query_id):
        return True

    def _getFile(self, file_id):
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"files/{file_id}"}


def _user(user_id):
    return {"id": user_id, "is_bot": False, "first_name": "Tester", "username": f"user{user_id}"}
