import json
import re
import ssl

import pytest
from server.console.visitor import Visitor, signed_in
from support.model import Pause
from websockets.exceptions import ConnectionClosed, InvalidStatus

from gsv.protocol import accounts, oversight, proc
from gsv.protocol.errors import Invalid
from gsv.protocol.web import CreateLink
from gsv.server.console.pages import PAGES
from gsv.server.origins import is_own_name

PASSWORD = "correct horse"


def path_of(page):
    return re.sub(r"\{\w+(?::(\w+)[^}]*)?\}", lambda found: found[1] or "x", page.path)


def drain(socket):
    with pytest.raises(ConnectionClosed):
        while True:
            socket.recv(10)


def test_a_plain_text_post_from_another_site_is_refused_before_any_run_starts(console, me, model):
    pid = me.call(proc.Get()).pid
    for origin in ("https://site.example", "null", "http://127.0.0.1:1", f"{console.origin}.site.example", None):
        for kind in ("text/plain", "application/x-www-form-urlencoded"):
            refused = console.request(
                "POST", f"/chat/{pid}/send", "message=hi", {"Origin": origin, "Content-Type": kind}
            )
            assert refused.status == 403 and "another site" in refused.answer["error"]
    assert me.call(proc.Wait()).run is None and not me.history() and not model.requests

    console.do(f"/chat/{pid}/send", message="hi")
    assert me.settle().run.text == "done"


def test_every_page_needs_a_session_and_every_change_the_consoles_own_origin(console, kernel):
    stranger = Visitor(kernel.url)
    for page in PAGES:
        if page.method == "POST":
            assert console.post(path_of(page), {"Origin": "https://site.example"}).status == 403, page.path
        if not page.is_public:
            refused = stranger.request(page.method, path_of(page))
            assert refused.status == (401 if page.method == "POST" else 303), page.path
    with pytest.raises(InvalidStatus, match="403"):
        console.listen(origin="https://site.example")
    with pytest.raises(InvalidStatus, match="401"):
        stranger.listen()


@pytest.mark.parametrize("name", ["localhost", "192.168.1.20", "fd00::1", "shelf.local", "gsv.home.arpa"])
def test_a_home_network_needs_no_setting(name):
    assert is_own_name(name)


@pytest.mark.parametrize("name", ["site.example", "127.0.0.1.site.example", "localhost.site.example", "notlocal"])
def test_a_name_that_another_site_could_point_here_is_refused(console, name):
    rebound = {"Host": f"{name}:8787", "Origin": f"http://{name}:8787"}
    assert console.get("/chat", **rebound).status == console.get("/ws", **rebound).status == 403
    assert "public_url" in console.post("/login", rebound, username="user", password=PASSWORD).answer["error"]
    assert console.get("/health", Host=name).status == 200  # other clients may know the kernel by any name


@pytest.mark.parametrize("keeps_host", [True, False])
def test_a_tls_proxy_takes_one_setting(me, kernel, keeps_host):
    me.call(accounts.SetPassword(PASSWORD))
    visitor = Visitor(kernel.url)
    proxied = {"Origin": "https://gsv.example"} | ({"Host": "gsv.example"} if keeps_host else {})
    assert visitor.post("/login", proxied, username="user", password=PASSWORD).status == 403
    with pytest.raises(Invalid, match="no path"):
        me.set("config/server/public_url", "https://gsv.example/console")
    me.set("config/server/public_url", "https://GSV.example:443/")
    cookie = visitor.post("/login", proxied, username="user", password=PASSWORD).headers["Set-Cookie"]
    assert all(flag in cookie for flag in ("Secure", "HttpOnly", "SameSite=Lax"))
    assert visitor.post("/inbox/read", proxied | {"Origin": "http://gsv.example"}).status == 403
    assert (
        "wss://gsv.example/ws "
        in visitor.post("/devices", proxied, id="a", address="https://gsv.example").answer["html"]
    )


def test_a_link_works_once_for_five_minutes_and_adds_no_power(me, root, kernel):
    visitor, (first, late) = Visitor(kernel.url), (me.call(CreateLink()).code for _ in range(2))
    assert [visitor.post("/login/link", code=first).status for _ in range(2)] == [200, 401]
    assert visitor.post("/settings/people", username="guest").status == 200
    kernel.clock.skip(seconds=301)
    assert visitor.post("/login/link", code=late).status == 401
    with me.token_client() as plain:
        assert signed_in(plain).post("/settings/people", username="second").status == 403
    with pytest.raises(Invalid, match="--root"):
        root.call(CreateLink())


def test_with_tls_the_link_is_https_and_the_pairing_command_pins_the_certificate(installation):
    installation.stop()
    installation.run("config", "--local", "set", "tls", "on")
    printed = installation.run("web")
    url, trusting = installation.home.running_kernel().url, ssl.create_default_context()
    trusting.load_verify_locations(installation.home.certificate)
    trusting.check_hostname = False
    visitor = Visitor(url, trusting)
    assert printed.stdout.startswith(f"{visitor.origin}/login/link#") and url.partition("=")[2] in printed.stderr
    assert "Secure" in visitor.post("/login/link", code=printed.stdout.partition("#")[2]).headers["Set-Cookie"]
    assert url in visitor.do("/devices", id="laptop", address=visitor.origin)["html"]


def test_gsv_web_prints_a_link_that_signs_in(installation):
    url = json.loads(installation.run("web", "--json").stdout)["url"]
    visitor = Visitor(url)
    assert url.startswith(f"{visitor.origin}/login/link#")
    visitor.do("/login/link", code=url.partition("#")[2])
    assert "Personal agent" in visitor.text("/chat")


def test_a_session_is_a_token_that_ends_by_signing_out_revocation_or_age(me, kernel):
    leaving, revoked, ageing = (signed_in(me) for _ in range(3))
    cookie = leaving.cookie
    leaving.do("/logout")
    assert leaving.get("/chat", Cookie=cookie).status == 303
    with revoked.listen() as socket:
        sessions = [it for it in me.call(accounts.ListTokens()).tokens if it.label == "web console"]
        me.call(accounts.RevokeToken(sessions[1].token_id))
        drain(socket)
    assert (revoked.get("/chat").status, ageing.get("/chat").status) == (303, 200)
    kernel.clock.skip(days=31)
    assert ageing.get("/files?path=/tmp").headers["Location"] == "/login?next=/files%3Fpath%3D/tmp"


def test_an_invitation_signs_in_and_a_new_password_signs_other_browsers_out(console, kernel):
    code = re.search(r"invitation#([\w-]+)", console.do("/settings/people", username="guest")["html"])[1]
    first, second = Visitor(kernel.url), Visitor(kernel.url)
    first.do("/login/invitation", code=code, password=PASSWORD)
    assert second.post("/login", username="guest", password="wrong").status == 401
    assert second.do("/login", username="Guest", password=PASSWORD, next="//site.example")["go"] == "/"
    second.do("/settings/password", current=PASSWORD, password="another one")
    assert [each.get("/chat").status for each in (first, second, console)] == [303, 200, 200]


def test_an_agents_or_a_devices_token_is_no_session(console, me):
    name = console.cookie.partition("=")[0]
    for wanted in (accounts.CreateToken(uid=1001), accounts.CreateToken("node")):
        assert console.get("/chat", Cookie=f"{name}={me.call(wanted).token}").status == 403


def test_one_person_sees_and_hears_nothing_of_anothers(console, me, other, model):
    me.put("~/plan.txt", "zebra")
    pid, stranger = me.spawn(), signed_in(other)
    model.script(pause := Pause("zebra"))
    with stranger.listen() as socket:
        socket.recv(10)
        me.call(proc.Send("zebra", pid))
        pause.release()
        me.settle(pid)
        with pytest.raises(TimeoutError):
            socket.recv(0.1)
    with pytest.raises(InvalidStatus, match="404"):
        stranger.listen(f"pid={pid}")
    for path in (f"/chat/{pid}", f"/processes/{pid}", "/files/download?path=/home/user/plan.txt", "/agents/agent"):
        response = stranger.get(path)
        assert response.status in (403, 404) and b"zebra" not in response.data
    assert stranger.post(f"/processes/{pid}/kill").status == 404
    assert other.call(oversight.GetAudit()).entries[-1].syscall == "proc.kill"
