"""Where a package's files come from: an upload, a native folder, a shipped example or a git server."""

import asyncio
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from gsv.base.tools.errors import file_errors
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol import packages
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Forbidden, Invalid, NotFound
from gsv.runtime.fs.resolver import check_path
from gsv.runtime.fs.view import View
from gsv.services.packages import manifest
from gsv.services.packages.git import worker
from gsv.services.packages.git.shapes import EXECUTABLE, FILE, LINK, Content, Made
from gsv.services.packages.repos.ignoring import ignored
from gsv.services.packages.repos.worktree import content_of, folders_above, git_mode, nodes_in, require_readable

_EXAMPLES = keys.DEFAULTS / "packages"


class GatheredFiles(NamedTuple):
    origin: str  # for people; never with credentials
    files: dict[str, Content]
    upstream: Made | None = None  # the commit that has exactly these files


def examples() -> list[packages.Example]:
    found = (manifest.parse(file.read_bytes()) for file in sorted(_EXAMPLES.glob(f"*/{packages.MANIFEST}")))
    return [packages.Example(each.name, each.description) for each in found]


def label(args: packages.Add) -> str:
    if args.url is None:
        return args.folder or (f"the example {args.example}" if args.example else "an upload")
    return without_credentials(args.url)


def without_credentials(url: str) -> str:
    scheme, _, rest = url.strip().partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}" if rest else "a bad URL"


def check_files(sizes: dict[str, int], links: list[str]) -> None:
    packages.check_size(len(sizes), sum(sizes.values()))
    if links:
        raise Invalid(f"{links[0]!r} is a link, and a package holds only files. Put the files in its place.")
    for path in sizes:
        if not path.isprintable() or {"", ".", ".."} & set(path.split("/")):
            raise Invalid(f"{path[:200]!r} cannot be a path here. Rename it, or leave it out.")
        with file_errors():
            check_path(path)
    if clash := folders_above(sizes) & sizes.keys():
        raise Invalid(f"{min(clash)!r} is both a file and a folder. Rename one.")


async def gather(kernel: Kernel, caller: Caller, args: packages.Add) -> GatheredFiles:
    if sum(each is not None for each in (args.files, args.folder, args.url, args.example)) != 1:
        raise Invalid("Give exactly one of files, folder, url and example.")
    if not caller.is_person and (args.files is not None or args.url is not None):
        raise Forbidden("Only a person can add a package from the host or from a URL. Ask your owner to do it.")
    if args.url is None and (args.ref or args.subdir):
        raise Invalid(
            "A branch and a folder go only with a git URL. Leave them out, and name the package's own folder."
        )
    if args.url is not None:
        gathered = await _fetched(kernel, caller, args)
    elif args.folder is not None:
        gathered = GatheredFiles(label(args), await kernel.db.read(partial(_native, caller=caller, typed=args.folder)))
    elif args.example is not None:
        gathered = GatheredFiles(label(args), await asyncio.to_thread(_example, args.example))
    else:
        gathered = GatheredFiles(label(args), await asyncio.to_thread(uploaded, args.files or []))
    await asyncio.to_thread(check_files, {path: len(it.data) for path, it in gathered.files.items()}, [])
    return gathered


async def admit_url(kernel: Kernel, caller: Caller, url: str) -> frozenset[str] | None:
    """Returns the private hosts that the fetch may reach. For an administrator that is None: any."""
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise Invalid("A git URL must be like https://HOST/PATH. For SSH, clone it yourself and add the folder.")
    return None if caller.admin else await kernel.db.read(lambda tx: Settings(tx)[keys.ALLOW_PRIVATE])


async def _fetched(kernel: Kernel, caller: Caller, args: packages.Add) -> GatheredFiles:
    url, subdir = str(args.url).strip(), args.subdir.removeprefix("./").strip("/")
    files, made = await worker.run("remote:fetch", url, args.ref, subdir, await admit_url(kernel, caller, url))
    origin = " ".join(filter(None, (label(args), subdir, f"at {made.commit[:12]}")))
    return GatheredFiles(origin, files, None if subdir else made)


def uploaded(given: list[packages.File]) -> dict[str, Content]:
    files = {file.path: Content(EXECUTABLE if file.executable else FILE, file.data) for file in given}
    packages.check_size(len(files), 0)
    left_out = ignored(files, lambda path: files[path].data)
    return {path: content for path, content in files.items() if path not in left_out}


def _native(tx: Tx, caller: Caller, typed: str) -> dict[str, Content]:
    view = View(Context(tx, caller))
    with file_errors():
        view.entries(folder := view.directory(view.absolute(typed)), 1)
    require_readable(view, folder, found := nodes_in(tx, folder.path))
    files = {path: node for path, node in found.items() if node.kind != "dir"}
    for path in ignored(files, lambda path: content_of(tx, path, files[path]).data):
        del files[path]
    check_files({path: it.size for path, it in files.items()}, [p for p, it in files.items() if git_mode(it) == LINK])
    return {path: content_of(tx, path, node) for path, node in files.items()}


def _example(name: str) -> dict[str, Content]:
    if name not in (known := [each.name for each in examples()]):
        raise NotFound(
            f"{name!r} is not a folder, a git URL or an example.{nearest(name, known)}"
            f" The examples: {', '.join(known)}."
        )
    folder = Path(_EXAMPLES, name)
    found = (file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(folder).as_posix(): Content(FILE, file.read_bytes()) for file in found}
