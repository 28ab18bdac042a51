"""The homes in an export. One file that cannot be copied must not cost the others."""

import errno
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from gsv.cli.fs.download import copy_entries, place
from gsv.cli.fs.remote import batches, list_all
from gsv.cli.host import Host
from gsv.protocol import fs
from gsv.protocol.accounts import AccountInfo
from gsv.protocol.errors import Conflict, Forbidden, Invalid, NotFound

_OPEN_TO_OWNER = 0o500
_NAME_REFUSED = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL, errno.ENOENT, errno.ENOTDIR)


def copy_home(host: Host, account: AccountInfo, parent: Path, skipped: list[str]) -> int:
    """Returns how many files were copied, and adds to `skipped` what was not."""
    destination = place(parent, "/", f"/{account.username}")
    destination.mkdir()
    try:
        entries = list_all(host, account.home, recursive=True).entries
    except (Forbidden, NotFound) as error:
        skipped.append(str(error))
        return 0
    for entry in entries:
        if entry.kind == "dir" and entry.mode & _OPEN_TO_OWNER != _OPEN_TO_OWNER:
            skipped.append(f"{entry.path}: its mode hides what it holds. Open it with `chmod u+rx`.")

    def copy(batch: list[fs.Entry]) -> int:
        try:
            copy_entries(host, account.home, batch, destination)
        except (Conflict, Forbidden, Invalid, NotFound, OSError) as error:
            if isinstance(error, OSError) and error.errno not in _NAME_REFUSED:
                raise
            if len(batch) > 1:
                return copy(batch[: len(batch) // 2]) + copy(batch[len(batch) // 2 :])
            skipped.append(f"{batch[0].path}: {error.strerror}." if isinstance(error, OSError) else str(error))
            return 0
        for entry in batch:
            if entry.kind == "file":
                os.utime(place(destination, account.home, entry.path), (entry.modified_at / 1000,) * 2)
        return sum(entry.kind != "dir" for entry in batch)

    copied = 0
    for group, is_alike in _apart_where_alike(entries):
        if is_alike and os.path.lexists(destination / os.path.relpath(group[0].path, account.home)):
            skipped.append(f"{group[0].path}: this disk cannot tell its name from another's. Rename it.")
        else:
            copied += sum(map(copy, batches(group, lambda entry: entry.size)))
    return copied


def _apart_where_alike(entries: list[fs.Entry]) -> Iterator[tuple[list[fs.Entry], bool]]:
    """A path that differs from an earlier one only in case or Unicode form would overwrite it on macOS."""
    seen: set[str] = set()
    group: list[fs.Entry] = []
    for entry in entries:
        if (folded := unicodedata.normalize("NFD", entry.path).casefold()) in seen:
            yield group, False
            yield [entry], True
            group = []
        else:
            seen.add(folded)
            group.append(entry)
    yield group, False
