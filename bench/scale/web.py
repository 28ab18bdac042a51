"""The HTTP API, and a session of the web console."""

import json
from functools import partial
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from bench.scale.figures import Figure, median_ms
from gsv.protocol import accounts
from gsv.protocol.web import LINK_PATH, CreateLink


def fetch(opener, request):
    with opener.open(request) as response:
        if "/login" in response.url:
            raise RuntimeError("The console did not accept the session.")
        return response.read()


def signed_in(rig):
    opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    form = urlencode({"code": rig.call(CreateLink()).code}).encode()
    opener.open(Request(rig.site + LINK_PATH, form, {"Origin": rig.site})).close()
    return opener


def completions(rig):
    opener = build_opener(ProxyHandler({}))
    headers = {"Authorization": f"Bearer {rig.call(accounts.CreateToken()).token}", "Content-Type": "application/json"}
    model = json.loads(fetch(opener, Request(f"{rig.site}/v1/models", headers=headers)))["data"][0]["id"]
    for title, text, stream in (("hi", "hi", False), ("hi, streamed", "hi", True), ("200 KB", "word " * 40_000, False)):
        body = json.dumps({"model": model, "stream": stream, "messages": [{"role": "user", "content": text}]})
        request = Request(f"{rig.site}/v1/chat/completions", body.encode(), headers)
        yield Figure(f"`/v1/chat/completions`, {title}", median_ms(partial(fetch, opener, request)))
