"""Searching notes as one caller."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import knowledge
from gsv.protocol.errors import Forbidden, Invalid
from gsv.protocol.fs import is_within
from gsv.runtime.fs import nodes
from gsv.runtime.fs.view import View
from gsv.runtime.process.state import words
from gsv.runtime.process.syscalls.search import catch_up_index
from gsv.services.knowledge.access import read_verdict
from gsv.services.knowledge.excerpts import Words
from gsv.services.knowledge.wiki import index
from gsv.services.knowledge.wiki.index import INDEX
from gsv.services.knowledge.wiki.ranking import Ranking, phrases_of

table = Table()


@table.task(changes=False, subject=lambda args: args.query)
async def search(kernel: Kernel, caller: Caller, args: knowledge.Search) -> Finish:
    if not caller.can("fs.read"):
        raise Forbidden(f"The account {caller.account.username} lacks the capability fs.read.")
    wanted, phrases = Words(args.query), phrases_of(args.query)

    def folders_behind(tx: Tx) -> list[str]:
        return [folder for folder in _folders(View(Context(tx, caller)), args.folder) if index.is_behind(tx, folder)]

    async def index_and_find() -> knowledge.SearchResult:
        for folder in await kernel.db.read(folders_behind):
            await index.catch_up(kernel.db, folder)
        return await kernel.db.read(partial(_find, caller=caller, args=args, wanted=wanted, phrases=phrases))

    result = await INDEX.mending(kernel.db, index_and_find)

    def finish(ctx: Context) -> knowledge.SearchResult:
        files = View(ctx)
        for hit in result.hits:  # a policy may ask before these are read
            files.note_read(hit.path)
        return result

    return finish


@table.task(who="administrators")
async def reindex(kernel: Kernel, caller: Caller, args: knowledge.Reindex) -> Finish:
    for each in (INDEX, words.INDEX):
        await each.renew(kernel.db)
    await catch_up(kernel)
    await catch_up_index(kernel)
    return lambda ctx: knowledge.ReindexResult(ctx.tx.value("SELECT COUNT(*) FROM notes WHERE part = 0"))


async def catch_up(kernel: Kernel) -> None:
    await INDEX.mending(kernel.db, partial(index.catch_up, kernel.db))


def _find(tx: Tx, caller: Caller, args: knowledge.Search, wanted: Words, phrases: list[str]) -> knowledge.SearchResult:
    files = View(Context(tx, caller))
    folders = _folders(files, args.folder)
    warnings = [
        f"{path} is a link or a file, so it is not searched. Make it a folder."
        for path, node in nodes.fetch(tx, folders).items()
        if node.kind != "dir"
    ]
    if not folders or not phrases:
        return knowledge.SearchResult([], True, False, warnings)

    def readable(paths: Iterator[str]) -> list[str]:
        return list(islice((path for path in paths if read_verdict(files, path) != "deny"), args.limit + 1))

    ranking = Ranking(tx, folders, phrases)
    with INDEX.reading(tx):
        found = readable(ranking.with_every_word())
        every_word = bool(found) or len(phrases) == 1
        if not every_word:
            found = readable(ranking.with_some_word())
        hits = [ranking.hit(path, wanted) for path in found[: args.limit]]
    return knowledge.SearchResult(hits, every_word or not hits, len(found) > args.limit, warnings)


def _folders(files: View, chosen: str | None) -> list[str]:
    """Returns the folders to search. Each note that is found there is still checked by itself."""
    tx, caller = files.ctx.tx, files.ctx.caller
    if chosen is not None:
        with file_errors():
            folder = files.existing(files.absolute(chosen))[0].path
        if index.root_of(folder) is None:
            raise Invalid(f"{folder} is not in a home's knowledge folder, so it has no index. Use `grep -r` there.")
        return [folder]
    folders = {f"{account.home}/knowledge" for account in accounts.household(tx, caller.owner.uid)}
    for shared in tx.column("SELECT path FROM shares WHERE uid IN (?, ?)", caller.account.uid, caller.owner.uid):
        folders.add(shared if index.root_of(shared) else f"{shared}/knowledge")
    if caller.mounts is not None:
        folders = {
            max(folder, mount.path, key=len)
            for folder in folders
            for mount in caller.mounts
            if is_within(folder, mount.path) or is_within(mount.path, folder)
        }
    return sorted(folder for folder in folders if index.root_of(folder) and _can_see(files, folder))


def _can_see(files: View, folder: str) -> bool:
    try:
        files.lstat(folder)
    except OSError:
        return False
    return True
