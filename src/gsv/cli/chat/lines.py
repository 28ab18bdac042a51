"""A conversation one line at a time, for a terminal that has no screen to draw on or whose output is piped."""

import sys

from gsv.cli.chat import commands
from gsv.cli.chat.follow import follow
from gsv.cli.chat.session import Session
from gsv.protocol.errors import SyscallError


def converse(session: Session) -> None:
    host = session.host
    host.note(f"{' '.join(session.greeting)}. Ctrl-C stops an answer, and Ctrl-D leaves. See /help.")
    while True:
        try:
            host.write_error(b"\n> ")
            if not (line := sys.stdin.readline()) or line.strip() in commands.GOODBYES:
                return
            if found := commands.typed_in(session, line):
                shown = found[0].run(session, found[1])
                host.note(f"{shown.text}\n{shown.footnote}".rstrip())
            elif line.strip():
                follow(host, session.send(line.removesuffix("\n")), aloud=session.aloud)
        except KeyboardInterrupt:
            continue  # it ended the run, not the conversation
        except SyscallError as error:
            host.note(f"gsv: {error}")
