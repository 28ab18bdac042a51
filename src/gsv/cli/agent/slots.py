from argparse import ArgumentTypeError, Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.text import age
from gsv.protocol import apps


def _slot(typed: str) -> int:
    if not (typed.isdecimal() and len(typed) < 10 and int(typed)):
        raise ArgumentTypeError(f"{typed!r} is not a slot's number. `agent list` shows them.")
    return int(typed)


SLOT = Option("slot", type=_slot, metavar="SLOT", help="from `agent list`")


@action()
def list_slots(invocation: Invocation, args: Namespace) -> None:
    """List the saved conversations, latest first."""
    result = invocation.call(apps.List())
    if not result.conversations:
        return invocation.report(result, "No conversation is saved. `agent` begins one.")
    rows = (
        (each.slot, each.turns, each.model, "open" if each.is_open else f"{age(each.updated_at)} ago", each.title)
        for each in result.conversations
    )
    return invocation.report_table(result, "SLOT TURNS MODEL UPDATED TITLE", rows)


@action(SLOT)
def delete(invocation: Invocation, args: Namespace) -> None:
    """Erase a saved conversation. It is not archived."""
    deleted = invocation.call(apps.Delete(args.slot))
    invocation.report(deleted, f"Deleted slot {args.slot}: {deleted.title}")
