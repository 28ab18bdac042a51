"""Walks the console by its links, and checks one page of every route."""

import re
from urllib.parse import urlsplit

from server.console.browser import check_accessible, open_by_link
from support.devices import thread_device
from support.model import call, shell

from gsv.protocol import channels, hooks, net, oversight, packages, proc
from gsv.server.console.pages import MENU, PAGES, TABS
from gsv.server.console.refusals import _PLACES

ROUTES = [
    re.sub(r"\{\w+(?::([^}]*))?\}", lambda it: f"(?:{it[1] or '[^/]+'})", page.path)
    for page in PAGES
    if page.method == "GET"
]
UNFOLD = "document.querySelectorAll('details, dialog').forEach((each) => (each.open = true))"
LINKS = "[...document.querySelectorAll('a[href^=\"/\"]:not([download])')].map((link) => link.getAttribute('href'))"


def furnish(me, model, tmp_path):
    """Gives every list a row, and leaves an approval waiting."""
    me.put("/home/user/notes/plan.md", "# Plan\n")
    me.put("/home/agent/context.d/10-style.md", "Be brief.\n")
    me.sh("sched add --name news --cron '0 7 * * *' 'Read the news'")
    me.call(hooks.Add("doorbell", instruction="Tell me who it is."))
    me.call(net.SetSecret("weather", "api.example.org", "a-long-key"))
    me.call(oversight.AddGrant("read", "example.org"))
    me.call(packages.Add(example="morning-brief"))
    model.script(call("Write", path="list.txt", content="eggs\n"), "It is **written**.", shell("rm list.txt"))
    me.chat("Make a list")
    me.call(proc.Send("Delete it"))
    me.call(proc.Wait())
    me.set("config/net/allow_private", "127.0.0.1")
    me.call(channels.AddWebhook("phone", model.url))
    return thread_device(me, "laptop", tmp_path / "laptop")


def route_of(url):
    paths = [route for route in ROUTES if re.fullmatch(route, urlsplit(url).path)]
    assert paths, f"{url} leads nowhere"
    return paths[0]


def walk(page):
    """Yields once with each page open."""
    waiting = ["/login", "/login/invitation", *(f"/{entry.section}" for entry in MENU)]
    waiting += [href for _, href in _PLACES.values()]
    seen = set()
    for url in waiting:
        if route_of(url) not in seen:
            seen.add(route_of(url))
            if "text/html" in page.request.get(url).headers["content-type"]:
                assert page.goto(url).ok, url
                waiting += page.evaluate(LINKS)
                yield url
    assert {tab.path for tab in TABS} <= seen


def test_every_page_passes_axe_and_fits_a_phone(page, me, other, model, tmp_path):
    device = furnish(me, model, tmp_path)
    open_by_link(page, me)
    faults = []
    for url in walk(page):
        page.set_viewport_size({"width": 390, "height": 800})
        if page.evaluate("document.documentElement.scrollWidth") > 390:
            faults.append(f"{url} is wider than a phone")
        page.set_viewport_size({"width": 1280, "height": 800})
        if url != "/settings/all":  # a hundred copies of a form that other pages have
            page.evaluate(UNFOLD)
        try:
            check_accessible(page)
        except AssertionError as fault:
            faults.append(str(fault))
    device.close()
    assert not faults, "\n\n".join(faults)
