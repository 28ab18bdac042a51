"""`gsv export`. It asks only what any client may, so it gets nothing that its person could not read."""

from argparse import Namespace
from pathlib import Path

import msgspec

from gsv.base.commands.declare import EXIT_FAILED, Option, action
from gsv.cli.export.files import copy_home
from gsv.cli.export.history import write_history
from gsv.cli.host import Host
from gsv.protocol import accounts, config, notices, sched
from gsv.protocol.errors import Conflict, Forbidden

_UNFINISHED = "unfinished"  # holds everything until the end, so that a broken export cannot pass for a whole one


@action(Option("folder", metavar="FOLDER", help="a new or empty folder on this machine"))
def export(host: Host, args: Namespace) -> int:
    """Copy your own and your agents' files and history into a folder, in plain formats.

    Keys and tokens are left out. A file that cannot be copied is named, and the exit status is then 1.
    """
    folder, uid = Path(args.folder).resolve(), host.client.identity.process.uid
    if folder.exists() and any(folder.iterdir()):
        raise Conflict(f"{folder} is not empty, so nothing was exported. Name a new folder.")
    own = [account for account in host.call(accounts.ListAccounts()).accounts if account.owner_uid == uid]
    if not own:
        raise Forbidden("Only a person can export. Use your own token, not an agent's.")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (work := folder / _UNFINISHED).mkdir(0o700)

    _write_json(work / "accounts.json", own)
    _write_json(work / "settings.json", _settings(host, own))
    _write_json(work / "schedules.json", _schedules(host))
    _write_json(work / "inbox.json", host.call(notices.List(limit=1000)).notices)
    conversations, messages = write_history(host, work / "history")
    (work / "files").mkdir()
    skipped: list[str] = []
    files = sum(copy_home(host, account, work / "files", skipped) for account in own)

    for part in list(work.iterdir()):
        part.chmod(0o700 if part.is_dir() else 0o600)
        part.rename(folder / part.name)
    work.rmdir()
    for problem in skipped:
        host.note(f"Not exported: {problem}")
    counts = {"files": files, "conversations": conversations, "messages": messages}
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    host.report({"ok": not skipped, **counts, "skipped": skipped}, f"Exported to {folder}: {summary}.")
    return EXIT_FAILED if skipped else 0


def _write_json(path: Path, value: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def _settings(host: Host, own: list[accounts.AccountInfo]) -> dict[str, str | None]:
    """A listing masks secrets, even for root."""
    scopes = tuple(f"users/{account.uid}/" for account in own)
    entries = host.call(config.GetConfig("users")).entries
    return {entry.key: entry.value for entry in entries if entry.key.startswith(scopes)}


def _schedules(host: Host) -> list[sched.ScheduleInfo]:
    found: list[sched.ScheduleInfo] = []
    offset = 0
    while True:
        page = host.call(request := sched.List(include_finished=True, offset=offset))
        found += page.schedules
        if (offset := offset + request.limit) >= page.total:
            return found
