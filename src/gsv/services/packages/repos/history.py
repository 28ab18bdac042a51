"""Reading a repository's stored objects."""

import re
import stat
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Conflict, Invalid, NotFound, TooLarge
from gsv.protocol.repos import CommitInfo
from gsv.services.packages.git.shapes import Entry
from gsv.services.packages.repos.records import Repo

if TYPE_CHECKING:
    from dulwich.objects import Commit

_MAX_ENTRIES = 500_000


def _object(tx: Tx, repo: Repo, sha: str) -> tuple[bytes, bytes]:
    stored = tx.value("SELECT data FROM git_objects WHERE repo_id = ? AND sha = ?", repo.id, sha)
    if stored is None:
        raise Conflict(f"{repo.name} does not hold the object {sha}, as with a submodule. Choose another commit.")
    header, _, data = zlib.decompress(stored).partition(b"\0")
    return header.partition(b" ")[0], data


def content(tx: Tx, repo: Repo, sha: str) -> bytes:
    return _object(tx, repo, sha)[1]


def _commits(tx: Tx, repo: Repo, sha: str | None) -> Iterator["Commit"]:
    from dulwich.objects import Commit

    while sha:
        yield (commit := Commit.from_string(content(tx, repo, sha)))
        sha = commit.parents[0].decode() if commit.parents else None


def log(tx: Tx, repo: Repo, limit: int) -> list[CommitInfo]:
    return [
        CommitInfo(
            commit.id.decode(),
            commit.author.decode(errors="replace").partition(" <")[0],
            commit.author_time * 1000,
            commit.message.decode(errors="replace").strip(),
        )
        for commit in islice(_commits(tx, repo, repo.head), limit)
    ]


def resolve(tx: Tx, repo: Repo, typed: str) -> str | None:
    """Returns None for HEAD before the first commit."""
    if not (spelled := re.fullmatch(r"(head|main|[0-9a-f]{4,40})(?:[~^](\d{0,6}))?", typed.strip().lower())):
        raise Invalid(f"{typed!r} does not name a commit. Use an id from `repo log`, HEAD or HEAD~N.")
    sha, back = repo.head, 0 if spelled[2] is None else int(spelled[2] or 1)
    if spelled[1] not in ("head", "main"):
        sql = "SELECT sha FROM git_objects WHERE repo_id = ? AND sha >= ? AND sha < ?"
        alike = tx.column(sql, repo.id, spelled[1], f"{spelled[1]}g")
        if len(found := [each for each in alike if _object(tx, repo, each)[0] == b"commit"]) != 1:
            raise NotFound(f"{typed} matches {len(found)} commits of {repo.name}. Use a whole id from `repo log`.")
        sha = found[0]
    if not back:
        return sha
    if (commit := next(islice(_commits(tx, repo, sha), back, None), None)) is None:
        raise NotFound(f"The history of {repo.name} does not go back to {typed}. See `repo log`.")
    return commit.id.decode()


def entries(tx: Tx, repo: Repo, commit: str | None) -> dict[str, Entry]:
    from dulwich.objects import Tree

    found: dict[str, Entry] = {}
    folders = [("", each.tree.decode()) for each in islice(_commits(tx, repo, commit), 1)]
    for prefix, sha in folders:  # it grows meanwhile
        for entry in Tree.from_string(content(tx, repo, sha)).iteritems():
            path = prefix + entry.path.decode(errors="replace")
            if stat.S_ISDIR(entry.mode):
                folders.append((f"{path}/", entry.sha.decode()))
            else:
                found[path] = Entry(entry.mode, entry.sha.decode())
        if len(found) + len(folders) > _MAX_ENTRIES:
            raise TooLarge(f"The commit {commit} has over {_MAX_ENTRIES} files. Choose another.")
    return found
