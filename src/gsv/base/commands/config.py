from argparse import Namespace

from gsv.base.commands.declare import Option, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.text import one_line
from gsv.protocol.config import ConfigResult, GetConfig, SetConfig, UnsetConfig
from gsv.protocol.errors import NotFound

KEY = Option("key", metavar="KEY", help="such as config/ai/model or users/1000/ai/model")


def report_config(invocation: Invocation, key: str, result: ConfigResult) -> None:
    last_part = key.strip("/").rpartition("/")[2]  # the kernel may respell the rest, as users/NAME to users/UID
    if invocation.json:
        invocation.write_json(result)
    elif [entry.key.rpartition("/")[2] for entry in result.entries] == [last_part]:
        if (value := result.entries[0].value) is None:
            raise NotFound(f"{key} has no value. Give it one with `{invocation.prefix}config set`.")
        invocation.write(value.encode() + b"\n")
    elif result.entries:
        lines = (f"{entry.key} = {one_line(entry.value or '')}".rstrip() for entry in result.entries)
        invocation.say("\n".join(lines))


@action(Option("key", nargs="?", default="", metavar="KEY", help="a key, or a prefix such as config/ai"))
def get(invocation: Invocation, args: Namespace) -> None:
    """Print the value of one key, or every key under a prefix.

    Secrets are masked. A single key that has no value is a failure.
    """
    report_config(invocation, args.key, invocation.call(GetConfig(key=args.key)))


def _report_change(invocation: Invocation, result: ConfigResult) -> None:
    invocation.report(result, "")
    for forgotten in result.entries[1:]:
        invocation.note(f"{forgotten.key} was for another address, so it is forgotten. Set the new one.")


@action(KEY, Option("value", metavar="VALUE", help="`-` reads it from standard input"))
def set_key(invocation: Invocation, args: Namespace) -> None:
    """Set a key. It applies from the next run."""
    _report_change(invocation, invocation.call(SetConfig(key=args.key, value=invocation.text_or_stdin(args.value))))


@action(KEY)
def unset(invocation: Invocation, args: Namespace) -> None:
    """Remove a key's value, so that the wider scope's applies."""
    _report_change(invocation, invocation.call(UnsetConfig(key=args.key)))


CONFIG = subcommands({"get": get, "set": set_key, "unset": unset})
