import json
from base64 import b64encode

import pytest
from support.mail import PASSWORD, Mailbox, letter

from gsv.protocol import mail, oversight, proc, shell
from gsv.protocol.errors import Conflict, Forbidden, Invalid, NotFound

INVITATION = """BEGIN:VCALENDAR
METHOD:REQUEST
BEGIN:VEVENT
SUMMARY:Review
DTSTART;TZID=Europe/Berlin:20270314T100000
DURATION:PT1H
LOCATION:Room 2
ORGANIZER:mailto:ann@example.com
END:VEVENT
END:VCALENDAR
"""


def raw(headers, body=b"x"):
    return b"From: ann@example.com\r\n" * (b"From:" not in headers) + headers + b"\r\n\r\n" + body


def ids(me, query=""):
    return [it.id for it in me.call(mail.List(query)).messages]


def test_an_account_is_tried_before_it_is_stored_and_its_password_shows_nowhere(me, other, mailbox, kernel):
    assert "mail list" not in me.call(proc.Context()).prompt
    with pytest.raises(NotFound, match="gsv mail add"):
        me.call(mail.List())
    with pytest.raises(Invalid, match="refused the login"):
        mailbox.add_to(me, password="not the password")
    with pytest.raises(Invalid, match="OAuth"):
        me.call(mail.Add("work", "me@outlook.com", PASSWORD))
    with pytest.raises(Invalid, match="imaps://HOST"):
        mailbox.add_to(me, imap=f"imap://me:{PASSWORD}@127.0.0.1")
    with pytest.raises(Forbidden, match="private address"):
        mailbox.add_to(other)
    assert not kernel.rows("SELECT * FROM remote_accounts")

    servers = f"--imap {mailbox.imap_url} --smtp {mailbox.smtp_url} --user {mailbox.user}"
    assert "Added" in me.sh(f"echo {PASSWORD} | mail add Home --address Me@Example.org {servers}")
    with pytest.raises(Conflict, match="--replace"):
        mailbox.add_to(me)
    assert "both let" in me.sh("mail test home")
    assert "me@example.org" in (prompt := me.call(proc.Context()).prompt)
    assert PASSWORD not in str([prompt, me.sh("mail accounts --json"), me.call(oversight.GetAudit())])
    assert other.call(mail.Accounts()).accounts == []

    me.set("config/net/allow_private", "127.0.0.1")
    mailbox.add_to(other)
    me.set("config/net/allow_private", "10.9.9.9")
    with pytest.raises(Forbidden, match="private address"):
        other.call(mail.List())
    me.sh("mail remove home")
    assert len(kernel.rows("SELECT * FROM remote_accounts")) == 1


def test_real_mail_reads_rightly_and_stays_unread(me, mailbox):
    me.set("users/1000/ai/timezone", "Europe/London")
    nested = letter("Nested", "See these.")
    nested.add_alternative("<p>See <b>these</b>.<img src='https://t.example/p.gif'></p>", subtype="html")
    nested.add_alternative(INVITATION, subtype="calendar")
    for name in ("../../.profile", "Größe.txt", "Größe.txt"):
        nested.add_attachment(b"one\r\ntwo", maintype="application", subtype="octet-stream", filename=name)
    nested.add_attachment(letter("Inner", "Inner text."))
    russian = b"Subject: =?koi8-r?B?%b?=\r\nContent-Type: text/plain; charset=koi8-r" % b64encode(
        "Привет".encode("koi8-r")
    )
    styled = (
        b"<style>.a, .b {display: none} @media (max-width: 9px) {.b {display: block} .c {display: none}}</style>"
        b"<p class='x a'>no</p><div style='OPACITY: 0'><b>no</b></div><p style='max-height:0;overflow:hidden'>no</p>"
        b"<span class=b>one</span> <span class=c>two</span> <span style='opacity:0.9'>three</span>"
    )
    bare = b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nA part without headers\r\n--b--\r\n"
    cases = [
        (raw(b"Subject: S\r\nContent-Type: text/html", styled), "S", "one two three"),
        (raw(b"Subject: B\r\nContent-Type: message/rfc822", bare), "B", "Attached message:\n\nA part without headers"),
        (raw(russian, "Как дела".encode("koi8-r")), "Привет", "Как дела"),
        (raw(b"Subject: Gr\xfc\xdfe\r\nContent-Type: text/plain; charset=iso-8859-1", b"5 \x80"), "Grüße", "5 €"),
        (raw("Subject: 你好\r\nDate: the day after never".encode(), "世界".encode()), "你好", "世界"),
        (raw(b"Subject: H\r\nContent-Type: text/html", b"<style>p{}</style><h2>Big</h2>"), "H", "## Big"),
        (raw(b"Subject: =?x-none?Q?a=0Ab?=\r\nFrom: <<>\r\nDate: 1 Jan 9999 00:00 +9999"), "a b", "x"),
        (raw(b"Subject: Cut\r\nContent-Type: multipart/mixed; boundary=b", b"No boundary"), "Cut", "No boundary"),
    ]
    mailbox.deliver(*(data for data, *_ in cases), nested)
    mailbox.add_to(me)
    *plain, last = reversed(ids(me))
    for id_, (_, subject, text) in zip(plain, cases, strict=True):
        [message] = me.call(mail.Read(id_)).messages
        assert (message.subject, message.text, message.date[:2]) == (subject, text, "20")
    shown = me.sh(f"mail read {last}")
    for wanted in ("See **these**.", "Invitation: Review", "2027-03-14T09:00+00:00 to 2027-03-14T10:00", "Inner text."):
        assert wanted in shown
    assert "t.example" not in shown
    assert all("Seen" not in flags for flags, _ in mailbox.messages())
    assert set(json.loads(me.sh("mail list --json"))["messages"][0]) >= {"id", "from", "subject", "date"}

    for engine in ("emulated", "real"):
        me.set("config/shell/engine", engine)
        me.sh(f"mkdir {engine}; echo mine > {engine}/profile")
        saved = me.sh(f"mail save {last} --to {engine} && cat {engine}/profile {engine}/Größe-2.txt").split()
        names = ["attachment.ics", "profile-2", "Größe.txt", "Größe-2.txt", "attachment.eml"]
        assert saved == [*(f"{engine}/{name}" for name in names), "mine", "one", "two"]


def test_searching_sorting_and_threads_across_two_accounts(me, mailbox):
    first = letter("Lunch plans", "Shall we meet at noon?", Date="1 Jan 2026 10:00 +0000")
    answer = letter(
        "Re: Lunch plans", "Yes.\n\n> Shall we meet at noon?", mailbox.address, References=first["Message-ID"]
    )
    mailbox.deliver(first, letter("Grüße aus Köln", 'A "quoted" bill', "Bob <bob@example.net>"))
    mailbox.deliver(answer, folder="Gesendet")
    mailbox.add_to(me)
    work = Mailbox(mailbox.dovecot, mailbox.smtp)
    work.deliver(letter("Report", Date="2 Jan 2026 10:00 +0000"))
    work.add_to(me, "work", address="me@work.example")

    def subjects(command):
        return [it["subject"] for it in json.loads(me.sh(f"mail {command} --json"))["messages"]]

    assert subjects("list") == ["Grüße aus Köln", "Report", "Lunch plans"]
    assert subjects("list -n 1 --offset 1") == subjects("list --account work") == ["Report"]
    assert subjects("search köln grüße") == subjects("search --from bob --since 2d") == ["Grüße aus Köln"]
    assert subjects("search 'subject:\"lunch plans\"'") == ["Re: Lunch plans", "Lunch plans"]
    assert subjects("search 'from:bob OR subject:report'") == subjects("list 'is:unread -subject:lunch'")
    assert subjects("list sent") == ["Re: Lunch plans"]
    assert subjects(r"""search 'x") ALL ("\'""") == []
    assert "mail read ID" in me.sh("mail")

    bill, _, lunch = ids(me)
    assert [it.text for it in me.call(mail.Read(lunch, True)).messages] == ["Shall we meet at noon?", "Yes.\n> […]"]
    me.sh(f"mail flag {lunch} && mail flag {lunch} --read")
    assert ids(me, "is:flagged is:read") == [lunch]
    assert "--create" in me.call(shell.Exec(f"mail move {bill} Bücher")).output
    me.sh(f"mail move {bill} Bücher --create && mail delete {lunch}")
    assert subjects("list --folder bücher") == ["Grüße aus Köln"]
    assert (len(mailbox.messages()), len(mailbox.messages("Trash"))) == (0, 1)
    with pytest.raises(NotFound, match="new id"):
        me.call(mail.Read(lunch))
