"""Servers that move mail in other ways. Dovecot plays each, by the capabilities that it names."""

from contextlib import ExitStack

import pytest
from support.mail import Dovecot, Mailbox, letter
from support.model import shell

from gsv.protocol import mail
from gsv.protocol.errors import NotFound, Unavailable

_SERVER = """
imap_capability = IMAP4rev1 LITERAL+ {}
namespace inbox {{
  mailbox Alle {{
    special_use = \\All
    auto = create
  }}
}}
"""


@pytest.fixture
def server_with(me, mailbox):
    with ExitStack() as stack:

        def start(capabilities):
            stack.callback((dovecot := Dovecot(_SERVER.format(capabilities))).stop)
            (box := Mailbox(dovecot, mailbox.smtp)).add_to(me)
            return box

        yield start


def found(me, query=""):
    return {it.subject: it.id for it in me.call(mail.List(query, everywhere=bool(query))).messages}


def subjects(box, folder="INBOX"):
    return [message["Subject"] for _, message in box.messages(folder)]


@pytest.mark.parametrize(("capabilities", "left"), [("UIDPLUS", ["Marked"]), ("", ["Marked", "Bill"])])
def test_a_server_without_move_loses_and_doubles_nothing(me, server_with, capabilities, left):
    box = server_with(capabilities)
    box.deliver(letter("Marked"), bill := letter("Bill"))
    box.deliver(bill, folder="Alle")
    with box.imap() as client:  # as another program does, which can still take it back
        client.select()
        client.store("1", "+FLAGS", r"(\Deleted)")
        client.create("Shut")
    id_ = found(me)["Bill"]
    (box.maildir / ".Shut/tmp").chmod(0o500)
    (box.maildir / ".Shut/new").chmod(0o500)
    (box.maildir / ".Shut/cur").chmod(0o500)
    with pytest.raises(Unavailable):
        me.call(mail.Move([id_], "Shut"))
    assert found(me) == {"Bill": id_}

    me.call(mail.Move([id_], "Bills", create=True))
    with pytest.raises(NotFound):
        me.call(mail.Move([id_], "Bills"))
    assert (subjects(box), subjects(box, "Bills"), found(me)) == (left, ["Bill"], {})
    assert [it.folder for it in me.call(mail.List("bill", everywhere=True)).messages] == ["Bills"]


def test_on_gmail_what_a_search_found_leaves_the_inbox_when_it_is_archived(me, server_with):
    box = server_with("MOVE X-GM-EXT-1")
    bill = letter("Bill")
    box.deliver(bill, letter("Impostor", Message_ID=bill["Message-ID"]))
    box.deliver(bill, letter("Old bill"), folder="Alle")
    ids = found(me, "bill")
    me.sh(f"mail archive {ids['Bill']} && mail move {ids['Old bill']} Paid --create")
    assert (subjects(box), subjects(box, "Paid")) == (["Impostor"], ["Old bill"])


def test_a_move_to_any_folder_that_gets_emptied_asks(me, model, mailbox):
    mailbox.deliver(letter("Keep"))
    mailbox.add_to(me)
    with mailbox.imap() as client:
        for name in ("Trash", '"Deleted Messages"', "Junk", "Spam"):
            client.create(name)
    for folder in ("Trash", "'Deleted Messages'", "Junk", "Spam", "Trash.Old --create"):
        model.script(shell(f"mail move {found(me)['Keep']} {folder}"), "done")
        waiting = me.run()
        assert waiting.pending_hil, folder
        me.answer(waiting, "deny")
    assert subjects(mailbox) == ["Keep"]
