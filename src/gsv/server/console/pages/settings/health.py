"""The findings of `gsv doctor`. They are made on request, since they cost a model call and read the whole database."""

from aiohttp import web

from gsv.protocol import doctor, shell
from gsv.server.console.page_request import PageRequest, shown
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(40, "Health", "/settings/health", "Administration")])


@pages.get("/settings/health")
async def health(request: PageRequest) -> web.Response:
    return await request.page("settings/health.html", shell=await request.call(shell.Status()))


@pages.post("/settings/health")
async def examine(request: PageRequest) -> web.Response:
    checks = (await request.call(doctor.Examine())).checks
    worst_first = sorted(checks, key=lambda check: ("problem", "warning", "ok").index(check.status))
    return await shown("outputs/checks.html", checks=worst_first)
