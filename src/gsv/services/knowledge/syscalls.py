"""Searching notes as one caller."""

from functools import partial

from gsv.base.search import ranking
from gsv.base.search.query import Query
from gsv.base.search.ranking import Document
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import knowledge
from gsv.runtime.fs import nodes
from gsv.runtime.fs.view import View
from gsv.runtime.process.state import words
from gsv.services.knowledge.access import read_verdict
from gsv.services.knowledge.search import note_index, notes, others, upkeep, vectors
from gsv.services.knowledge.search.meaning import Meaning, chosen_model
from gsv.services.knowledge.search.note_index import INDEX

table = Table()


@table.task(changes=False, subject=lambda args: args.query)
async def search(kernel: Kernel, caller: Caller, args: knowledge.Search) -> Finish:
    caller.require("fs.read")
    query, meaning = Query.typed(args.query), kernel.service(Meaning)

    def look(tx: Tx) -> tuple[list[str], list[str]]:
        folders = notes.folders(View(Context(tx, caller)), args.folder)
        return folders, [folder for folder in folders if note_index.changed(tx, folder, 1)]

    def shortlist(tx: Tx, folders: list[str], near: list[int]) -> list[Document[notes.Part]]:
        files = View(Context(tx, caller))
        with INDEX.reading(tx):
            found = notes.documents(tx, folders, query, near, lambda part: read_verdict(files, part.path) != "deny")
            return ranking.enough(found, args.limit + 1)

    async def index_and_find() -> knowledge.SearchResult:
        folders, behind = await kernel.db.read(look)
        for folder in behind:
            await note_index.catch_up(kernel.db, folder)
        model, newest = await kernel.db.read(lambda tx: (chosen_model(tx), vectors.newest(tx, "note_id")))
        more = [] if args.folder else await kernel.db.read(partial(others.documents, caller=caller))
        await meaning.catch_up(model, "note_id", newest, is_needed=bool(more))
        await meaning.embed(more)
        near = await meaning.nearest(args.query, notes.scopes(folders))
        documents = more + await kernel.db.read(partial(shortlist, folders=folders, near=near))
        await meaning.compare(args.query, documents)
        return await kernel.db.read(lambda tx: _result(tx, ranking.search(query, documents), folders, args.limit))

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
    await upkeep.catch_up(kernel)
    return lambda ctx: knowledge.ReindexResult(ctx.tx.value("SELECT COUNT(*) FROM note_texts WHERE part = 0"))


def _result(tx: Tx, found: ranking.Found[notes.Part], folders: list[str], limit: int) -> knowledge.SearchResult:
    warnings = [
        f"{path} is a link or a file, so it is not searched. Make it a folder."
        for path, node in nodes.fetch(tx, folders).items()
        if node.kind != "dir"
    ]
    shown = found.hits[:limit]
    before = {part: notes.lines_before(tx, part) for part in {hit.document.source for hit in shown}}
    hits = [
        knowledge.NoteHit(part.path, part.title, before[part] + hit.passage.line, hit.snippet)
        for hit in shown
        for part in [hit.document.source]
    ]
    return knowledge.SearchResult(hits, found.every_word or not hits, len(found.hits) > limit, warnings)
