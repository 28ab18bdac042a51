"""Searching history as one caller."""

import asyncio
from functools import partial

from gsv.base.search import ranking
from gsv.base.search.query import Query
from gsv.base.search.ranking import Document
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import proc
from gsv.runtime.process.state import archives, views, words
from gsv.services.knowledge.search import messages, upkeep, vectors
from gsv.services.knowledge.search.meaning import Meaning, chosen_model
from gsv.services.knowledge.search.messages import Said

table = Table()


@table.task(changes=False, subject=lambda args: args.query)
async def search(kernel: Kernel, caller: Caller, args: proc.Search) -> Finish:
    query, meaning = Query.typed(args.query, most_words=500), kernel.service(Meaning)

    def look(tx: Tx) -> tuple[str | None, list[str], str | None, int]:
        pid = archives.pid_of(tx, caller, args.pid) if args.pid or caller.mounts is not None else None
        owner_uid = tx.value("SELECT owner_uid FROM messages WHERE pid = ? LIMIT 1", pid) if pid else None
        scopes = messages.scopes(caller.owner.uid if owner_uid is None else owner_uid)
        return pid, scopes, chosen_model(tx), vectors.newest(tx, "serial")

    pid, scopes, model, newest = await kernel.db.read(look)
    await meaning.catch_up(model, "serial", newest)
    near = await meaning.nearest(args.query, scopes)

    async def index_and_find() -> list[Document[Said]]:
        await upkeep.index_messages(kernel.db)
        return await kernel.db.read(partial(find, scopes=scopes, pid=pid, query=query, near=near, limit=args.limit))

    documents = await words.INDEX.mending(kernel.db, index_and_find)
    await meaning.compare(args.query, documents)
    found = await asyncio.to_thread(ranking.search, query, documents, or_some_words=False)
    hits = []
    for hit in ranking.best_of_each(found.hits)[: args.limit]:
        of_pid, entry = hit.document.source
        hits.append(proc.Hit(of_pid, entry.id, views.message(entry).role, entry.at, hit.snippet))

    def finish(ctx: Context) -> proc.SearchResult:
        for each in {hit.pid for hit in hits}:
            ctx.note_history(each)
        return proc.SearchResult(hits)

    return finish


def find(tx: Tx, scopes: list[str], pid: str | None, query: Query, near: list[int], limit: int) -> list[Document[Said]]:
    with words.INDEX.reading(tx):
        return ranking.enough(
            messages.documents(tx, messages.likely(tx, scopes, pid, query, near), pid), limit + len(near)
        )
