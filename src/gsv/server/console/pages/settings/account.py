"""What is the signed-in person's own: password, time zone, storage and tokens."""

from typing import Any, cast

from aiohttp import web

from gsv.base.clock import DAY_MS
from gsv.models.routes import is_loopback
from gsv.protocol import accounts, storage
from gsv.server.console.page_request import PAGE_SIZE, PageRequest, done, revealed
from gsv.server.console.pages.settings.config import config_of
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(10, "Account", "/settings/account", "You"), Tab(30, "Tokens", "/settings/tokens", "You")])


@pages.get("/settings/account")
async def account(request: PageRequest) -> web.Response:
    own = await config_of(request, f"users/{request.caller.owner.uid}")
    site, stored = await request.site_for_others(), await request.call(storage.GetStorage())
    return await request.page(
        "settings/account.html", config=own, stored=stored, site=site, is_loopback=is_loopback(site)
    )


@pages.post("/settings/password")
async def set_password(request: PageRequest) -> web.Response:
    wanted = accounts.SetPassword(request["password"], current_password=request["current"] or None)
    said = "Your password is set, and your other logins have ended."
    if (await request.call(wanted)).credentials:
        return done(f"{said} These still work.", go=f"/settings/people/{request.caller.account.username}")
    return done(said)


@pages.post("/settings/storage/{what:versions|archives|installed}")
async def drop(request: PageRequest) -> web.Response:
    await request.call(storage.DropStorage(cast(Any, request["what"])))
    return done("Deleted for good")


@pages.get("/settings/tokens")
async def tokens(request: PageRequest) -> web.Response:
    now, offset = request.kernel.clock.now_ms(), request.number("offset")
    found = (await request.call(accounts.ListTokens())).tokens[::-1]
    valid = [token for token in found if token.revoked_at is None and (token.expires_at or now + 1) > now]
    return await request.page(
        "settings/tokens.html",
        tokens=valid[offset : offset + PAGE_SIZE],
        paging=(offset, PAGE_SIZE, len(valid) > offset + PAGE_SIZE),
        current=request.caller.token_id,
        names={each.uid: each.username for each in await request.agents()},
    )


@pages.post("/settings/tokens")
async def create_token(request: PageRequest) -> web.Response:
    expires_at = request.kernel.clock.now_ms() + days * DAY_MS if (days := request.number("days")) else None
    wanted = accounts.CreateToken(
        "metrics" if request["power"] == "metrics" else "user",
        label=request.trimmed("label"),
        admin=request["power"] == "admin",
        expires_at=expires_at,
    )
    return await revealed("outputs/token.html", token=(await request.call(wanted)).token)


@pages.post("/settings/tokens/{id}/revoke")
async def revoke_token(request: PageRequest) -> web.Response:
    made = (await request.call(accounts.RevokeToken(request["id"]))).tokens
    return done(f"Revoked, with {len(made)} more that came from it" if made else "Revoked")
