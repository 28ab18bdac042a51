import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from support.waiting import eventually

from gsv.protocol import mcp, proc
from gsv.protocol.errors import Forbidden, NotFound, Unavailable


def header(person, name):
    return person.call(mcp.CallTool("remote", "header", {"name": name})).content[0]["text"]


def redirect_from(url):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", url.split(urlsplit(url).netloc, 1)[1])
    location = connection.getresponse().getheader("Location")
    connection.close()
    return location


@pytest.mark.parametrize("path", ["mcp", "sse"])
def test_headers_reach_the_server_and_their_secrets_do_not_come_back(me, other, remote, path):
    transport = mcp.Transport(headers={"Authorization": "Bearer zebra-token", "X-Zone": "Europe/Berlin"})
    assert me.call(mcp.Add("remote", f"{remote}/{path}", transport)).server.address == remote
    assert (header(me, "x-zone"), header(me, "authorization")) == ("Europe/Berlin", "[secret]")
    with pytest.raises(NotFound):
        header(other, "x-zone")
    assert "MCP servers: none" in other.call(proc.Context()).prompt


def test_the_address_rules_bind_whoever_is_no_administrator(me, other, remote):
    with pytest.raises(Forbidden, match="allow_private"):
        other.call(mcp.Add("remote", f"{remote}/mcp"))
    me.set("config/net/allow_private", "localhost")
    by_name = remote.replace("127.0.0.1", "localhost")
    other.call(mcp.Add("remote", f"{by_name}/mcp"))
    assert header(other, "host") == by_name.removeprefix("http://")

    other.call(mcp.Add("guarded", f"{by_name}/oauth"))  # its login is at 127.0.0.1, which is not allowed
    with pytest.raises(Forbidden, match="allow_private"):
        other.call(mcp.Login("guarded", "http://127.0.0.1:1/{issuer_hash}"))
    me.set("config/net/allow_private", "")
    with pytest.raises(Forbidden, match="allow_private"):
        header(other, "host")


def test_a_login_is_refreshed_survives_restarts_and_asks_again_once_revoked(me, remote, kernel):
    assert me.call(mcp.Add("remote", f"{remote}/oauth")).server.state == "needs-login"
    assert "MCP servers: none" in me.call(proc.Context()).prompt
    url = me.call(mcp.Login("remote", "http://127.0.0.1:1/{issuer_hash}")).url
    assert me.call(mcp.FinishLogin("remote", redirect_from(url))).server.state == "running"
    prompt = me.call(proc.Context()).prompt
    urlopen(f"{remote}/expire").close()
    assert header(me, "authorization") == "Bearer [secret]"
    kernel.restart()
    me.reconnect()
    urlopen(f"{remote}/expire").close()
    assert header(me, "authorization") == "Bearer [secret]"

    urlopen(f"{remote}/revoke").close()
    with pytest.raises(Unavailable, match="gsv mcp login remote"):
        header(me, "authorization")
    assert me.call(mcp.List()).servers[0].state == "needs-login"
    assert me.call(proc.Context()).prompt == prompt and "MCP servers: remote" in prompt


def test_the_login_command_catches_the_browser(installation, remote):
    assert "gsv mcp login remote" in installation.run("mcp", "add", "remote", f"{remote}/oauth").stderr
    command, pipe = [installation.command, "mcp", "login", "remote"], subprocess.PIPE
    with subprocess.Popen(command, env=installation.env, stdout=pipe, stderr=pipe, text=True) as login:
        with urlopen(next(line for line in login.stderr if line.startswith("http")).strip()) as page:
            assert b"close this page" in page.read()
        assert "running" in login.stdout.read()


def test_a_wrong_key_is_named_as_the_cause(me, remote):
    with pytest.raises(Unavailable, match=r"HTTP 401\. Check its headers"):
        me.call(mcp.Add("remote", f"{remote}/oauth", mcp.Transport(headers={"Authorization": "Bearer wrong"})))


def test_a_login_over_plain_http_is_refused_with_remedies_that_gsv_has():
    from mcp.client.oauth import OAuthError

    from gsv.services.mcp.worker.failures import explain
    from gsv.services.mcp.worker.http import Web

    refusal = OAuthError("Use HTTPS, or set allow_insecure_http=True", reason="insecure_server_url")
    message = explain(0, refusal, Web(None), connected=False).message
    assert "https URL" in message and "allow_insecure_http" not in message


def test_changes_and_logs_arrive_in_the_newest_protocol_too(me, remote):
    me.call(mcp.Add("remote", f"{remote}/mcp", mcp.Transport(headers={"Authorization": "Bearer zebra-token"})))
    with ThreadPoolExecutor() as threads, me.token_client() as watcher:
        changed = threads.submit(watcher.sh, "mcp watch remote note://today --timeout 30s")
        eventually(lambda: me.call(mcp.CallTool("remote", "revise")).ok and changed.done())
    assert changed.result() == "Rain\n"
    assert me.call(mcp.Logs("remote")).messages[0].text == "Revised for [secret]"
