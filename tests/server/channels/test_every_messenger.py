"""One journey through each messenger's real library. It is long, since each kernel starts a child."""

import copy
from contextlib import closing

import pytest
from services.voice.stand_in import HEARD, VoiceService
from support.discord import DiscordApi
from support.model import say, shell
from support.slack import SlackApi
from support.telegram import CHAT, BotApi
from support.waiting import eventually

from gsv.protocol import channels, memory, notices, oversight, sched
from gsv.protocol.errors import Unavailable
from gsv.protocol.messengers import PLATFORMS

STAND_INS = {"telegram": BotApi, "discord": DiscordApi, "slack": SlackApi}
_PAUSE, _VIA = {"Retry-After": "600"}, {"Via": "1.1 google"}  # an answer of Discord's edge has no Via
TROUBLES = {
    "telegram": [],  # test_telegram.py has its own
    "discord": [
        (429, {"retry_after": 0.01, "global": False}, _VIA),
        (429, {"retry_after": 600, "global": False}, _VIA | _PAUSE),
        (429, {"message": "You are being blocked"}, _PAUSE),
        (502, {}, {}),
    ],
    "slack": [(429, {"ok": False, "error": "ratelimited"}, _PAUSE)],
}


@pytest.fixture(params=STAND_INS)
def kind(request):
    return request.param


@pytest.fixture
def api(kind):
    with closing(STAND_INS[kind]()) as api:
        yield api
    assert not api.faults


def test_a_life_with_a_messenger(kind, api, kernel, me, model, caplog):
    platform = PLATFORMS[kind]
    tokens = {token.field: text for token, text in zip(platform.tokens, api.tokens, strict=True)}
    with pytest.raises(Unavailable, match="does not know the bot's token"):
        me.call(platform.set_bot(**tokens | {"token": api.tokens[0] + "x"}, endpoint=api.url))
    me.call(platform.set_bot(**tokens, endpoint=api.url))
    assert me.call(channels.ProbeBot(kind)).username == "stand_in_bot"
    eventually(lambda: kind == "telegram" or api.connection)
    code = me.call(platform.link()).code
    api.write_in_public(code)
    api.write(code)
    api.said("is linked")

    model.script("@everyone <@1> <!channel> see https://site.test/a, first")
    api.write("from a stranger", 666)
    api.write_in_public("in public")
    api.write("hello")
    api.said("first")
    assert [request.said for request in model.requests] == [["hello"]]

    model.script(shell("give /home/user/attachments/*/a.pdf"), "heard")
    api.attach("a.pdf", b"%PDF-1.7 \xff", "application/pdf")
    api.said("heard")
    assert eventually(lambda: api.uploads)[0][1:] == ("a.pdf", b"%PDF-1.7 \xff")
    with closing(VoiceService()) as voice:
        voice.serve(me, "openai")
        api.attach("voice.ogg", b"OggS\x00 speech", "audio/ogg", is_voice=True)
        api.said("done")
    assert model.requests[-1].said[-1] == HEARD

    model.script(
        shell("memory add 'Likes tea from https://tea.test'; sched add --name tea --every 1d --remind tea"), "noted"
    )
    api.write("remember that")
    api.said("noted")
    for words in ("Remembered: Likes tea", "Scheduled"):
        (line,) = (message for message in api.sent if words in message.text)
        assert "gsv " not in line.text
        api.press(line, "Undo")
        eventually(lambda line=line: not line.buttons)
    assert not me.call(memory.List()).memories and not me.call(sched.List()).schedules

    me.put("/home/agent/old.txt", "keep")
    model.script(shell("rm old.txt"), "removed")
    api.write("tidy up")
    question = api.said("May your agent delete")
    api.press(copy.copy(question), "Deny", 666)
    api.press(question, "Approve")
    api.said("removed")
    assert me.cat("/home/agent/old.txt") is None

    model.script(say("A long story", finish="stalled"))
    api.write("tell a story")
    draft = eventually(lambda: next((it for it in api.sent if it.text == "A long story …"), None))
    api.command("stop")
    assert api.said("The run was stopped") is draft

    if kind == "discord":
        api.connection.close(4004)  # after this code discord.py gives up
        api.write("across a gap")
        eventually(lambda: "across a gap" in model.requests[-1].said or kernel.clock.skip(seconds=1))
        eventually(lambda: api.texts[-1] == "done")

    for number, trouble in enumerate(TROUBLES[kind]):
        api.troubles.append(trouble)
        me.call(notices.Notify(text := f"notice {number}"))
        if "Retry-After" in trouble[2]:
            retry_at = eventually(lambda: me.call(channels.List()).channels[0].retry_at)
            assert 500_000 < retry_at - kernel.clock.now_ms() <= 602_000 and text not in "".join(api.texts)
            kernel.clock.skip(seconds=602)
        api.said(text)
        eventually(lambda: not me.call(channels.List()).channels[0].waiting)
        assert "".join(api.texts).count(text) == 1 and not api.troubles

    kernel.stop()
    api.write("while away")
    model.script("\n".join(f"line {number}" for number in range(600)))
    kernel.start()
    api.said("line 599")
    assert model.requests[-1].said.count("while away") == model.requests[-1].said.count("hello") == 1
    assert {message.chat for message in api.sent} == {CHAT}
    seen = f"{caplog.text} {me.call(channels.List())} {me.call(oversight.GetAudit())}"
    assert not any(token in seen for token in api.tokens)
    me.call(platform.unset_bot())
    assert me.call(channels.List()) == channels.ChannelsResult([], None)


def test_what_telegram_delivers_in_parts_reaches_the_agent_whole(chat, model):
    def turn(*messages):
        count = len(chat.sent)
        with chat._changed:  # one poll gets them all
            for fields in messages:
                chat.write(**fields)
        eventually(lambda: len(chat.sent) > count)
        assert len(model.requests) == count + 1
        return model.requests[-1].said[-1]

    photos = [{"photo": [chat.file(b"\x89PNG\r\n\x1a\n" + bytes(40 + n))], "media_group_id": "1"} for n in range(3)]
    album = turn(photos[0] | {"caption": "which?"}, *photos[1:])
    assert album.startswith("which?") and album.count("Attached file") == 3
    link = {"text": "😀 news", "entities": [{"type": "text_link", "offset": 3, "length": 4, "url": "https://a.test"}]}
    forward = turn({"text": "true?"}, link | {"forward_origin": {"type": "hidden_user"}})
    assert forward.startswith("true?") and forward.endswith("> 😀 news (https://a.test)")
    assert turn({"text": "a" * 4096}, {"text": "end"}) == "a" * 4096 + "\nend"
    item = {"label": "•", "blocks": [{"type": "paragraph", "text": ["x ", {"type": "bold", "text": "y"}]}]}
    blocks = [{"type": "list", "items": [item]}, {"type": "table", "cells": [[{"text": "h"}], [{"text": "1"}]]}]
    assert turn({"rich_message": {"blocks": blocks}}) == "- x **y**\n\n| h |\n| --- |\n| 1 |"
