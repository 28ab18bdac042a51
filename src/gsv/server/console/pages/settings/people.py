"""People, passwords and tokens."""

from aiohttp import web

from gsv.base.clock import DAY_MS
from gsv.protocol import accounts
from gsv.server import origins
from gsv.server.console.page_request import PAGE_SIZE, Visit, done, shown
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(20, "People", "/settings/people"), Tab(30, "Tokens", "/settings/tokens")])


@pages.get("/settings/people")
async def people(visit: Visit) -> web.Response:
    return await visit.page("people.html", others=await visit.others())


@pages.post("/settings/people")
async def invite(visit: Visit) -> web.Response:
    return await _shown_link(visit, await visit.call(accounts.Invite(visit.trimmed("username"))), is_reset=False)


async def _shown_link(visit: Visit, invited: accounts.InviteResult, is_reset: bool) -> web.Response:
    site = await visit.site_for_others()
    url, is_loopback = f"{site}/login/invitation#{invited.code}", origins.is_loopback(site)
    return await shown("outputs/invitation.html", invited=invited, url=url, is_loopback=is_loopback, is_reset=is_reset)


@pages.get("/settings/people/{name}")
async def access(visit: Visit) -> web.Response:
    live = (await visit.call(accounts.ListCredentials(visit["name"]))).credentials
    return await visit.page("person.html", name=visit["name"], credentials=live)


@pages.post("/settings/people/{name}/reset")
async def reset(visit: Visit) -> web.Response:
    wanted = accounts.ResetPassword(visit["name"], revoke=bool(visit["revoke"]))
    return await _shown_link(visit, await visit.call(wanted), is_reset=True)


@pages.post("/settings/people/{name}/revoke")
async def revoke_all(visit: Visit) -> web.Response:
    await visit.call(accounts.RevokeCredentials(visit["name"]))
    return done("All are ended")


@pages.post("/settings/people/{name}/disable")
async def disable(visit: Visit) -> web.Response:
    await visit.call(accounts.DisableAccount(visit["name"]))
    return done("Disabled. Their data is kept.")


@pages.post("/settings/people/{name}/enable")
async def enable(visit: Visit) -> web.Response:
    await visit.call(accounts.EnableAccount(visit["name"]))
    return done("Enabled")


@pages.post("/settings/people/{name}/remove")
async def remove(visit: Visit) -> web.Response:
    removed = await visit.call(accounts.RemoveAccount(visit["name"]))
    return done(f"Removed. Their files are in {removed.kept_at}.")


@pages.post("/settings/password")
async def set_password(visit: Visit) -> web.Response:
    wanted = accounts.SetPassword(visit["password"], current_password=visit["current"] or None)
    said = "Your password is set, and your other logins have ended."
    if (await visit.call(wanted)).credentials:
        return done(f"{said} These still work.", go=f"/settings/people/{visit.caller.account.username}")
    return done(said)


@pages.get("/settings/tokens")
async def tokens(visit: Visit) -> web.Response:
    now, offset = visit.kernel.clock.now_ms(), visit.number("offset")
    found = (await visit.call(accounts.ListTokens())).tokens[::-1]
    valid = [token for token in found if token.revoked_at is None and (token.expires_at or now + 1) > now]
    return await visit.page(
        "tokens.html",
        tokens=valid[offset : offset + PAGE_SIZE],
        paging=(offset, PAGE_SIZE, len(valid) > offset + PAGE_SIZE),
        current=visit.caller.token_id,
        names={each.uid: each.username for each in await visit.agents()},
    )


@pages.post("/settings/tokens")
async def create_token(visit: Visit) -> web.Response:
    expires_at = visit.kernel.clock.now_ms() + days * DAY_MS if (days := visit.number("days")) else None
    made = await visit.call(accounts.CreateToken(label=visit.trimmed("label"), expires_at=expires_at))
    return await shown("outputs/token.html", token=made.token)


@pages.post("/settings/tokens/{id}/revoke")
async def revoke_token(visit: Visit) -> web.Response:
    made = (await visit.call(accounts.RevokeToken(visit["id"]))).tokens
    return done(f"Revoked, with {len(made)} more that came from it" if made else "Revoked")
