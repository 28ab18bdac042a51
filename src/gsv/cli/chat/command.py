import os
from argparse import Namespace

from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.options import CONVERSATION, PID
from gsv.cli.chat.attachments import ATTACH, described, read_files, spoken_message
from gsv.cli.host import Host
from gsv.protocol import proc
from gsv.protocol.proc import DEFAULT_CONVERSATION
from gsv.protocol.voice import audio_type


@action(
    Option("words", nargs="*", default=[], metavar="MESSAGE", help="`-`, or none in a pipe, reads standard input"),
    PID,
    CONVERSATION,
    Option("--as", dest="run_as", metavar="ACCOUNT", help="talk to a new process of this account"),
    ATTACH,
    flag("--speak", help="also play the answer, or save it if this machine has no player"),
)
def chat(host: Host, args: Namespace) -> int:
    """Send one message and print the answer, or hold a conversation.

    The answer goes to standard output, and activity to standard error. Ctrl-C
    aborts the run. Without a terminal, an approval stays pending and the exit
    status is 3. In a conversation, /help lists the commands and the keys.
    Attached files are saved under ~/attachments. A recording is transcribed,
    and needs no message beside it.
    """
    if args.pid and args.run_as:
        raise UsageError("Give --pid or --as, not both: a process keeps the account that it started with.")
    files = read_files(args.attach or [])
    if host.can_ask and not args.words:
        message = "" if any(audio_type(file.data) for file in files) else None
    else:
        message = host.text_or_stdin(" ".join(args.words or ["-"]))
    if message is not None and not message.strip() and not args.attach:
        raise UsageError('The message is empty. Give one, as in `gsv chat "Hello"`.')
    if message is not None and not message.strip():
        message = spoken_message(host, files) or ""
    attached = described(host, files)
    if host.can_ask:
        from gsv.cli.chat.first_run import offer_found_key

        offer_found_key(host)
    pid, conversation = args.pid, args.conversation or DEFAULT_CONVERSATION
    if args.run_as is not None:
        pid = host.call(proc.Spawn(run_as=args.run_as)).pid
        host.note(f"Started {pid}. Come back to it with `gsv chat --pid {pid}`.")
    if message is not None:
        from gsv.cli.chat.follow import follow

        run = host.client.send(attached.added_to(message), pid, conversation=conversation, media=attached.files)
        return follow(host, run, aloud=args.speak)
    from gsv.cli.chat.session import Session

    session = Session(host, pid, conversation, aloud=args.speak)
    session.attached = attached
    if host.has_screen and os.environ.get("TERM") != "dumb":
        from gsv.cli.chat.screen.application import Screen

        (screen := Screen(session)).run()
        if screen.is_busy:
            host.note("The agent goes on with it. Open this chat again to see the answer.")
    else:
        from gsv.cli.chat.lines import converse

        converse(session)
    return 0
