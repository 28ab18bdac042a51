from aiohttp import web

from gsv.protocol import mail
from gsv.protocol.mail_providers import PROVIDERS
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(5, "Mail", "/settings/mail", "Connections")])


@pages.get("/settings/mail")
async def list_accounts(request: PageRequest) -> web.Response:
    found = (await request.call(mail.Accounts())).accounts
    return await request.page("settings/mail.html", accounts=found, providers=PROVIDERS)


@pages.post("/settings/mail")
async def add(request: PageRequest) -> web.Response:
    wanted = mail.Add(request.trimmed("name"), request.trimmed("address"), request["password"])
    wanted.display_name, wanted.replace = request.trimmed("display_name"), bool(request["replace"])
    if request["provider"] == "other":
        wanted.imap, wanted.smtp, wanted.user = (request.trimmed(name) or None for name in ("imap", "smtp", "user"))
    for provider in (it for it in PROVIDERS if it.name.lower() == request["provider"]):
        wanted.imap, wanted.smtp = provider.imap, provider.smtp
    await request.call(wanted)
    return done("Added")


@pages.post("/settings/mail/{name}/test")
async def check(request: PageRequest) -> web.Response:
    await request.call(mail.Check(request["name"]))
    return done("Both servers accept the password")


@pages.post("/settings/mail/{name}/remove")
async def remove(request: PageRequest) -> web.Response:
    await request.call(mail.Remove(request["name"]))
    return done("Removed")
