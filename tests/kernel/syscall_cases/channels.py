from server.channels.stand_ins import Receiver

from gsv.protocol import channels

AIMED = {
    "channel.test": lambda v: channels.Probe(v.channel_id),
    "channel.retry": lambda v: channels.Retry(v.channel_id),
    "channel.remove": lambda v: channels.Remove(v.channel_id),
}
SWEEPING = {
    "channel.list": lambda v: channels.List(),
    "channel.webhook.add": lambda v: channels.AddWebhook("same-name", v.receiver.url),
    "channel.telegram.link": lambda v: channels.Link(),
    # For administrators, but they concern the installation and not the victim.
    "channel.telegram.set": lambda v: channels.SetBot("not a token", v.receiver.url),
    "channel.discord.link": lambda v: channels.LinkDiscord(),
    "channel.discord.set": lambda v: channels.SetDiscordBot("not a token", v.receiver.url),
    "channel.discord.unset": lambda v: channels.UnsetDiscordBot(),
    "channel.slack.link": lambda v: channels.LinkSlack(),
    "channel.slack.set": lambda v: channels.SetSlackBot("not a token", v.receiver.url),
    "channel.slack.unset": lambda v: channels.UnsetSlackBot(),
    "channel.bot.test": lambda v: channels.ProbeBot("telegram"),
    "channel.telegram.unset": lambda v: channels.UnsetBot(),
}
PEOPLES_BUSINESS = (*AIMED, *SWEEPING)
VIEWS = [lambda v: channels.List()]


def furnish(v, me, model):
    v.receiver, close = Receiver(), v.person.close
    v.person.close = lambda: (close(), v.receiver.close())
    me.set("config/net/allow_private", "127.0.0.1")
    for name in ("same-name", v.secret):
        v.channel_id = v.person.call(channels.AddWebhook(name, f"{v.receiver.url}/{v.secret}")).channels[0].id
