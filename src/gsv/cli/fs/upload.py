import posixpath
import stat
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gsv.base.commands.declare import Option, action, flag
from gsv.cli.fs.remote import batches, describe, is_private
from gsv.cli.host import Host
from gsv.protocol import fs
from gsv.protocol.errors import Invalid, NotFound, TooLarge


class _Item(NamedTuple):
    local: Path
    path: str
    mode: int
    size: int
    private: bool

    def load(self) -> fs.Upload:
        if stat.S_ISDIR(self.mode):
            return fs.Upload(self.path, "dir", private=self.private)
        if stat.S_ISLNK(self.mode):
            return fs.Upload(self.path, "link", link=str(self.local.readlink()))
        executable = bool(self.mode & stat.S_IXUSR)
        return fs.Upload(self.path, data=self.local.read_bytes(), executable=executable, private=self.private)


def _check_size(name: object, size: int) -> None:
    if size > fs.MAX_FILE_BYTES:
        limit = fs.MAX_FILE_BYTES // 2**20
        raise TooLarge(f"{name} is over {limit} MiB, the limit for a file, so nothing was sent. Split it or move it.")


def _survey(local: Path, path: str, *, top: bool = False, private: bool = False) -> Iterator[_Item]:
    """Lists everything to send, parents first. Only a link that the user named is followed."""
    found = local.stat(follow_symlinks=top)
    if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode) or stat.S_ISLNK(found.st_mode)):
        raise Invalid(f"{local} is not a file, a folder or a link, so nothing was sent. Move it away.")
    if path.encode(errors="replace").decode() != path:
        raise Invalid(f"The name of {local} is not UTF-8, so nothing was sent. Rename it.")
    size = found.st_size if stat.S_ISREG(found.st_mode) else 0
    _check_size(local, size)
    private = private or is_private(found.st_mode)
    yield _Item(local, path, found.st_mode, size, private)
    if stat.S_ISDIR(found.st_mode):
        for child in sorted(local.iterdir()):
            yield from _survey(child, posixpath.join(path, child.name), private=private)


def _is_folder(host: Host, path: str) -> bool:
    try:
        return path.endswith("/") or describe(host, path).kind == "dir"
    except NotFound:
        return False


def _uploads(host: Host, source: str, path: str, *, opened: bool) -> Iterator[list[fs.Upload]]:
    if source == "-":
        data = host.read_stdin()
        _check_size("Standard input", len(data))
        yield [fs.Upload(path, data=data)]
        return
    local = Path(source)
    if not local.is_dir() and _is_folder(host, path):
        path = posixpath.join(path, local.name)
    items = [item._replace(private=False) if opened else item for item in _survey(local, path, top=True)]
    for batch in batches(items, lambda item: item.size):
        yield [item.load() for item in batch]
    if first := next((item.local for item in items if item.private), None):
        host.note(f"What is private here, such as {first}, is hidden from agents. `chmod -R g+rX PATH` shows it.")


@action(
    Option("local", metavar="LOCAL", help="a file or folder on this machine; `-` reads standard input"),
    Option("path", metavar="PATH", help="the native path"),
    flag("--open", help="take no account of which files are private on this machine"),
)
def put(host: Host, args: Namespace) -> None:
    """Copy a file or a folder to the native filesystem.

    A folder's contents are copied into PATH, and other files there stay. A file
    put onto a folder goes inside it. What only its owner can read here is hidden
    from your agents.
    """
    results = [host.call(fs.Put(files=files)) for files in _uploads(host, args.local, args.path, opened=args.open)]
    total = fs.PutResult(sum(result.count for result in results), sum(result.size for result in results))
    host.report_fields(total, count=total.count, size=total.size)
