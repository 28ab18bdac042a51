"""Real mail servers on loopback: one Dovecot for the whole session, and an aiosmtpd for each test.

`mailbox` is a new user of both. `mailbox.add_to(person)` makes it that person's account, `deliver` puts a message in
it, and `outbox` lists what was sent.
"""

import getpass
import grp
import imaplib
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path
from typing import NamedTuple

import pytest

from gsv.protocol import mail
from support.waiting import eventually

PASSWORD = "correct-horse-4-mail"

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
disable_plaintext_auth = no
auth_failure_delay = 0
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/homes/%u
}}
namespace inbox {{
  inbox = yes
  mailbox Gesendet {{
    special_use = \\Sent
    auto = create
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Dovecot:
    """Every user name exists, with the one password. Its certificate is for mail.test."""

    def __init__(self, more_config=""):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="dovecot-")), _free_port()  # a socket's path is short
        self._owner = pwd.getpwnam("nobody" if os.getuid() == 0 else getpass.getuser())  # it refuses root's mail
        names = {"user": self._owner.pw_name, "group": grp.getgrgid(self._owner.pw_gid).gr_name}
        self.certificate, self.key = self.folder / "certificate.pem", self.folder / "key.pem"
        self.tls_port = _free_port()
        making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mail.test"
        naming = ["-addext", "subjectAltName=DNS:mail.test", "-out", self.certificate, "-keyout", self.key]
        subprocess.run([*making.split(), *naming], check=True, capture_output=True)
        config = self.folder / "dovecot.conf"
        config.write_text(
            _CONFIG.format(folder=self.folder, port=self.port, tls_port=self.tls_port, password=PASSWORD, **names)
            + more_config
        )
        (self.folder / "homes").mkdir()
        self.folder.chmod(0o755)
        self.own(self.folder / "homes")
        program = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "Install Dovecot: apt-get install dovecot-imapd"
        self._process = subprocess.Popen([program, "-F", "-c", config])
        self._users = itertools.count(1)
        eventually(self._answers)

    def _answers(self):
        assert self._process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def own(self, path):
        os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def new_user(self):
        return f"user{next(self._users)}"

    def stop(self):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


class Sent(NamedTuple):
    recipients: list[str]
    message: EmailMessage


class Smtp:
    """It refuses the address nobody@, and calls `before_answer` once it has kept a message."""

    def __init__(self, **options):
        from aiosmtpd.controller import Controller
        from aiosmtpd.smtp import AuthResult

        def authenticate(server, session, envelope, mechanism, given):
            return AuthResult(success=given.password == PASSWORD.encode(), handled=False)

        self.outbox, self.before_answer, self.port = [], lambda: None, _free_port()
        login = {"authenticator": authenticate, "auth_require_tls": False, "server_hostname": "localhost"}
        self._controller = Controller(self, "127.0.0.1", self.port, ready_timeout=30, **login | options)
        self._controller.start()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated or address.startswith("nobody@"):
            return "550 Not here"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.outbox.append(Sent(envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        self.before_answer()
        return "250 OK"

    def stop(self):
        self._controller.stop()


def letter(subject="Hello", text="Some text.", sender="Ann <ann@example.com>", **headers):
    message = EmailMessage(policy.SMTP)
    usual = {"From": sender, "To": "me@example.org", "Subject": subject, "Date": formatdate()}
    usual["Message-ID"] = make_msgid(domain="example.com")
    for name, value in (usual | {name.replace("_", "-"): value for name, value in headers.items()}).items():
        message[name] = value
    message.set_content(text)
    return message


class Mailbox:
    address = "me@example.org"

    def __init__(self, dovecot, smtp):
        self.dovecot, self.smtp, self.user, self.outbox = dovecot, smtp, dovecot.new_user(), smtp.outbox
        self.imap_url, self.smtp_url = f"imap://127.0.0.1:{dovecot.port}", f"smtp://127.0.0.1:{smtp.port}"
        self.maildir = dovecot.folder / "homes" / self.user / "Maildir"

    def add_to(self, person, name="home", **options):
        fields = {"address": self.address, "password": PASSWORD, "imap": self.imap_url, "smtp": self.smtp_url}
        return person.call(mail.Add(name, user=self.user, **fields | options))

    @contextmanager
    def imap(self):
        with imaplib.IMAP4("127.0.0.1", self.dovecot.port) as client:
            client.login(self.user, PASSWORD)
            yield client

    def deliver(self, *messages, folder="INBOX"):
        with self.imap() as client:
            for message in messages:
                assert client.append(folder, None, None, bytes(message))[0] == "OK"

    def messages(self, folder="INBOX"):
        """Returns the flags and the message of each."""
        with self.imap() as client:
            if client.select(folder, readonly=True)[1] == [b"0"]:
                return []
            found = [line for line in client.fetch("1:*", "(FLAGS BODY.PEEK[])")[1] if isinstance(line, tuple)]
        return [(facts.decode(), message_from_bytes(data, policy=policy.default)) for facts, data in found]

    def renumber(self):
        """Gives the inbox a new UIDVALIDITY and new UIDs, as a server does that has lost its index."""
        for index in self.maildir.glob("dovecot.index*"):
            index.unlink()
        (self.maildir / "dovecot-uidlist").write_text(f"3 V{int(time.time()) + 1000} N1\n")


@pytest.fixture(scope="session")
def dovecot():
    server = Dovecot()
    yield server
    server.stop()


@pytest.fixture
def mailbox(dovecot):
    smtp = Smtp()
    yield Mailbox(dovecot, smtp)
    smtp.stop()
