"""Listing and managing channels. It is people's business, since a channel carries their notices away."""

from gsv.kernel.addresses import web_url
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import channels as calls
from gsv.protocol.calls import Result
from gsv.protocol.errors import Forbidden, Invalid, NotFound
from gsv.protocol.remedies import Remedy
from gsv.server.channels import webhook
from gsv.server.channels.dispatcher import Dispatcher
from gsv.server.channels.telegram import bots, linking
from gsv.server.channels.telegram.service import Telegram
from gsv.services.deliveries import channels, queue
from gsv.services.deliveries.interface import Channel, Message

table = Table()


def _listed(tx: Tx, channels: list[Channel]) -> calls.ChannelsResult:
    def info(it: Channel) -> calls.ChannelInfo:
        waiting, given_up = queue.count(tx, it, given_up=False), queue.count(tx, it, given_up=True)
        return calls.ChannelInfo(it.id, it.name, it.kind, it.shown, waiting, given_up, it.retry_at, it.error)

    bot = bots.current(tx)
    return calls.ChannelsResult(list(map(info, channels)), calls.BotInfo(bot.username, bot.error) if bot else None)


def _name(args: calls.Remove | calls.Retry | calls.Probe) -> str:
    return "" if "/" in args.name else args.name  # a URL given by mistake is still a secret


@table.read(who="people")
def list_channels(ctx: Context, args: calls.List) -> calls.ChannelsResult:
    return _listed(ctx.tx, channels.of_owner(ctx.tx, ctx.caller.owner.uid))


@table.task(who="people", subject=lambda args: args.name)
async def add_webhook(kernel: Kernel, caller: Caller, args: calls.AddWebhook) -> Finish:
    url, bearer = web_url(args.url), (args.bearer or "").strip()
    if args.bearer is not None and not (bearer and bearer.isascii() and bearer.isprintable()):
        raise Invalid("A bearer token must be one line of ASCII text. Nothing was stored.")
    await webhook.permitted_addresses(kernel, url, caller.admin)
    shown = str(url.origin())
    channel = Channel(new_id("channel"), caller.owner.uid, "webhook", args.name, shown, args.url, bearer, caller.admin)

    def add(ctx: Context) -> calls.ChannelsResult:
        channels.require_room(ctx.tx, channel.owner_uid)
        channels.add(ctx.tx, channel)
        return _listed(ctx.tx, [channel])

    return add


@table.write(who="people", subject=_name)
def remove(ctx: Context, args: calls.Remove) -> Result:
    queue.remove_channel(ctx.tx, channels.named(ctx.tx, ctx.caller.owner.uid, args.name))
    return Result()


@table.write(who="people", subject=_name)
def retry(ctx: Context, args: calls.Retry) -> calls.ChannelsResult:
    channel = channels.named(ctx.tx, ctx.caller.owner.uid, args.name)
    queue.revive(ctx.tx, channel)
    return _listed(ctx.tx, channels.select(ctx.tx, "id = ?", channel.id))


@table.task(who="people", subject=_name)
async def probe(kernel: Kernel, caller: Caller, args: calls.Probe) -> Finish:
    channel = await kernel.db.read(lambda tx: channels.named(tx, caller.owner.uid, args.name))
    message = Message(f"The notices of {caller.owner.username} arrive here.", "A test from gsv")
    await kernel.service(Dispatcher).send_now(channel, message)
    return lambda ctx: Result()


@table.task(who="administrators")
async def set_bot(kernel: Kernel, caller: Caller, args: calls.SetBot) -> Finish:
    bot = await kernel.service(Telegram).identify(args.token.strip(), str(web_url(args.endpoint)).rstrip("/"))

    def store(ctx: Context) -> calls.BotResult:
        bots.store(ctx.tx, bot, (caller.sudo_by or caller.account).uid)
        for channel in channels.select(ctx.tx, "kind = 'telegram'"):  # the old token may have held things up
            queue.resume(ctx.tx, channel.id)
        return calls.BotResult(bot.username)

    return store


@table.write(who="administrators")
def unset_bot(ctx: Context, args: calls.UnsetBot) -> Result:
    for channel in channels.select(ctx.tx, "kind = 'telegram'"):
        queue.remove_channel(ctx.tx, channel)
    linking.void_codes(ctx.tx)
    bots.forget(ctx.tx)
    return Result()


@table.write(who="people")
def link(ctx: Context, args: calls.Link) -> calls.LinkResult:
    if ctx.caller.is_root:
        raise Forbidden("A chat cannot act as root. Leave out --root.")
    if (bot := bots.current(ctx.tx)) is None:
        raise NotFound(
            "There is no Telegram bot yet.",
            remedy=Remedy(
                "An administrator can add one with `gsv telegram setup`.", "Add one first.", "channels", admin_only=True
            ),
        )
    channels.require_room(ctx.tx, ctx.caller.owner.uid)
    code, expires_at = linking.issue_code(ctx.tx, ctx.caller.owner.uid)
    return calls.LinkResult(code, bot.username, f"https://t.me/{bot.username}?start={code}", expires_at)
