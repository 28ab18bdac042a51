from aiohttp import web

from gsv.protocol import net
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(30, "Secrets", "/settings/secrets", "Connections")])


@pages.get("/settings/secrets")
async def list_secrets(request: PageRequest) -> web.Response:
    return await request.page("settings/secrets.html", secrets=(await request.call(net.ListSecrets())).secrets)


@pages.post("/settings/secrets")
async def store(request: PageRequest) -> web.Response:
    wanted = net.SetSecret(request.trimmed("name"), request.trimmed("site"), request.trimmed("value"))
    if request["way"] == "header":
        header = request.trimmed("header")
        wanted.header = header if ":" in header else f"{header}: {{}}"
    elif request["way"] == "query":
        wanted.query = request.trimmed("parameter")
    await request.call(wanted)
    return done("Stored")


@pages.post("/settings/secrets/{name}/remove")
async def remove(request: PageRequest) -> web.Response:
    await request.call(net.RemoveSecret(request["name"]))
    return done("Removed")
