"""Reads a secret without leaving it in a command line or on the screen."""

import sys

from gsv.base.commands.invocation import Invocation


def typed_secret(invocation: Invocation, prompt: str) -> str:
    if not (invocation.on_terminal and sys.stdin.isatty()):
        return invocation.text_or_stdin("-")
    from getpass import getpass

    try:
        return getpass(f"{prompt}: ")
    except EOFError as error:
        raise KeyboardInterrupt from error
