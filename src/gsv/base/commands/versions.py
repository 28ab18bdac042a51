"""`fs versions`, `restore` and `purge`, and the native shell's `fs`."""

from argparse import Namespace

from gsv.base.commands import shares
from gsv.base.commands.declare import Option, action, flag, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import limit
from gsv.base.commands.text import moment
from gsv.base.commands.values import positive
from gsv.protocol import fs

_PATH = Option("path", metavar="PATH", help="a native file or folder, which may be deleted")
VERSION = Option("--version", type=positive, metavar="N", help="an old version, as `fs versions` numbers it")


def _name(version: fs.OldVersion) -> str:
    return f"{version.path}/" if version.kind == "dir" else version.path


@action(_PATH, limit(100), flag("--erase", help="delete them all for good; the files themselves stay"))
def versions(invocation: Invocation, args: Namespace) -> None:
    """List the old versions of a file, or of all in a folder, newest first."""
    path = args.path if ":/" in args.path else invocation.native_path(args.path)
    if args.erase:
        erased = invocation.call(fs.EraseVersions(path))
        invocation.report(erased, f"Old versions of {erased.path} erased: {erased.count}")
        return
    result = invocation.call(fs.Versions(path, limit=args.limit))
    rows = ((it.version, it.fate, moment(it.at), it.by, it.size, _name(it)) for it in result.versions)
    invocation.report_table(result, "VERSION WAS AT BY BYTES PATH", rows)
    if result.truncated:
        invocation.note("There are older ones. Raise --limit, or name one file.")


@action(_PATH, VERSION)
def restore(invocation: Invocation, args: Namespace) -> None:
    """Bring back a file's last version, or what was last deleted in a folder.

    What it replaces is kept as a version too. For a folder, --version brings
    back all that the same change replaced or deleted there.
    """
    result = invocation.call(fs.Restore(invocation.native_path(args.path), args.version))
    invocation.report_table(result, "VERSION RESTORED", ((it.version, _name(it)) for it in result.restored))


@action(_PATH)
def purge(invocation: Invocation, args: Namespace) -> None:
    """Delete a file or a whole folder for good, with its old versions.

    Nothing brings it back. It makes room when the disk or your storage is full.
    """
    path = args.path and invocation.native_path(args.path)  # an empty one must not become the working folder
    gone = invocation.call(fs.Purge(path))
    invocation.report(gone, f"Deleted {gone.path} for good. Entries: {gone.entries}. Old versions: {gone.versions}.")


FS = subcommands({"versions": versions, "restore": restore, "purge": purge, **shares.FS.commands})
