"""Commands on a whole installation. The work is the kernel's side's, so a child process does it."""

import signal
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import msgspec

from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import R
from gsv.base.commands.text import moment
from gsv.base.home import Home
from gsv.cli.credentials import agrees, tell_of
from gsv.cli.host import Host
from gsv.client.target import Target
from gsv.protocol.backup import Check, Copied, Job, Key, Lock, Move, Restore, Revoke, Save
from gsv.protocol.calls import Result
from gsv.protocol.errors import Invalid, NotFound, Unauthenticated, Unavailable
from gsv.protocol.frames import Response

_WORKER = (sys.executable, "-P", "-m", "gsv.daemon.backup")


def _require_local(args: Namespace, command: str) -> None:
    """Refuses a remote kernel, or someone could believe that they hold a backup of it."""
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


def _run(job: Job, result: type[R]) -> R:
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
        raise response.error.as_error()
    return msgspec.json.decode(response.data, type=result)


def _passphrase(host: Host, *, new: bool = False) -> bytes:
    """The passphrase never comes from the command line, which others can see."""
    return host.password(None, "Passphrase", new=new).encode(errors="surrogateescape")


def _lock(host: Host, args: Namespace) -> Lock | None:
    if [args.passphrase, bool(args.recipient), args.no_encrypt].count(True) > 1:
        raise UsageError("Give only one of --passphrase, --recipient and --no-encrypt.")
    if args.recipient:
        return Lock(recipients=args.recipient)
    offer = "The backup holds everyone's data and keys. Encrypt it with a passphrase? [Y/n] "
    if args.passphrase or (host.can_ask and not args.no_encrypt and host.ask(offer).lower() not in ("n", "no")):
        return Lock(_passphrase(host, new=True))
    return None


@action(
    Option("file", metavar="FILE", help="where it goes; in a folder, it is named after the time"),
    flag("--force", help="replace FILE if it exists"),
    flag("--passphrase", help="encrypt it; the passphrase is asked for, or read from standard input"),
    Option(
        "--recipient", action="append", metavar="KEY", help="encrypt it to an age or SSH public key; may be repeated"
    ),
    flag("--no-encrypt", help="do not offer to encrypt it"),
)
def backup(host: Host, args: Namespace) -> None:
    """Save this machine's whole installation in one file.

    The kernel may be running. The file holds everyone's data and keys, so on a
    terminal this offers to encrypt it, in the age format.
    """
    _require_local(args, "backup")
    if not args.file or (args.file.endswith("/") and not Path(args.file).is_dir()):
        raise NotFound(f"There is no folder {args.file!r}. Create it, or mount its disk.")
    job = Save(_file(args), args.force, _lock(host, args))
    saved = _run(job, Copied)
    advice = "It holds keys and is not encrypted, so keep it private."
    if job.lock:
        advice = f"It is encrypted, and lost without its {'passphrase' if job.lock.passphrase else 'secret key'}."
    host.report(saved, f"Saved and verified {saved.place}: {saved.rows:,} rows. {advice}")


def _opened(host: Host, args: Namespace, kind: type[Check | Restore]) -> Copied:
    key = Key(_passphrase(host) if args.passphrase else None, args.identity)
    try:
        return _run(kind(_file(args), None if key == Key() else key), Copied)
    except Unauthenticated:
        if not host.can_ask:
            raise
    return _run(kind(_file(args), Key(_passphrase(host))), Copied)


@action(
    Option("file", metavar="FILE", help="made by `gsv backup`"),
    flag("--check", help="only verify that FILE is whole"),
    flag("--passphrase", help="read its passphrase from standard input; a terminal asks without this"),
    Option("--identity", metavar="KEY_FILE", help="the secret key of one of its recipients"),
    flag("--revoke", help="end every password, token, device, hook and linked chat that it brings back"),
)
def restore(host: Host, args: Namespace) -> None:
    """Fill an empty GSV_HOME from a backup.

    With GSV_DATABASE_URL, the tables go into that database, which must be empty too.
    """
    if args.check:
        found = _opened(host, args, Check)
        return host.report(found, f"{found.place} is a whole backup of {moment(found.created_at)}.")
    _require_local(args, "restore")
    restored = _opened(host, args, Restore)
    if restored.credentials:
        tell_of(host, "The backup brings these back, even if they were revoked or changed since:", restored.credentials)
        if args.revoke or agrees(host, "End them all? People then need new passwords, and devices a new pairing."):
            _run(Revoke(), Result)
            restored.credentials = []
            host.note("They are ended. `gsv account reset NAME` lets a person back in.")
        else:
            host.note("`gsv auth token revoke ID` ends one, and `gsv account reset NAME --revoke` all of a person's.")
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
    moved = _run(Move(host.text_or_stdin(args.to).strip()), Copied)
    host.report(
        moved,
        f"Moved {moved.rows:,} rows to {moved.place}, and verified them. Set GSV_DATABASE_URL to that URL, "
        "then run `gsv kernel start`, or `gsv kernel install` if the kernel is a service.",
    )
