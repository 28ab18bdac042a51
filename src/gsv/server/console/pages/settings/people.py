from aiohttp import web

from gsv.base.clock import DAY_MS
from gsv.models.routes import is_loopback
from gsv.protocol import accounts
from gsv.server.console.page_request import PAGE_SIZE, PageRequest, done, shown
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(20, "People", "/settings/people"), Tab(30, "Tokens", "/settings/tokens")])


@pages.get("/settings/people")
async def people(request: PageRequest) -> web.Response:
    return await request.page("people.html", others=await request.others())


@pages.post("/settings/people")
async def invite(request: PageRequest) -> web.Response:
    return await _shown_link(request, await request.call(accounts.Invite(request.trimmed("username"))), is_reset=False)


async def _shown_link(request: PageRequest, invited: accounts.InviteResult, is_reset: bool) -> web.Response:
    site = await request.site_for_others()
    url, is_local = f"{site}/login/invitation#{invited.code}", is_loopback(site)
    return await shown("outputs/invitation.html", invited=invited, url=url, is_loopback=is_local, is_reset=is_reset)


@pages.get("/settings/people/{name}")
async def access(request: PageRequest) -> web.Response:
    live = (await request.call(accounts.ListCredentials(request["name"]))).credentials
    return await request.page("person.html", name=request["name"], credentials=live)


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
    removed = await request.call(accounts.RemoveAccount(request["name"]))
    return done(f"Removed. Their files are in {removed.kept_at}.")


@pages.post("/settings/password")
async def set_password(request: PageRequest) -> web.Response:
    wanted = accounts.SetPassword(request["password"], current_password=request["current"] or None)
    said = "Your password is set, and your other logins have ended."
    if (await request.call(wanted)).credentials:
        return done(f"{said} These still work.", go=f"/settings/people/{request.caller.account.username}")
    return done(said)


@pages.get("/settings/tokens")
async def tokens(request: PageRequest) -> web.Response:
    now, offset = request.kernel.clock.now_ms(), request.number("offset")
    found = (await request.call(accounts.ListTokens())).tokens[::-1]
    valid = [token for token in found if token.revoked_at is None and (token.expires_at or now + 1) > now]
    return await request.page(
        "tokens.html",
        tokens=valid[offset : offset + PAGE_SIZE],
        paging=(offset, PAGE_SIZE, len(valid) > offset + PAGE_SIZE),
        current=request.caller.token_id,
        names={each.uid: each.username for each in await request.agents()},
    )


@pages.post("/settings/tokens")
async def create_token(request: PageRequest) -> web.Response:
    expires_at = request.kernel.clock.now_ms() + days * DAY_MS if (days := request.number("days")) else None
    made = await request.call(accounts.CreateToken(label=request.trimmed("label"), expires_at=expires_at))
    return await shown("outputs/token.html", token=made.token)


@pages.post("/settings/tokens/{id}/revoke")
async def revoke_token(request: PageRequest) -> web.Response:
    made = (await request.call(accounts.RevokeToken(request["id"]))).tokens
    return done(f"Revoked, with {len(made)} more that came from it" if made else "Revoked")
