"""The name that a person gives a new channel or hook."""

import re
from argparse import ArgumentTypeError

from gsv.base.commands.declare import Option
from gsv.protocol.channels import NAME_PATTERN


def _name(text: str) -> str:
    if not re.match(NAME_PATTERN, text.lower()):
        raise ArgumentTypeError("a name has up to 40 letters, digits, - and _")
    return text.lower()


NEW_NAME = Option("name", type=_name, metavar="NAME", help="a name of your choice")
