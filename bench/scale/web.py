"""The web console and the HTTP API."""

import json
from functools import partial
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from bench.scale import seeding
from bench.scale.figures import Figure, median_ms
from gsv.protocol import accounts, fs
from gsv.protocol.web import LINK_PATH, CreateLink


def _fetch(opener, request):
    with opener.open(request) as response:
        if "/login" in response.url:
            raise RuntimeError("The console did not accept the session.")
        return response.read()


def pages(rig, pid):
    opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    form = urlencode({"code": rig.call(CreateLink()).code}).encode()
    opener.open(Request(rig.site + LINK_PATH, form, {"Origin": rig.site})).close()
    folder = rig.call(fs.List("knowledge", limit=1)).entry.path
    paths = {
        "chat of 100,000 messages": f"/chat/{pid}",
        "that process": f"/processes/{pid}",
        "100,000 processes": "/processes",
        "history search": f"/chat/search?q={seeding.EVERYWHERE}",
        "folder of 100,000 files": f"/files?path={folder}",
        "note search": f"/files/search?q={seeding.EVERYWHERE}",
        "last page of that folder": f"/files?path={folder}&offset=99900",
        "search for a file's name": "/files/search?q=99999",
        "audit search for a file": "/audit?q=will.md",
        "10,000 schedules": "/schedules",
        "jobs": "/schedules/jobs",
    } | {name: f"/{name}" for name in ("inbox", "agents", "devices", "usage", "audit", "settings")}
    for title, path in paths.items():
        yield Figure(f"Web page: {title}", median_ms(partial(_fetch, opener, rig.site + path)), limit=50)


def completions(rig):
    opener = build_opener(ProxyHandler({}))
    headers = {"Authorization": f"Bearer {rig.call(accounts.CreateToken()).token}", "Content-Type": "application/json"}
    model = json.loads(_fetch(opener, Request(f"{rig.site}/v1/models", headers=headers)))["data"][0]["id"]
    for title, text, stream in (("hi", "hi", False), ("hi, streamed", "hi", True), ("200 KB", "word " * 40_000, False)):
        body = json.dumps({"model": model, "stream": stream, "messages": [{"role": "user", "content": text}]})
        request = Request(f"{rig.site}/v1/chat/completions", body.encode(), headers)
        yield Figure(f"`/v1/chat/completions`, {title}", median_ms(partial(_fetch, opener, request)))
