"""The child's rule on TLS. Loopback is exempt from it, so here the tests' own servers pose as remote ones."""

import ssl

import pytest
from support.mail import PASSWORD, Smtp

from gsv.protocol import mail
from gsv.protocol.errors import Invalid, Unavailable
from gsv.services.mail.jobs import Login, Server
from gsv.services.mail.worker import connecting, delivery
from gsv.services.mail.worker.mailbox import Mailbox


def login(port, has_tls=False, host="mail.test"):
    server = Server(host, port, has_tls, ["127.0.0.1"])
    return Login(mail.AccountInfo("home", "me@example.org", "", "tls", "", ""), PASSWORD, server, "UTC"), server


def test_only_loopback_is_exempt():
    places = (["127.0.0.1", "::1"], ["192.168.1.2"], ["127.0.0.1", "203.0.113.5"])
    assert [connecting.needs_starttls(Server("x", 143, False, it)) for it in places] == [False, True, True]


def test_a_password_travels_only_inside_tls_to_the_named_host(mailbox, monkeypatch):
    monkeypatch.setattr(connecting, "needs_starttls", lambda server: not server.has_tls)
    with pytest.raises(Invalid, match="offers no TLS"):
        delivery.check(*login(mailbox.smtp.port))

    dovecot = mailbox.dovecot
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(dovecot.certificate, dovecot.key)
    upgrading, wrapped = Smtp(tls_context=context, require_starttls=True), Smtp(ssl_context=context)
    ways = [
        lambda host: Mailbox(login(dovecot.port, False, host)[0]).close(),
        lambda host: Mailbox(login(dovecot.tls_port, True, host)[0]).close(),
        lambda host: delivery.check(*login(upgrading.port, False, host)),
        lambda host: delivery.check(*login(wrapped.port, True, host)),
    ]
    monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.certificate))
    monkeypatch.setenv("SSL_CERT_DIR", str(dovecot.folder))
    try:
        for log_in in ways:
            log_in("mail.test")
            with pytest.raises((ssl.SSLError, Unavailable), match="Hostname mismatch"):
                log_in("other.test")
    finally:
        upgrading.stop()
        wrapped.stop()
