import json
from contextlib import closing

import pytest
from server.console.visitor import Visitor
from support.devices import Proxy

from gsv.protocol import proc


@pytest.mark.parametrize("is_proxied", [False, True])
def test_no_http_route_takes_loopback_for_an_identity(kernel, me, model, is_proxied):
    pid, chat = me.call(proc.Get()).pid, {"model": "personal", "messages": [{"role": "user", "content": "hi"}]}
    claims = {"X-Forwarded-For": "127.0.0.1", "X-Real-IP": "127.0.0.1", "X-Forwarded-User": "root"}
    with closing(Proxy(kernel.url)) as proxy:
        stranger = Visitor(proxy.url if is_proxied else kernel.url)
        assert stranger.request("POST", "/v1/chat/completions", json.dumps(chat), claims).status == 401
        assert stranger.get("/v1/models", **claims).status == 401
        assert stranger.post(f"/chat/{pid}/send", claims, message="hi").status == 401
        assert stranger.get(f"/chat/{pid}", **claims).headers["Location"].startswith("/login")
    assert not me.history() and not model.requests
