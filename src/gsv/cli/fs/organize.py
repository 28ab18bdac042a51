"""`fs mv`, `cp`, `rm`, `hide` and `find`."""

import posixpath
from argparse import Namespace

from gsv.base.commands.declare import Option, action, flag
from gsv.base.commands.options import limit
from gsv.base.commands.text import one_line
from gsv.cli.host import Host
from gsv.protocol import fs
from gsv.protocol.errors import NotFound

_PATHS = Option("paths", nargs="+", metavar="PATH", help="a native file or folder")
_TRANSFER = (
    _PATHS,
    Option("goal", metavar="GOAL", help="a folder to put them in, or the new path of a single one"),
    flag("--replace", help="replace files of the same name"),
)


def _transfer(host: Host, args: Namespace, call: type[fs.Move] | type[fs.Duplicate]) -> None:
    try:
        is_folder = host.call(fs.List(args.goal, limit=1)).entry.kind == "dir"
    except NotFound:
        is_folder = len(args.paths) > 1 or args.goal.endswith("/")
    folder, name = (args.goal, None) if is_folder else posixpath.split(args.goal)
    result = host.call(call(args.paths, folder or ".", name, args.replace))
    host.report(result, "\n".join(result.paths))


@action(*_TRANSFER)
def mv(host: Host, args: Namespace) -> None:
    """Move or rename native files and folders, all or none."""
    _transfer(host, args, fs.Move)


@action(*_TRANSFER)
def cp(host: Host, args: Namespace) -> None:
    """Copy native files and folders, all or none."""
    _transfer(host, args, fs.Duplicate)


@action(_PATHS)
def rm(host: Host, args: Namespace) -> None:
    """Delete native files and whole folders. `fs restore` brings them back."""
    result = host.call(fs.Remove(args.paths))
    host.report(result, "\n".join(f"Deleted {path}" for path in result.paths))


@action(_PATHS, flag("--undo", help="let your agents see them again"))
def hide(host: Host, args: Namespace) -> None:
    """Hide files and folders from your agents."""
    result = host.call(fs.Hide(args.paths, hidden=not args.undo))
    host.report(
        result, "\n".join(f"{'Open to' if args.undo else 'Hidden from'} agents: {each}" for each in result.paths)
    )


@action(Option("words", nargs="+", metavar="WORD", help="part of a name, or a word of the text"), limit(100))
def find(host: Host, args: Namespace) -> None:
    """Find files by name or text. For the text of notes in ~/knowledge, use `wiki search`."""
    result = host.call(fs.Find(" ".join(args.words), limit=args.limit))
    host.report_table(result, "PATH LINE", ((it.entry.path, one_line(it.line)) for it in result.found))
    if result.total > len(result.found) and not host.json:
        host.note(f"{result.total - len(result.found)} more are not shown; raise --limit.")


COMMANDS = {"mv": mv, "cp": cp, "rm": rm, "hide": hide, "find": find}
