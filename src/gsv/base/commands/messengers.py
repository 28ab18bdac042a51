"""The command of each messenger, such as `telegram`."""

import sys
from argparse import Namespace

from gsv.base.commands.declare import Group, Option, UsageError, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.secret_input import typed_secret
from gsv.protocol import channels
from gsv.protocol.messengers import PLATFORMS, Platform


def _steps(platform: Platform) -> str:
    numbered = (f"{number}. {step}" for number, step in enumerate(platform.steps, 1))
    return "\n".join([*numbered, "", platform.manifest]).strip()


def _tokens(invocation: Invocation, platform: Platform) -> dict[str, str]:
    if invocation.on_terminal and sys.stdin.isatty():
        invocation.note(_steps(platform))
        return {token.field: typed_secret(invocation, token.label.capitalize()) for token in platform.tokens}
    typed = invocation.text_or_stdin("-").lstrip("\ufeff").split()
    if len(typed) != len(platform.tokens):
        raise UsageError(f"Give the {', then the '.join(token.label for token in platform.tokens)} on standard input.")
    return {token.field: text for token, text in zip(platform.tokens, typed, strict=True)}


def _command(kind: channels.Messenger) -> Group:
    platform = PLATFORMS[kind]

    @action()
    def steps(invocation: Invocation, args: Namespace) -> None:
        """Print how to make the bot that `setup` asks for."""
        invocation.report(invocation.call(channels.List()), _steps(platform))

    @action(Option("--endpoint", metavar="URL", help="another address of the API, such as a server of your own"))
    def setup(invocation: Invocation, args: Namespace) -> None:
        """Give the installation its bot. Each token is typed at a prompt, or read from a line of standard input."""
        fields = _tokens(invocation, platform) | ({"endpoint": args.endpoint} if args.endpoint else {})
        result = invocation.call(platform.set_bot(**fields))
        invocation.report(result, f"The bot is @{result.username}. Each person links a chat with `gsv {kind} link`.")

    @action()
    def probe(invocation: Invocation, args: Namespace) -> None:
        """Check the connection and the bot's token."""
        result = invocation.call(channels.ProbeBot(kind))
        invocation.report(result, f"The connection works, as @{result.username}.")

    @action()
    def link(invocation: Invocation, args: Namespace) -> None:
        """Print a one-time code. The chat that sends it to the bot then acts as you."""
        result = invocation.call(platform.link())
        ways = f"The bot is @{result.bot}. Open {result.url}\n{platform.to_link}\n\n    {result.code}\n"
        invocation.report(result, f"{ways}\nThe code works once, within 10 minutes. Whoever sends it acts as you.")

    @action()
    def off(invocation: Invocation, args: Namespace) -> None:
        """Forget the bot, and unlink everyone's chats."""
        invocation.report(invocation.call(platform.unset_bot()), f"{kind.title()} is off, and no chat is linked.")

    return subcommands({"steps": steps, "setup": setup, "test": probe, "link": link, "off": off})


TELEGRAM = _command("telegram")
DISCORD = _command("discord")
SLACK = _command("slack")
