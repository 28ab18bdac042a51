"""MCP servers and packages."""

import shlex

from aiohttp import web

from gsv.base.commands.pkg.terms import term_rows
from gsv.protocol import mcp, packages
from gsv.protocol.errors import Invalid
from gsv.server.console.page_request import Visit, done, shown
from gsv.server.console.routing import Pages, Tab, link

pages = Pages(tabs=[Tab(40, "MCP", "/settings/mcp"), Tab(50, "Packages", "/settings/packages")])

_PACKAGE_STEPS = {"enable": packages.Enable, "disable": packages.Disable, "remove": packages.Remove}


def _pairs(text: str, mark: str) -> dict[str, str]:
    split = [line.partition(mark) for line in text.splitlines() if line.strip()]
    if not all(found for _, found, _ in split):
        raise Invalid(f"Write each line as NAME{mark}VALUE.")
    return {name.strip(): value.strip() for name, _, value in split}


@pages.get("/settings/mcp")
async def servers(visit: Visit) -> web.Response:
    return await visit.page("mcp.html", servers=(await visit.call(mcp.List())).servers)


@pages.post("/settings/mcp")
async def add_server(visit: Visit) -> web.Response:
    wanted = mcp.Add(visit.trimmed("name"))
    if visit["kind"] == "program":
        try:
            wanted.command = shlex.split(visit["command"])
        except ValueError as error:
            raise Invalid(f"The command cannot be read: {error}. Check its quotes.") from error
        wanted.env = _pairs(visit["env"], "=")
    else:
        wanted.url, wanted.transport = visit.trimmed("url"), mcp.Transport(headers=_pairs(visit["headers"], ":"))
    added = (await visit.call(wanted)).server
    return done("Added. It needs you to log in." if added.state == "needs-login" else "Added")


@pages.post("/settings/mcp/{id}/tools")
async def tools(visit: Visit) -> web.Response:
    return await shown("outputs/tools.html", tools=(await visit.call(mcp.Tools(visit["id"]))).tools)


@pages.post("/settings/mcp/{id}/restart")
async def restart_server(visit: Visit) -> web.Response:
    await visit.call(mcp.Refresh(visit["id"]))
    return done("Restarted")


@pages.post("/settings/mcp/{id}/remove")
async def remove_server(visit: Visit) -> web.Response:
    await visit.call(mcp.Remove(visit["id"]))
    return done("Removed")


@pages.post("/settings/mcp/{id}/login")
async def begin_login(visit: Visit) -> web.Response:
    back = f"{visit.site}{link('/settings/mcp', visit['id'])}/{{issuer_hash}}/callback"
    url = (await visit.call(mcp.Login(visit["id"], back))).url
    if not url.lower().startswith(("https://", "http://")):  # the server chose it, and the browser would obey it
        raise Invalid("The server's login page is not a web address, so it was not opened. Tell its makers.")
    return done(go=url)


@pages.get("/settings/mcp/{id}/{issuer}/callback")
async def returned(visit: Visit) -> web.Response:
    return await visit.page("mcp_callback.html", server=visit["id"], path=visit.request.raw_path)


@pages.post("/settings/mcp/{id}/finish")
async def finish_login(visit: Visit) -> web.Response:
    await visit.call(mcp.FinishLogin(visit["id"], f"{visit.site}{visit['path']}"))
    return done("Logged in", go="/settings/mcp")


@pages.get("/settings/packages")
async def list_packages(visit: Visit) -> web.Response:
    return await visit.page("packages.html", found=await visit.call(packages.List()), terms=term_rows)


@pages.post("/settings/packages")
async def add_package(visit: Visit) -> web.Response:
    source = visit.trimmed("source")
    if visit["example"]:
        wanted = packages.Add(example=visit["example"])
    else:
        wanted = packages.Add(folder=source) if source.startswith(("/", "~")) else packages.Add(url=source)
    return done(f"Added {(await visit.call(wanted)).name}. Nothing in it runs until you approve and enable it.")


@pages.post("/settings/packages/{name}/review")
async def review(visit: Visit) -> web.Response:
    return done(go=link("/chat", (await visit.call(packages.Review(visit["name"]))).pid))


@pages.post("/settings/packages/{name}/approve")
async def approve(visit: Visit) -> web.Response:
    """The commit is the one whose terms the page showed."""
    await visit.call(packages.Approve(visit["name"], visit["commit"]))
    return done("Approved")


@pages.post("/settings/packages/{name}/{step:enable|disable|remove}")
async def switch(visit: Visit) -> web.Response:
    await visit.call(_PACKAGE_STEPS[visit["step"]](visit["name"]))
    return done(f"{visit['step'].capitalize()}d")
