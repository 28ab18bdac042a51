"""Syscalls that keep a native folder's history in git. `repo` is a name, OWNER/NAME, or the folder's path."""

from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Label, Record, Result
from gsv.protocol.proc import PageSize

PACKAGE_PREFIX = "packages/"  # of the repository that holds a package's source


class RepoInfo(Result):
    name: str
    owner: str
    folder: str
    head: str | None
    clone_path: str  # on the kernel's HTTP address


class Create(Call[RepoInfo]):
    """Begin to version a folder, which is made if it is missing. The name defaults to the folder's."""

    syscall = "repo.create"
    path: str
    name: Label = ""


class ListResult(Result):
    repos: list[RepoInfo]


class List(Call[ListResult]):
    """List the repositories whose folders the caller can read."""

    syscall = "repo.list"


class Remove(Call[RepoInfo]):
    """Erase a repository's history. Its folder stays."""

    syscall = "repo.remove"
    repo: str


class SharesResult(Result):
    shared_with: list[str]


class Share(Call[SharesResult]):
    """Let another person who can read the folder read its history too, deleted files included, or stop that."""

    syscall = "repo.share"
    repo: str
    account: Label
    shared: bool = True


class Change(Record):
    path: str
    kind: Literal["added", "modified", "deleted"]


class StatusResult(Result):
    head: str | None
    changes: list[Change]


class Status(Call[StatusResult]):
    """List what has changed in the folder since the last commit."""

    syscall = "repo.status"
    repo: str


class Commit(Call[StatusResult]):
    """Record the folder as a git commit. Without changes, no commit is made."""

    syscall = "repo.commit"
    repo: str
    message: Annotated[str, Meta(max_length=10_000)]


class Discard(Call[StatusResult]):
    """Put the folder back as the last commit has it, and list the changes that this undid."""

    syscall = "repo.discard"
    repo: str


class CommitInfo(Record):
    commit: str
    author: str
    at: int
    message: str


class LogResult(Result):
    commits: list[CommitInfo]


class Log(Call[LogResult]):
    """List commits, newest first, following first parents."""

    syscall = "repo.log"
    repo: str
    limit: PageSize = 20


class DiffResult(Result):
    changes: list[Change]
    patch: str


class Diff(Call[DiffResult]):
    """Compare the commit `old` with `new`, or else with the folder. A commit is an id's prefix, HEAD or HEAD~N."""

    syscall = "repo.diff"
    repo: str
    old: Label = "HEAD"
    new: Label | None = None


class Clone(Call[RepoInfo]):
    """Check that the caller may read a repository's whole history. Each request of `git clone` passes through it."""

    syscall = "repo.clone"
    repo: str
