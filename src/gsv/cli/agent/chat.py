"""`agent new`, `agent resume` and `agent ask`."""

import os
import select
from argparse import Namespace

from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.cli.agent.opening import opened
from gsv.cli.agent.piped import answer_of, answer_plainly
from gsv.cli.agent.slots import SLOT
from gsv.cli.chat.attachments import Attachments
from gsv.cli.chat.first_run import offer_found_key
from gsv.cli.host import STDIN, Host
from gsv.protocol import apps, proc
from gsv.protocol.errors import TooLarge

_UNCONFINED = flag("--unconfined", help="let commands do all that you can, such as sudo or writing outside the folder")
_SILENT_PIPE_S = 3


def _has_screen(host: Host) -> bool:
    return host.can_ask and host.on_terminal and not host.json


def _offer_a_model(host: Host) -> None:
    if host.can_ask and host.call(apps.Status()).endpoint is None:
        offer_found_key(host)


def _converse(host: Host, args: Namespace, slot: int | None) -> None:
    if not _has_screen(host):
        raise UsageError('A conversation needs a terminal. For one request, use `agent ask "PROMPT"`.')
    from gsv.cli.agent.screen.application import Screen

    _offer_a_model(host)
    with opened(host, unconfined=args.unconfined, slot=slot) as here:
        Screen(host.client, here).run()
    if saved := here.conversation.slot:
        host.note(f"Saved in slot {saved}. To go on: agent resume {saved}")


@action(_UNCONFINED)
def new(host: Host, args: Namespace) -> None:
    """Begin a conversation about this machine and this folder. Type /help there for the keys."""
    _converse(host, args, None)


@action(SLOT, _UNCONFINED)
def resume(host: Host, args: Namespace) -> None:
    """Go on with a saved conversation, in this folder and with today's settings."""
    _converse(host, args, args.slot)


@action(Option("words", nargs="*", default=[], metavar="PROMPT", help="what a pipe gives is added to it"), _UNCONFINED)
def ask(host: Host, args: Namespace) -> None:
    """Make one request, and save nothing.

    On a terminal the answer stays until Esc. In a pipe it is printed, with the
    activity on standard error, and a call that needs approval is denied.
    """
    prompt = _with_piped_input(host, " ".join(word for word in args.words if word != "-"))
    if not prompt.strip():
        raise UsageError('The prompt is empty. Give one, as in `agent ask "What is in this folder?"`.')
    _offer_a_model(host)
    with opened(host, unconfined=args.unconfined, saved=False) as here:
        if not _has_screen(host):
            return answer_plainly(host, here, prompt)
        from gsv.cli.agent.screen.application import Screen

        finished = Screen(host.client, here, only_request=prompt).run()
    return host.say(answer_of(finished).strip())  # again, since the screen took it along


def _with_piped_input(host: Host, prompt: str) -> str:
    if os.isatty(STDIN):
        return prompt
    if not select.select([STDIN], [], [], _SILENT_PIPE_S)[0]:
        host.note("Waiting for standard input. If there is none, add </dev/null.")
    piped = host.read_stdin().decode("utf-8-sig", "replace").removesuffix("\n")
    whole = (
        Attachments(texts=[("from standard input", piped)]).added_to(prompt) if prompt and piped else prompt or piped
    )
    if len(whole) > proc.MAX_MESSAGE_CHARS:
        raise TooLarge(f"The input is over {proc.MAX_MESSAGE_CHARS:,} characters. Save it to a file, and name that.")
    return whole
