"""Every page of the web console on the large store, and what a browser's first visit costs."""

import re
import shutil
import statistics
from functools import partial
from urllib.parse import urlsplit

from lxml import html
from playwright.sync_api import sync_playwright

from bench.scale import seeding
from bench.scale.browser import LOOPBACK_ONLY
from bench.scale.figures import Figure, median_ms
from bench.scale.web import fetch, signed_in
from gsv.protocol import fs
from gsv.protocol.web import LINK_PATH, CreateLink
from gsv.server.console.pages import PAGES

_VISITS = 5
_SLOW_LINK = {"offline": False, "latency": 50, "downloadThroughput": 1_250_000, "uploadThroughput": 1_250_000}


def _route_of(path):
    for page in PAGES:
        pattern = re.sub(r"\{\w+(?::([^}]*))?\}", lambda field: f"(?:{field[1] or '[^/]+'})", page.path)
        if page.method == "GET" and re.fullmatch(pattern, urlsplit(path).path):
            return page.path
    raise LookupError(f"{path} is no page.")


def pages(rig):
    """The heaviest pages come first, and then one of every route that a link leads to."""
    seeding.idle_processes(rig, 100_000)
    pid = seeding.conversation(rig, 100_000)
    seeding.schedules(rig, 10_000)
    seeding.files(rig, "knowledge", 100_000)
    folder = rig.call(fs.List("knowledge", limit=1)).entry.path
    heaviest = {
        "chat of 100,000 messages": f"/chat/{pid}",
        "that process": f"/processes/{pid}",
        "history search": f"/chat/search?q={seeding.EVERYWHERE}",
        "folder of 100,000 files": f"/files?path={folder}",
        "last page of that folder": f"/files?path={folder}&offset=99900",
        "note search": f"/files/search?q={seeding.EVERYWHERE}",
        "search for a file's name": "/files/search?q=99999",
        "audit search for a file": "/audit?q=will.md",
    }
    opener, waiting, seen = signed_in(rig), list(heaviest.items()), set()
    for title, path in waiting:
        load = partial(fetch, opener, rig.site + path)
        if (body := load()).startswith(b"<!doctype"):
            yield Figure(f"Web page: {title}", median_ms(load), limit=50)
            for href in html.fromstring(body).xpath("//a[starts-with(@href, '/') and not(@download)]/@href"):
                if (route := _route_of(href)) not in seen:
                    seen.add(route)
                    waiting.append((f"`{route}`", href))


def _visit(rig, chromium, link):
    """Returns the milliseconds until the chat has loaded in an empty browser, with its requests and bytes."""
    with chromium.new_context() as browser:
        form = {"code": rig.call(CreateLink()).code}
        browser.request.post(rig.site + LINK_PATH, form=form, headers={"Origin": rig.site}, fail_on_status_code=True)
        page = browser.new_page()
        if link:
            tools = browser.new_cdp_session(page)
            tools.send("Network.enable")
            tools.send("Network.emulateNetworkConditions", link)
        page.goto(f"{rig.site}/chat")
        fetched = page.evaluate("performance.getEntries().filter((it) => it.transferSize).map((it) => it.toJSON())")
        return fetched[0]["domContentLoadedEventEnd"], len(fetched), sum(it["transferSize"] for it in fetched)


def first_load(rig):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=LOOPBACK_ONLY) as chromium,
    ):
        for title, link in (("on the same machine", None), ("at 10 Mbit/s and 50 ms", _SLOW_LINK)):
            times, requests, sizes = zip(*(_visit(rig, chromium, link) for _ in range(_VISITS)), strict=True)
            yield Figure(f"First load of the chat, {title}", statistics.median(times))
    yield Figure("Its requests", statistics.median(requests), "requests")
    yield Figure("Its size", statistics.median(sizes) / 1000, "KB")
