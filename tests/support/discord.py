"""Discord's HTTP API and gateway on loopback, written from its documentation."""

import json
from urllib.parse import parse_qsl, urlsplit

from support.loopback import form_of
from support.pushing import Pushing
from support.telegram import CHAT, units

BOT = {"id": "42", "username": "stand_in_bot", "discriminator": "0", "avatar": None, "bot": True}
APP = {"id": "43", "name": "gsv", "description": "", "icon": None, "bot_public": False, "verify_key": "", "flags": 0}


def _user(user):
    return {"id": str(user), "username": f"user{user}", "discriminator": "0", "avatar": None}


class DiscordApi(Pushing):
    """A person's private channel has their id with a 9 before it."""

    tokens = ("stand-in-discord-id" + ".stand-in" * 2,)

    def converse(self, connection):
        connection.send(json.dumps({"op": 10, "d": {"heartbeat_interval": 45000}}))
        for frame in map(json.loads, connection):
            if frame["op"] == 1:
                connection.send(json.dumps({"op": 11}))
            elif frame["op"] == 2 and frame["d"]["intents"] == 1 << 12:
                self.connection = connection
                ready = {"user": BOT, "guilds": [], "session_id": "s", "resume_gateway_url": self.socket_url}
                self._dispatch("READY", ready | {"application": APP})

    def _dispatch(self, name, data):
        self.emit({"op": 0, "t": name, "s": next(self._ids), "d": data})

    def _message(self, author, user, content="", **fields):
        return {
            "id": str(10**18 + next(self._ids)),
            "channel_id": f"9{user}",
            "author": author,
            "content": content,
            "type": 0,
            "attachments": [],
            "embeds": [],
            "mentions": [],
            "mention_roles": [],
            "pinned": False,
            "mention_everyone": False,
            "tts": False,
            "edited_timestamp": None,
            **fields,
        }

    def write(self, text="", user=CHAT, **fields):
        message = self._message(_user(user), user, text, **fields)
        if "guild_id" not in message:
            self.history.append(message)
        self._dispatch("MESSAGE_CREATE", message)

    def write_in_public(self, text):
        self.write(text, guild_id="7", channel_id="70")

    def attach(self, name, data, mime_type, is_voice=False):
        url = self.store(data)
        file = {"id": "1", "filename": name, "size": len(data), "url": url, "proxy_url": url, "content_type": mime_type}
        self.write(attachments=[file], flags=1 << 13 if is_voice else 0)

    def _interact(self, kind, user, **fields):
        event = {"id": str(next(self._ids)), "application_id": APP["id"], "type": kind, "token": "t", "version": 1}
        event |= {"context": 1, "user": _user(user), "channel": {"id": f"9{user}", "type": 1}, "entitlements": []}
        self._dispatch("INTERACTION_CREATE", event | {"attachment_size_limit": 10 * 2**20} | fields)

    def command(self, name):
        assert name in self.commands
        self._interact(2, CHAT, data={"id": "1", "name": name, "type": 1})

    def press(self, message, label, user=CHAT):
        data = {"custom_id": next(it["custom_id"] for it in message.buttons if it["label"] == label)}
        self._interact(3, user, data=data | {"component_type": 2}, message=self._message(BOT, user, id=message.id))

    def _show(self, message, fields):
        assert fields["allowed_mentions"] == {"parse": []} and fields["flags"] & 4
        message.buttons = [button for row in fields["components"] for button in row["components"]]
        message.text = fields.get("content", message.text)
        assert 0 < units(message.text) <= 2000
        return 200, {"id": message.id}

    def _post(self, chat, fields):
        nonce = fields.get("nonce", "")
        assert len(nonce) <= 25
        if fields.get("enforce_nonce") and (same := [it for it in self.sent if it.nonce == nonce]):
            return 200, {"id": same[0].id}
        message = self.record(str(10**18 + next(self._ids)), chat)
        message.nonce = nonce
        return self._show(message, fields)

    def answer(self, verb, path, headers, body):
        if headers["Authorization"] != f"Bot {self.tokens[0]}":
            return 401, {"message": "401: Unauthorized", "code": 0}
        url = urlsplit(path)
        match verb, *url.path.split("/")[1:]:
            case "GET", "users", "@me":
                return 200, BOT
            case "GET", "oauth2", "applications", "@me":
                return 200, APP | {"bot_require_code_grant": False, "owner": _user(1)}
            case "GET", "gateway", "bot":
                return 200, {"url": self.socket_url, "shards": 1}
            case "PUT", "applications", "43", "commands":
                self.commands = [each["name"] for each in json.loads(body)]
            case "POST", "users", "@me", "channels":
                return 200, {"id": f"9{json.loads(body)['recipient_id']}", "type": 1}
            case "GET", "channels", channel, "messages":
                after = int(dict(parse_qsl(url.query))["after"])
                return 200, [it for it in self.history[::-1] if it["channel_id"] == channel and int(it["id"]) > after]
            case "POST", "channels", _, "messages" if headers.get_content_type() == "multipart/form-data":
                self.uploads.append(("file", *form_of(headers, body)["files[0]"]))
            case "POST", "channels", channel, "messages":
                return self._post(int(channel[1:]), json.loads(body))
            case "PATCH", "channels", _, "messages", message_id:
                return self._show(self.by_id(message_id), json.loads(body))
            case "DELETE", "channels", _, "messages", message_id:
                self.sent.remove(self.by_id(message_id))
            case _:
                assert verb == "POST" and url.path.endswith(("/typing", "/callback"))
        return 200, {}
