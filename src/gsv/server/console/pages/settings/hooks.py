from aiohttp import web

from gsv.protocol import hooks
from gsv.server.console.page_request import PageRequest, done, revealed
from gsv.server.console.routing import Pages, Tab, link

pages = Pages(tabs=[Tab(20, "Hooks", "/settings/hooks", "Connections")])


@pages.get("/settings/hooks")
async def list_hooks(request: PageRequest) -> web.Response:
    found = (await request.call(hooks.List())).hooks
    return await request.page(
        "settings/hooks.html", hooks=found, site=await request.site_for_others(), per_hour=hooks.DEFAULT_PER_HOUR
    )


@pages.post("/settings/hooks")
async def add(request: PageRequest) -> web.Response:
    wanted = hooks.Add(
        request.trimmed("name").lower(),
        instruction=request.trimmed("instruction"),
        quiet=not request["tell"],
        per_hour=request.number("per_hour"),
    )
    made = await request.call(wanted)
    return await revealed(
        "outputs/hook.html", url=f"{await request.site_for_others()}{made.hook.path}", token=made.token
    )


@pages.post("/settings/hooks/{name}/fire")
async def fire(request: PageRequest) -> web.Response:
    await request.call(hooks.Fire(request["name"], "A test from the console"))
    return done("Sent a test event", go=link("/chat", request["pid"], c=request["conversation"]))


@pages.post("/settings/hooks/{name}/remove")
async def remove(request: PageRequest) -> web.Response:
    await request.call(hooks.Remove(request["name"]))
    return done("Removed")
