"""`storage`: what takes the room, and how to free it."""

from argparse import Namespace

from gsv.base.commands.declare import Option, UsageError, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.values import count
from gsv.protocol.sizes import size_text
from gsv.protocol.storage import DropStorage, GetStorage


@action(
    Option(
        "--drop",
        choices=("versions", "archives", "installed"),
        help="first delete for good old versions of files, killed processes' history, or what pip and npm installed",
    ),
    Option("--uid", type=count, metavar="N", help="another person's, for administrators"),
)
def storage(invocation: Invocation, args: Namespace) -> None:
    """Show what you and your agents have stored, against your quota."""
    if args.drop and args.uid is not None:
        raise UsageError("--drop deletes only what is yours. Leave out --uid.")
    result = invocation.call(DropStorage(args.drop) if args.drop else GetStorage(args.uid))
    parts = (
        ("files", result.files_bytes, "gsv fs purge PATH"),
        ("old versions", result.versions_bytes, "gsv storage --drop versions"),
        ("history", result.history_bytes, "gsv storage --drop archives, or gsv proc kill --no-archive PID"),
        ("repositories", result.repos_bytes, "gsv repo remove NAME"),
        ("installed", result.installed_bytes, "gsv storage --drop installed"),
    )
    table = invocation.table("WHAT SIZE FREED-BY", ((name, size_text(used), how) for name, used, how in parts))
    limit = "no limit" if result.limit_bytes is None else size_text(result.limit_bytes)
    invocation.report(result, f"{table}\n\n{size_text(result.used_bytes)} of {limit}")
