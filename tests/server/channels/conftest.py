from contextlib import closing

import pytest
from server.channels.stand_ins import Receiver
from support.telegram import TOKEN, BotApi

from gsv.protocol import channels


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver


@pytest.fixture
def telegram():
    with closing(BotApi()) as api:
        yield api
    assert not api.faults


@pytest.fixture
def bot(telegram, me):
    """The stand-in, set up as the kernel's bot."""
    me.call(channels.SetBot(TOKEN, telegram.url))
    return telegram


@pytest.fixture
def chat(bot, me):
    """The same, with the first person's chat linked and nothing sent so far."""
    bot.write(f"/start {me.call(channels.Link()).code}")
    bot.said("Telegram is linked")
    bot.sent.clear()
    return bot
