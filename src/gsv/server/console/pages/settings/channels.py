"""Where a person's notices go, and the messengers through which they can chat."""

from aiohttp import web

from gsv.protocol import channels
from gsv.protocol.errors import NotFound
from gsv.protocol.messengers import PLATFORMS, Platform
from gsv.server.console.page_request import PageRequest, done, shown
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(10, "Channels", "/settings/channels", "Connections")])


@pages.get("/settings/channels")
async def list_channels(request: PageRequest) -> web.Response:
    return await request.page("settings/channels.html", found=await request.call(channels.List()), platforms=PLATFORMS)


@pages.post("/settings/channels")
async def add_webhook(request: PageRequest) -> web.Response:
    name = request.trimmed("name").lower()
    await request.call(channels.AddWebhook(name, request.trimmed("url"), request.trimmed("bearer") or None))
    return done("Added. Send it a test to see that it works.")


@pages.post("/settings/channels/{name}/test")
async def probe(request: PageRequest) -> web.Response:
    await request.call(channels.Probe(request["name"]))
    return done("It took the test message.")


@pages.post("/settings/channels/{name}/retry")
async def retry(request: PageRequest) -> web.Response:
    await request.call(channels.Retry(request["name"]))
    return done("Sending again")


@pages.post("/settings/channels/{name}/remove")
async def remove(request: PageRequest) -> web.Response:
    await request.call(channels.Remove(request["name"]))
    return done("Removed")


def _platform(request: PageRequest) -> Platform:
    for kind, platform in PLATFORMS.items():
        if kind == request["messenger"]:
            return platform
    raise NotFound("There is no such messenger.")


@pages.post("/settings/messengers/{messenger}")
async def set_bot(request: PageRequest) -> web.Response:
    platform = _platform(request)
    fields = {token.field: request.trimmed(token.field) for token in platform.tokens}
    if endpoint := request.trimmed("endpoint"):
        fields["endpoint"] = endpoint
    bot = await request.call(platform.set_bot(**fields))
    return done(f"@{bot.username} is set up. Each person can now link their chat.")


@pages.post("/settings/messengers/{messenger}/test")
async def probe_bot(request: PageRequest) -> web.Response:
    bot = await request.call(channels.ProbeBot(_platform(request).link.messenger))
    return done(f"The connection works, as @{bot.username}.")


@pages.post("/settings/messengers/{messenger}/off")
async def unset_bot(request: PageRequest) -> web.Response:
    await request.call(_platform(request).unset_bot())
    return done("Turned off")


@pages.post("/settings/messengers/{messenger}/link")
async def link_chat(request: PageRequest) -> web.Response:
    platform = _platform(request)
    return await shown("outputs/chat_link.html", made=await request.call(platform.link()), then=platform.to_link)
