from aiohttp import web

from gsv.kernel.config import keys
from gsv.models.routes import is_loopback
from gsv.protocol import accounts, storage
from gsv.protocol.errors import NotFound
from gsv.server.console.page_request import PageRequest, done, revealed, shown
from gsv.server.console.pages.settings.config import config_of
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(10, "People", "/settings/people", "Administration")])

_LIMITS = (keys.DAILY_USD, keys.DAILY_TOKENS, keys.MAX_TOOLS, keys.QUOTA)


@pages.get("/settings/people")
async def people(request: PageRequest) -> web.Response:
    spent = {it.username: it for it in (await request.call(accounts.GetSpending())).people}
    everyone = (await request.call(accounts.ListAccounts())).accounts
    return await request.page(
        "settings/people.html", people=[(it, spent[it.username]) for it in everyone if it.username in spent]
    )


@pages.post("/settings/people")
async def invite(request: PageRequest) -> web.Response:
    return await _shown_link(request, await request.call(accounts.Invite(request.trimmed("username"))), is_reset=False)


async def _shown_link(request: PageRequest, invited: accounts.InviteResult, is_reset: bool) -> web.Response:
    site = await request.site_for_others()
    url, is_local = f"{site}/login/invitation#{invited.code}", is_loopback(site)
    answer = shown if is_reset else revealed
    return await answer("outputs/invitation.html", invited=invited, url=url, is_loopback=is_local, is_reset=is_reset)


@pages.get("/settings/people/{name}")
async def access(request: PageRequest) -> web.Response:
    live = (await request.call(accounts.ListCredentials(request["name"]))).credentials
    everyone = (await request.call(accounts.ListAccounts())).accounts
    person = next((it for it in everyone if it.username == request["name"] and it.uid), None)
    if person is None:
        raise NotFound("There is no such person.")
    values: dict[str, object] = {"person": person, "credentials": live}
    if request.caller.admin:
        spending = (await request.call(accounts.GetSpending())).people
        values["spent"] = next(it for it in spending if it.username == person.username)
        values["stored"] = await request.call(storage.GetStorage(person.uid))
        values["config"] = await config_of(request, f"users/{person.uid}", only=_LIMITS)
    return await request.page("settings/person.html", **values)


@pages.post("/settings/people/{name}/reset")
async def reset(request: PageRequest) -> web.Response:
    wanted = accounts.ResetPassword(request["name"], revoke=bool(request["revoke"]))
    return await _shown_link(request, await request.call(wanted), is_reset=True)


@pages.post("/settings/people/{name}/revoke")
async def revoke_all(request: PageRequest) -> web.Response:
    await request.call(accounts.RevokeCredentials(request["name"]))
    return done("All are ended")


@pages.post("/settings/people/{name}/disable")
async def disable(request: PageRequest) -> web.Response:
    await request.call(accounts.DisableAccount(request["name"]))
    return done("Disabled. Their data is kept.")


@pages.post("/settings/people/{name}/enable")
async def enable(request: PageRequest) -> web.Response:
    await request.call(accounts.EnableAccount(request["name"]))
    return done("Enabled")


@pages.post("/settings/people/{name}/remove")
async def remove(request: PageRequest) -> web.Response:
    removed = await request.call(accounts.RemoveAccount(request["name"], purge=bool(request["erase"])))
    kept = "Their files are set aside, and stay private." if removed.kept_at else "Their files and chats are erased."
    return done(f"Removed. {kept}", go="/settings/people")
