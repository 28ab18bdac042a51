"""`pkg add`. A folder on the host is uploaded, so the kernel reads no host path for anyone."""

import re
import stat
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from gsv.base.commands.declare import Option, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.native_invocation import NativeInvocation
from gsv.base.commands.pkg.manage import report_terms
from gsv.protocol import packages
from gsv.protocol.errors import Invalid, NotFound

URL = re.compile(r"[\w+]+://|[\w.-]+@[\w.-]+:")
_BARE_NAME = re.compile(r"[\w-]+")


def _files_in(folder: Path, top: Path) -> Iterator[Path]:
    for child in sorted(folder.iterdir()):
        if child.name == ".git":
            continue
        mode, name = child.lstat().st_mode, str(child.relative_to(top))
        if not name.isprintable() or not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            raise Invalid(f"{name!r} is a link, a special file or oddly named, and a package holds only plain files.")
        yield from _files_in(child, top) if stat.S_ISDIR(mode) else [child]


def _package_in(folder: Path) -> list[packages.File]:
    if not (folder / packages.MANIFEST).is_file():
        raise NotFound(f"There is no {folder / packages.MANIFEST}. Name a package's folder; see `gsv man packages`.")
    return upload(folder, _files_in(folder, folder), "A package")


def upload(folder: Path, files: Iterable[Path], what: str) -> list[packages.File]:
    found = {file: file.stat() for file in files}
    packages.check_size(len(found), sum(it.st_size for it in found.values()), what)
    return [
        packages.File(file.relative_to(folder).as_posix(), file.read_bytes(), bool(it.st_mode & stat.S_IXUSR))
        for file, it in found.items()
    ]


def _is_native_folder(invocation: Invocation, path: str) -> bool:
    try:
        invocation.read_file(f"{path}/{packages.MANIFEST}")
    except NotFound:
        return False
    return True


@action(
    Option("source", metavar="FOLDER|URL|EXAMPLE", help="a folder, an http(s) git URL, or morning-brief"),
    Option("--ref", default="", metavar="NAME", help="the URL's branch or tag (default: its default branch)"),
    Option("--subdir", default="", metavar="PATH", help="the package's folder within the URL's repository"),
    flag("--update", help="make it the next commit of the package of that name"),
)
def add(invocation: Invocation, args: Namespace) -> None:
    """Add a package. Nothing in it runs until a person approves and enables it."""
    source: str = args.source
    request = packages.Add(ref=args.ref, subdir=args.subdir, update=args.update)
    is_bare = bool(_BARE_NAME.fullmatch(source))
    if URL.match(source):
        request.url = source
    elif isinstance(invocation, NativeInvocation):
        is_folder = not is_bare or _is_native_folder(invocation, source)
        request.folder, request.example = (invocation.native_path(source), None) if is_folder else (None, source)
    elif is_bare and not Path(source, packages.MANIFEST).exists():
        request.example = source
    else:
        request.files = _package_in(Path(source))
    report_terms(invocation, invocation.call(request))
