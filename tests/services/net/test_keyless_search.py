"""The real ddgs talks to a stand-in, which is its proxy and answers inside the tunnel. Nothing is passed on."""

import datetime
import ssl
from urllib.parse import quote

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from services.net.web_site import Site
from support.waiting import eventually

from gsv.protocol import net
from gsv.protocol.errors import Forbidden, TimedOut, Unavailable

HOST = "html.duckduckgo.com"


class StandIn(Site):
    def __init__(self, pem):
        self.tls, self.children, self.hangs = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), [], False
        self.tls.load_cert_chain(pem)
        super().__init__()

    def finish_request(self, request, address):
        with request.makefile("rb") as head:
            while head.readline().strip():
                pass
        for child in psutil.Process().children():
            if child.is_running() and child.status() != "zombie" and "duckduckgo" in " ".join(child.cmdline()):
                self.children.append((child, child.environ()))
        if self.hangs:
            self.closing.wait(30)
            return
        request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.tls.wrap_socket(request, server_side=True) as tunnel:
            super().finish_request(tunnel, address)


@pytest.fixture
def engine(tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={HOST}"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "trusted.pem").write_bytes(certificate)
    (tmp_path / "server.pem").write_bytes(certificate + private)
    with StandIn(tmp_path / "server.pem") as engine:
        monkeypatch.setenv("DDGS_PROXY", engine.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
        yield engine


def page(*links):
    forwarded = (f"//duckduckgo.com/l/?uddg={quote(link, safe='')}&amp;rut=1" for link in links)
    return "".join(
        f'<div class="result__body"><h2>Tea</h2><a href="{to}">Hot <b>water</b></a></div>' for to in forwarded
    )


def test_an_agent_searches_with_no_set_up_once_approved(me, agent, engine, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "zebra-key")
    links = "https://duckduckgo.com/y.js?ad=1", "https://site.test/?a=1&b=2", "https://site.test/more"
    engine.serve("/html/", page(*links), "text/html")
    waiting = agent("websearch -n 1 'green & black' thé")
    assert HOST in waiting.pending_hil.preview and not engine.children
    me.answer(waiting)
    assert me.results() == ["Tea\nhttps://site.test/?a=1&b=2\nHot water"]
    assert [(seen.headers["Host"], seen.query["q"]) for seen in engine.seen] == [(HOST, "green & black thé")]
    [(_, environment)] = engine.children
    assert "OPENAI_API_KEY" not in environment


def test_a_refusal_is_not_taken_for_no_results(me, engine):
    engine.serve("/html/", page(""), "text/html")
    assert me.call(net.Search("tea")).results == []
    for status, words in {202: "limiting searches", 429: "limiting searches", 302: "answered 302"}.items():
        engine.serve("/html/", "", status=status, Location="/hello")
        with pytest.raises(Unavailable, match=words):
            me.call(net.Search("tea"))


def test_no_network_is_named(me):
    with pytest.raises(Unavailable, match="Could not reach DuckDuckGo"):
        me.call(net.Search("tea"))


def test_a_slow_search_is_ended(me, engine):
    engine.hangs = True
    me.set("config/net/timeout_ms", "1500")
    with pytest.raises(TimedOut):
        me.call(net.Search("tea"))
    eventually(lambda: not any(child.is_running() for child, _ in engine.children))


def test_the_network_switch_holds(me, engine):
    me.set("config/shell/network_enabled", "false")
    with pytest.raises(Forbidden, match="Web access is off"):
        me.call(net.Search("tea"))
    assert not engine.children


@pytest.mark.parametrize(("key", "value"), [("provider", "brave"), ("endpoint", "http://site.test"), ("api_key", "k")])
def test_a_half_configured_service_sends_nothing_to_duckduckgo(me, engine, key, value):
    me.set(f"config/net/search/{key}", value)
    with pytest.raises(Unavailable, match="only partly set up"):
        me.call(net.Search("tea"))
    assert not engine.children
