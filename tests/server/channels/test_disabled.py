from gsv.protocol import accounts, channels


def test_a_disabled_persons_chat_reaches_nothing_and_can_be_ended(bot, me, other, model):
    bot.write(other.call(channels.Link()).code)
    bot.said("Telegram is linked")
    me.call(accounts.DisableAccount("other"))
    bot.write("hello")
    bot.said("is disabled")
    me.call(accounts.EnableAccount("other"))
    bot.write("again")
    bot.said("done")
    assert "chat" in [it.kind for it in me.call(accounts.RevokeCredentials("other")).credentials]
    bot.write("as a stranger")
    bot.drained()
    assert [request.said for request in model.requests] == [["again"]]
