"""Listing and managing channels. It is people's business, since a channel carries their notices away."""

import re
from functools import partial

from msgspec.structs import replace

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
from gsv.protocol.messengers import PLATFORMS
from gsv.protocol.remedies import Remedy
from gsv.server.channels import webhook
from gsv.server.channels.adapters.interface import Credentials
from gsv.server.channels.dispatcher import Dispatcher
from gsv.server.channels.messengers import bots, linking
from gsv.server.channels.messengers.service import Messengers
from gsv.services.deliveries import channels, queue
from gsv.services.deliveries.interface import Channel, Message

table = Table()


def _listed(tx: Tx, channels: list[Channel]) -> calls.ChannelsResult:
    def info(it: Channel) -> calls.ChannelInfo:
        waiting, given_up = queue.count(tx, it, given_up=False), queue.count(tx, it, given_up=True)
        return calls.ChannelInfo(it.id, it.name, it.kind, it.shown, waiting, given_up, it.retry_at, it.error)

    found = filter(None, (bots.current(tx, kind) for kind in PLATFORMS))
    shown = {bot.kind: calls.BotInfo(bot.identity.username, bot.error, bot.kind) for bot in found}
    return calls.ChannelsResult(list(map(info, channels)), shown.get("telegram"), list(shown.values()))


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
    kind, tokens = args.messenger, (args.token.strip(), getattr(args, "app_token", "").strip())
    for wanted, token in zip(PLATFORMS[kind].tokens, tokens, strict=False):
        if not re.fullmatch(wanted.pattern, token):
            raise Invalid(f"That is not a {wanted.label}. {wanted.looks}")
    credentials = Credentials(*tokens, str(web_url(args.endpoint)).rstrip("/"))
    bot = bots.Bot(kind, await kernel.service(Messengers)[kind].identify(credentials), credentials)

    def store(ctx: Context) -> calls.BotResult:
        bots.store(ctx.tx, bot, (caller.sudo_by or caller.account).uid)
        for channel in channels.select(ctx.tx, "kind = ?", kind):  # the old token may have held things up
            queue.resume(ctx.tx, channel.id)
        return calls.BotResult(bot.identity.username)

    return store


@table.task(who="administrators", subject=lambda args: args.messenger)
async def probe_bot(kernel: Kernel, caller: Caller, args: calls.ProbeBot) -> Finish:
    bot = await kernel.db.read(partial(_bot, kind=args.messenger))
    identity = await kernel.service(Messengers)[bot.kind].identify(bot.credentials)
    return lambda ctx: calls.BotResult(identity.username)


@table.write(who="administrators")
def unset_bot(ctx: Context, args: calls.UnsetBot) -> Result:
    for channel in channels.select(ctx.tx, "kind = ?", args.messenger):
        queue.remove_channel(ctx.tx, channel)
    linking.void_codes(ctx.tx, args.messenger)
    bots.forget(ctx.tx, args.messenger)
    return Result()


@table.write(who="people")
def link(ctx: Context, args: calls.Link) -> calls.LinkResult:
    if ctx.caller.is_root:
        raise Forbidden("A chat cannot act as root. Leave out --root.")
    bot = _bot(ctx.tx, args.messenger)
    channels.require_room(ctx.tx, ctx.caller.owner.uid)
    code, expires_at = linking.issue_code(ctx.tx, bot.kind, ctx.caller.owner.uid)
    url = f"{bot.identity.url}?start={code}" if bot.kind == "telegram" else bot.identity.url
    return calls.LinkResult(code, bot.identity.username, url, expires_at)


def _bot(tx: Tx, kind: calls.Messenger) -> bots.Bot:
    if bot := bots.current(tx, kind):
        return bot
    text = f"An administrator can add one with `gsv {kind} setup`."
    raise NotFound(
        f"There is no {kind.title()} bot yet.", remedy=Remedy(text, "Add one first.", "channels", admin_only=True)
    )


# Each other messenger's syscalls are subclasses of Telegram's, and share their handlers.
for _call in (calls.SetBot, calls.UnsetBot, calls.Link):
    table.entries |= {each.syscall: replace(table.entries[_call.syscall], call=each) for each in _call.__subclasses__()}
