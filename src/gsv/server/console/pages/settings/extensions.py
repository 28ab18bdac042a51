"""MCP servers and packages."""

import shlex

from aiohttp import web

from gsv.base.commands.pkg.terms import term_rows
from gsv.protocol import mcp, packages, repos
from gsv.protocol.errors import Invalid
from gsv.server.console.page_request import PageRequest, done, shown
from gsv.server.console.routing import Pages, Tab, link

pages = Pages(tabs=[Tab(40, "MCP servers", "/settings/mcp", "Connections"), Tab(60, "Packages", "/settings/packages")])


def _pairs(text: str, mark: str) -> dict[str, str]:
    split = [line.partition(mark) for line in text.splitlines() if line.strip()]
    if not all(found for _, found, _ in split):
        raise Invalid(f"Write each line as NAME{mark}VALUE.")
    return {name.strip(): value.strip() for name, _, value in split}


@pages.get("/settings/mcp")
async def servers(request: PageRequest) -> web.Response:
    return await request.page("settings/mcp.html", servers=(await request.call(mcp.List())).servers)


@pages.post("/settings/mcp")
async def add_server(request: PageRequest) -> web.Response:
    wanted = mcp.Add(request.trimmed("name"), replace=bool(request["replace"]))
    if request["kind"] == "program":
        try:
            wanted.command = shlex.split(request["command"])
        except ValueError as error:
            raise Invalid(f"The command cannot be read: {error}. Check its quotes.") from error
        wanted.env = _pairs(request["env"], "=")
    else:
        wanted.url, wanted.transport = request.trimmed("url"), mcp.Transport(headers=_pairs(request["headers"], ":"))
    added = (await request.call(wanted)).server
    return done("Added. It needs you to log in." if added.state == "needs-login" else "Added")


@pages.post("/settings/mcp/{id}/tools")
async def tools(request: PageRequest) -> web.Response:
    return await shown("outputs/tools.html", tools=(await request.call(mcp.Tools(request["id"]))).tools)


@pages.post("/settings/mcp/{id}/restart")
async def restart_server(request: PageRequest) -> web.Response:
    await request.call(mcp.Refresh(request["id"]))
    return done("Restarted")


@pages.post("/settings/mcp/{id}/remove")
async def remove_server(request: PageRequest) -> web.Response:
    await request.call(mcp.Remove(request["id"]))
    return done("Removed")


@pages.post("/settings/mcp/{id}/login")
async def begin_login(request: PageRequest) -> web.Response:
    back = f"{request.site}{link('/settings/mcp', request['id'])}/{{issuer_hash}}/callback"
    url = (await request.call(mcp.Login(request["id"], back))).url
    if not url.lower().startswith(("https://", "http://")):  # the server chose it, and the browser would obey it
        raise Invalid("The server's login page is not a web address, so it was not opened. Tell its makers.")
    return done(go=url)


@pages.get("/settings/mcp/{id}/{issuer}/callback")
async def returned(request: PageRequest) -> web.Response:
    return await request.page("settings/mcp_callback.html", server=request["id"], path=request.http.raw_path)


@pages.post("/settings/mcp/{id}/finish")
async def finish_login(request: PageRequest) -> web.Response:
    await request.call(mcp.FinishLogin(request["id"], f"{request.site}{request['path']}"))
    return done("Logged in", go="/settings/mcp")


@pages.get("/settings/packages")
async def list_packages(request: PageRequest) -> web.Response:
    found = await request.call(packages.List())
    edits = {
        it.name: (await request.call(repos.Status(repos.PACKAGE_PREFIX + it.name))).changes for it in found.packages
    }
    return await request.page("settings/packages.html", found=found, edits=edits, terms=term_rows)


@pages.post("/settings/packages")
async def add_package(request: PageRequest) -> web.Response:
    source = request.trimmed("source")
    if request["example"]:
        wanted = packages.Add(example=request["example"])
    else:
        wanted = packages.Add(folder=source) if source.startswith(("/", "~")) else packages.Add(url=source)
        wanted.ref, wanted.subdir, wanted.update = (
            request.trimmed("ref"),
            request.trimmed("subdir"),
            bool(request["update"]),
        )
    return done(f"Added {(await request.call(wanted)).name}. Nothing in it runs until you approve and enable it.")


@pages.post("/settings/packages/{name}/review")
async def review(request: PageRequest) -> web.Response:
    return done(go=link("/chat", (await request.call(packages.Review(request["name"]))).pid))


@pages.post("/settings/packages/{name}/approve")
async def approve(request: PageRequest) -> web.Response:
    """The commit is the one whose terms the page showed."""
    await request.call(packages.Approve(request["name"], request["commit"]))
    return done("Approved")


@pages.post("/settings/packages/{name}/{step:enable|disable}")
async def switch(request: PageRequest) -> web.Response:
    await request.call((packages.Enable if request["step"] == "enable" else packages.Disable)(request["name"]))
    return done(f"{request['step'].capitalize()}d")


@pages.post("/settings/packages/{name}/remove")
async def remove_package(request: PageRequest) -> web.Response:
    await request.call(packages.Remove(request["name"], force=bool(request["force"])))
    return done("Removed")


@pages.post("/settings/packages/{name}/diff")
async def show_edits(request: PageRequest) -> web.Response:
    return await shown("outputs/diff.html", patch=(await request.call(repos.Diff(_repo(request)))).patch)


@pages.post("/settings/packages/{name}/commit")
async def keep_edits(request: PageRequest) -> web.Response:
    await request.call(repos.Commit(_repo(request), "Edit the source"))
    return done("Kept. The changes take effect once you approve them.")


@pages.post("/settings/packages/{name}/discard")
async def discard_edits(request: PageRequest) -> web.Response:
    await request.call(repos.Discard(_repo(request)))
    return done("Discarded")


def _repo(request: PageRequest) -> str:
    return repos.PACKAGE_PREFIX + request["name"]
