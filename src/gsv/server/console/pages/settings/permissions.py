"""What agents may do: the policy, and the grants that spare a question."""

from typing import Any, cast

from aiohttp import web

from gsv.base.clock import DAY_MS
from gsv.kernel.config import keys
from gsv.protocol import devices, oversight
from gsv.protocol.fs import NATIVE_TARGET
from gsv.server.console import policy_switches
from gsv.server.console.page_request import PAGE_SIZE, PageRequest, done
from gsv.server.console.pages.settings.config import chosen_config, config_of, save
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(20, "Permissions", "/settings/grants")])


@pages.get("/settings/grants")
async def permissions(request: PageRequest) -> web.Response:
    config, offset = await chosen_config(request), request.number("offset")
    grants = (await request.call(oversight.ListGrants())).grants[::-1]
    return await request.page(
        "settings/permissions.html",
        config=config,
        switches=policy_switches.read(config.own(keys.APPROVAL.name)),
        grants=grants[offset : offset + PAGE_SIZE],
        paging=(offset, PAGE_SIZE, len(grants) > offset + PAGE_SIZE),
        agents=await request.agents(),
        devices=(await request.call(devices.ListDevices())).devices,
    )


@pages.post("/settings/policy")
async def set_switches(request: PageRequest) -> web.Response:
    config = await config_of(request, request["scope"], only=[keys.APPROVAL])
    chosen = {switch.name: request[switch.name] for switch in policy_switches.SWITCHES}
    text = policy_switches.written(config.own(keys.APPROVAL.name), chosen)
    await save(request, f"{config.scope}/{keys.APPROVAL.name}", text, "The policy")
    return done("Saved. It holds from the next message.")


@pages.post("/settings/grants")
async def add_grant(request: PageRequest) -> web.Response:
    kind, _, action = request["kind"].partition(" ")
    wanted = oversight.AddGrant(
        cast(Any, kind),
        request.trimmed("value"),
        action or None,
        request["account"] or None,
        request.number("days") * DAY_MS or None,
        request["target"] or NATIVE_TARGET,
    )
    await request.call(wanted)
    return done("Allowed")


@pages.post("/settings/grants/{id}/revoke")
async def revoke_grant(request: PageRequest) -> web.Response:
    await request.call(oversight.RevokeGrant(request["id"]))
    return done("Revoked")
