"""Lists the newest of 50,000 messages in a Dovecot on loopback, and prints a Markdown table. Exits 1 over 200 ms."""

import signal
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from bench import model
from bench.markdown import table
from bench.scale.rig import fresh_rig, leave_real_installation
from gsv.protocol import mail, shell

MESSAGES, ROUNDS, TARGET_MS = 50_000, 15, 200


def fill(mailbox):
    """Writes the Maildir directly, which is far faster than IMAP, and lets Dovecot index it."""
    mailbox.messages()
    for number in range(MESSAGES):
        head = f"From: Sender {number} <s{number}@example.com>\nSubject: =?utf-8?q?Gr=C3=BC=C3=9Fe?= {number}\n"
        path = mailbox.maildir / "cur" / f"{1_700_000_000 + number}.bench:2,{'S' * (number % 10 != 0)}"
        path.write_text(f"{head}Date: 1 Jan 2026 10:00 +0000\nMessage-ID: <{number}@example.com>\n\n{'Text. ' * 200}\n")
    with mailbox.imap() as client:
        client.select()


def milliseconds(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def measures(rig):
    newest = rig.call(mail.List())
    assert (newest.total, newest.messages[0].subject) == (MESSAGES, f"Grüße {MESSAGES - 1}")
    works = {
        "The newest 20, by syscall": lambda: rig.call(mail.List()),
        "`mail list` in the native shell": lambda: rig.succeed(shell.Exec("mail list")),
        "The newest 20 of 5,000 unread": lambda: rig.call(mail.List("is:unread")),
        "Reading one": lambda: rig.call(mail.Read(newest.messages[0].id)),
        "`gsv mail list`, with the program's start": lambda: rig.gsv("mail", "list"),
    }
    found = {name: statistics.median(milliseconds(work) for _ in range(ROUNDS)) for name, work in works.items()}
    rig.restart()
    return found | {
        "The first listing, which starts the child and logs in": milliseconds(lambda: rig.call(mail.List()))
    }


def main():
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.mail import Dovecot, Mailbox, Smtp

    leave_real_installation()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    with ExitStack() as stack:
        stack.callback((dovecot := Dovecot()).stop)
        stack.callback((smtp := Smtp()).stop)
        fill(mailbox := Mailbox(dovecot, smtp))
        rig = stack.enter_context(fresh_rig(stack.enter_context(model.serving())))
        mailbox.add_to(rig)
        found = measures(rig)
    print(table(["Measure", "Time"], [(name, f"{ms:.0f} ms") for name, ms in found.items()]))
    return next(iter(found.values())) > TARGET_MS


if __name__ == "__main__":
    sys.exit(main())
