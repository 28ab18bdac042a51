"""Commands on a whole installation. The work is the kernel's side's, so a child process does it."""

import signal
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import msgspec

from gsv.cli.host import Host
from gsv.client.target import Target
from gsv.commands.declare import Option, action, flag
from gsv.commands.text import moment
from gsv.home import Home
from gsv.protocol.backup import Check, Copied, Job, Move, Restore, Save
from gsv.protocol.errors import Invalid, NotFound, Unavailable, error_for
from gsv.protocol.frames import Response

_WORKER = (sys.executable, "-P", "-m", "gsv.backup")


def _require_local(args: Namespace, command: str) -> None:
    """Otherwise someone could believe that they hold a backup of the kernel that they named."""
    target = Target(args.url)
    if target.login_name != "local":
        raise Invalid(
            f"`gsv {command}` works on this machine's installation, not through {target.url}. Run it on the kernel's "
            "machine, without --url, GSV_URL or the local setting `url`. `gsv export` fetches your own data from here."
        )


def _file(args: Namespace) -> str:
    """Otherwise `gsv backup - | gpg` would encrypt a message, and leave the keys in a file named `-`."""
    if args.file == "-":
        raise Invalid("A backup is verified by reading it twice, so it cannot go through a pipe. Name a file.")
    return str(args.file)


def _run(job: Job) -> Copied:
    try:
        request = msgspec.json.encode(job)
    except UnicodeEncodeError as error:
        raise Invalid("That name is not UTF-8. Choose another.") from error
    with subprocess.Popen(_WORKER, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        signal.signal(signal.SIGTERM, lambda *_: worker.terminate())
        answer, _ = worker.communicate(request)  # unlike `run`, this lets it clean up after Ctrl-C
    if worker.returncode:
        raise Unavailable(f"The work ended with status {worker.returncode} before it was done. Try again.")
    response = msgspec.json.decode(answer, type=Response)
    if response.error:
        raise error_for(response.error.code, response.error.message)
    return msgspec.json.decode(response.data, type=Copied)


@action(
    Option("file", metavar="FILE", help="where it goes; in a folder, it is named after the time"),
    flag("--force", help="replace FILE if it exists"),
)
def backup(host: Host, args: Namespace) -> None:
    """Save this machine's whole installation in one file.

    The kernel may be running. The file holds everyone's data and keys, unencrypted.
    """
    _require_local(args, "backup")
    if not args.file or (args.file.endswith("/") and not Path(args.file).is_dir()):
        raise NotFound(f"There is no folder {args.file!r}. Create it, or mount its disk.")
    saved = _run(Save(_file(args), args.force))
    host.report(saved, f"Saved and verified {saved.place}: {saved.rows:,} rows. It holds keys, so keep it private.")


@action(
    Option("file", metavar="FILE", help="made by `gsv backup`"),
    flag("--check", help="only verify that FILE is whole"),
)
def restore(host: Host, args: Namespace) -> None:
    """Fill an empty GSV_HOME from a backup.

    With GSV_DATABASE_URL, the tables go into that database, which must be empty too.
    """
    if args.check:
        found = _run(Check(_file(args)))
        return host.report(found, f"{found.place} is a whole backup of {moment(found.created_at)}.")
    _require_local(args, "restore")
    restored = _run(Restore(_file(args)))
    return host.report(
        restored,
        f"Restored {Home().directory} as of {moment(restored.created_at)}. "
        "Stop the old kernel, if it still runs, before `gsv kernel start`.",
    )


@action(Option("--to", required=True, metavar="URL", help="an empty database; `-` reads the URL from standard input"))
def migrate(host: Host, args: Namespace) -> None:
    """Move this machine's installation from SQLite to PostgreSQL.

    Stop the kernel first. The copy is verified, and the SQLite file is kept but no longer used.
    """
    _require_local(args, "migrate")
    moved = _run(Move(host.text_or_stdin(args.to).strip()))
    host.report(
        moved,
        f"Moved {moved.rows:,} rows to {moved.place}, and verified them. Set GSV_DATABASE_URL to that URL, "
        "then run `gsv kernel start`, or `gsv kernel install` if the kernel is a service.",
    )
