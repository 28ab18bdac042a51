from aiohttp import web

from gsv.protocol import calendar
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(6, "Calendars", "/settings/calendars", "Connections")])


@pages.get("/settings/calendars")
async def list_sources(request: PageRequest) -> web.Response:
    return await request.page("settings/calendars.html", sources=(await request.call(calendar.Sources())).sources)


@pages.post("/settings/calendars")
async def add(request: PageRequest) -> web.Response:
    name, url, user = (request.trimmed(it) for it in ("name", "url", "user"))
    await request.call(calendar.AddSource(name, url, user, request["password"], bool(request["replace"])))
    return done("Added")


@pages.post("/settings/calendars/{name}/test")
async def check(request: PageRequest) -> web.Response:
    await request.call(calendar.CheckSource(request["name"]))
    return done("The server answers")


@pages.post("/settings/calendars/{name}/remove")
async def remove(request: PageRequest) -> web.Response:
    await request.call(calendar.RemoveSource(request["name"]))
    return done("Removed")
