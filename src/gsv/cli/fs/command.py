import posixpath
import stat
from argparse import Namespace

from gsv.base.commands import versions
from gsv.base.commands.declare import Option, UsageError, action, flag, subcommands
from gsv.base.commands.text import moment
from gsv.cli.fs import organize
from gsv.cli.fs.download import get
from gsv.cli.fs.edit import edit
from gsv.cli.fs.remote import fetch, list_all
from gsv.cli.fs.upload import put
from gsv.cli.host import Host
from gsv.protocol import fs

_TYPE_BITS = {"file": stat.S_IFREG, "dir": stat.S_IFDIR, "link": stat.S_IFLNK}


def _row(entry: fs.Entry, folder: str) -> tuple[object, ...]:
    suffix = "/" if entry.kind == "dir" else f" -> {entry.link}" if entry.link else ""
    mode = stat.filemode(_TYPE_BITS[entry.kind] | stat.S_IMODE(entry.mode))
    return mode, entry.owner, entry.size, moment(entry.modified_at), posixpath.relpath(entry.path, folder) + suffix


@action(
    Option("path", nargs="?", default=".", metavar="PATH", help="default: your home"),
    flag("-R", "--recursive", help="include everything below"),
)
def ls(host: Host, args: Namespace) -> None:
    """List a native folder."""
    result = list_all(host, args.path, recursive=args.recursive)
    if result.entry.kind == "dir":
        rows = [_row(entry, result.entry.path) for entry in result.entries]
    else:
        rows = [_row(result.entry, posixpath.dirname(result.entry.path))]
    host.report_table(result, "MODE OWNER BYTES MODIFIED NAME", rows)


@action(Option("paths", nargs="+", metavar="PATH", help="a native file"), versions.VERSION)
def cat(host: Host, args: Namespace) -> None:
    """Print native files. In a pipe, their bytes are unchanged."""
    if args.version is not None:
        if len(args.paths) > 1:
            raise UsageError("A version is of one file. Name only that one.")
        old = host.call(fs.GetVersion(args.paths[0], args.version))
        if host.json:
            host.write_json(old)
        else:
            host.write(old.files[0].data)
    elif host.json:
        host.write_json(host.call(fs.Get(paths=args.paths)))
    else:
        for path in args.paths:
            host.write(fetch(host, path).data)


FS = subcommands(
    {"ls": ls, "cat": cat, "edit": edit, "put": put, "get": get, **organize.COMMANDS, **versions.FS.commands}
)
