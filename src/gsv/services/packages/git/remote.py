"""Fetching a package from a git server, which is trusted for nothing."""

import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from dulwich.client import HTTPUnauthorized, Urllib3HttpGitClient
from dulwich.config import ConfigDict
from dulwich.errors import NotGitRepository
from dulwich.object_store import MemoryObjectStore, MissingObjectFinder, ObjectStoreGraphWalker, peel_sha
from dulwich.objects import S_ISGITLINK, Commit, ObjectID, Tree
from dulwich.refs import Ref

from gsv.kernel.addresses import is_reachable
from gsv.protocol import packages
from gsv.protocol.errors import Forbidden, Invalid, NotFound, SyscallError, TooLarge, Unavailable
from gsv.protocol.remedies import Remedy
from gsv.services.packages.git.commits import check_name
from gsv.services.packages.git.shapes import EXECUTABLE, FILE, LINK, Content, Entry, Made

_MAX_DOWNLOAD_BYTES = 64 * 2**20
_SILENCE_S = 30
_MAX_DEPTH = 50
_MAX_ENTRIES = 100_000


def fetch(url: str, ref: str, subdir: str, allowed_private: frozenset[str] | None) -> tuple[dict[str, Content], Made]:
    """Returns the files under `subdir`, and the commit with its history. `allowed_private` is None for an admin."""
    with _fetched(url, ref, allowed_private, depth=None) as (store, head):
        files, entries, size = {}, {}, 0
        for count, (path, mode, sha) in enumerate(_walk(store, _folder(store, head, subdir), ""), 1):
            if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
                kind = "submodule" if S_ISGITLINK(mode) else "link"
                raise Invalid(
                    f"{path[:200]!r} is a {kind}, and a package holds only files. Put the files in its place."
                )
            if stat.S_ISREG(mode):
                files[path] = Content(EXECUTABLE if mode & 0o100 else FILE, store[sha].as_raw_string())
                entries[path] = Entry(files[path].mode, sha.decode())
                size += len(files[path].data)
            packages.check_size(count, size)
        history = MissingObjectFinder(store, [], [head.id])
        objects = {} if subdir else {sha.decode(): store[sha].as_legacy_object() for sha, _ in history}
        return files, Made(head.id.decode(), entries, objects)


def fetch_files(
    url: str,
    ref: str,
    subdir: str,
    allowed_private: frozenset[str] | None,
    choose: Callable[[Iterable[str]], list[str]],
) -> dict[str, Content]:
    """Returns the chosen files under `subdir`, without history. A link or a submodule comes as an empty LINK."""
    with _fetched(url, ref, allowed_private, depth=1) as (store, head):
        entries, files, size = {}, {}, 0
        for count, (path, mode, sha) in enumerate(_walk(store, _folder(store, head, subdir), "")):
            if count == _MAX_ENTRIES:
                raise TooLarge(
                    f"The repository has over {_MAX_ENTRIES} files.",
                    remedy=Remedy("Name a folder with --subdir.", "Name one of its folders."),
                )
            if not stat.S_ISDIR(mode):
                entries[path] = mode, sha
        for path in choose(entries):
            mode, sha = entries[path]
            kind = LINK if not stat.S_ISREG(mode) else EXECUTABLE if mode & 0o100 else FILE
            files[path] = Content(kind, b"" if kind == LINK else store[sha].as_raw_string())
            packages.check_size(len(files), size := size + len(files[path].data), "A source")
        return files


@contextmanager
def _fetched(
    url: str, ref: str, allowed_private: frozenset[str] | None, depth: int | None
) -> Iterator[tuple[MemoryObjectStore, Commit]]:
    if allowed_private is not None:
        sys.addaudithook(_AddressGuard(allowed_private))
    try:
        store = MemoryObjectStore()
        head = peel_sha(store, _download(store, url, ref, depth))[1]
        if not isinstance(head, Commit):
            raise Invalid(
                f"{ref} is not a commit.",
                remedy=Remedy("Name a branch or a commit's tag.", "Name one of its branches or tags."),
            )
        yield store, head
    except (SyscallError, MemoryError):
        raise
    except HTTPUnauthorized:
        raise Forbidden("The git server wants credentials. Give them as https://NAME:TOKEN@HOST/PATH.") from None
    except NotGitRepository:
        raise NotFound("There is no git repository at that URL. Check it with `git ls-remote`.") from None
    except Exception as error:  # a broken server or pack can make dulwich raise anything
        raise Unavailable(
            f"The repository could not be fetched: {type(error).__name__}: {str(error)[:300]}."
            " Check the URL, or clone it yourself and add the folder."
        ) from error


class _AddressGuard:
    """Judges the address of every connection that this process opens, so redirects and changing DNS gain nothing."""

    def __init__(self, allowed_private: frozenset[str]) -> None:
        self._allowed, self._host = allowed_private, ""

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.getaddrinfo":
            self._host = str(arguments[0])
        elif event == "socket.connect" and not is_reachable(self._allowed, self._host, arguments[1][0]):
            raise Forbidden(
                f"{self._host} is a private address.",
                remedy=Remedy(
                    "An administrator can allow it in config/net/allow_private.",
                    "Allow it under Private hosts.",
                    "system",
                    admin_only=True,
                ),
            )


def _download(store: MemoryObjectStore, url: str, ref: str, depth: int | None) -> ObjectID:
    parts = urlsplit(url)
    client = Urllib3HttpGitClient(
        f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        # The host's git settings and proxies are not used, since they may hold credentials.
        pool_manager=urllib3.PoolManager(headers={"User-Agent": "git/gsv"}),
        config=ConfigDict(),
        username=parts.username and unquote(parts.username),
        password=unquote(parts.password or ""),
        timeout=_SILENCE_S,
    )
    chosen: list[ObjectID] = []
    pack, unpack, _ = store.add_pack()

    def choose(refs: Mapping[Ref, ObjectID], depth: int | None = None) -> list[ObjectID]:
        names = [f"refs/heads/{ref}", f"refs/tags/{ref}"] if ref else ["HEAD", "refs/heads/main", "refs/heads/master"]
        chosen.extend(sha for name in names if (sha := refs.get(Ref(name.encode()))))
        if not chosen:
            raise NotFound(
                f"The repository has no {ref or 'default branch'}.",
                remedy=Remedy("Name a branch or a tag with --ref.", "Name one of its branches or tags."),
            )
        return chosen[:1]

    def receive(data: bytes) -> int:
        if pack.tell() + len(data) > _MAX_DOWNLOAD_BYTES:
            raise TooLarge(
                f"The repository's history is over {_MAX_DOWNLOAD_BYTES // 2**20} MiB."
                " Clone it yourself, and add the folder."
            )
        return pack.write(data)

    client.fetch_pack(parts.path, choose, ObjectStoreGraphWalker([], lambda sha: []), receive, depth=depth)
    unpack()
    return chosen[0]


def _folder(store: MemoryObjectStore, head: Commit, subdir: str) -> ObjectID:
    sha: ObjectID = head.tree
    for name in filter(None, subdir.encode().split(b"/")):
        tree = store[sha]
        if not isinstance(tree, Tree) or name not in tree or not stat.S_ISDIR(tree[name][0]):
            raise NotFound(
                f"The repository has no folder {subdir}.",
                remedy=Remedy("Check --subdir.", "Check the name of the folder."),
            )
        sha = tree[name][1]
    return sha


def _walk(store: MemoryObjectStore, sha: ObjectID, prefix: str) -> Iterator[tuple[str, int, ObjectID]]:
    tree = store[sha]
    if not isinstance(tree, Tree) or prefix.count("/") > _MAX_DEPTH:
        raise Invalid(f"{prefix[:200]!r} is damaged, or more than {_MAX_DEPTH} folders deep. Mend the repository.")
    for entry in tree.iteritems():
        name = entry.path.decode(errors="surrogateescape")
        check_name(name, path := prefix + name)
        yield path, entry.mode, entry.sha
        if stat.S_ISDIR(entry.mode):
            yield from _walk(store, entry.sha, f"{path}/")
