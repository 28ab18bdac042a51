"""Reads a secret without leaving it in a command line or on the screen."""

import sys

from gsv.base.commands.invocation import Invocation
from gsv.protocol.errors import Invalid


def typed_secret(invocation: Invocation, prompt: str) -> str:
    if invocation.on_terminal and sys.stdin.isatty():
        return typed_password(prompt)
    return invocation.text_or_stdin("-")


def typed_password(prompt: str, *, new: bool = False) -> str:
    from getpass import getpass

    try:
        typed = getpass(f"{prompt}: ")
        if new and getpass("Again: ") != typed:
            raise Invalid("The two passwords differ, so nothing was changed. Try again.")
    except EOFError as error:
        raise KeyboardInterrupt from error
    return typed
