from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import proc
from gsv.protocol.errors import Invalid
from gsv.runtime.process.state import archives, journal, views, words
from gsv.runtime.process.state.journal import Entry

table = Table()

_SNIPPET_CHARS = 200


@table.task(changes=False, subject=lambda args: args.query)
async def search(kernel: Kernel, caller: Caller, args: proc.Search) -> Finish:
    if not words.terms(args.query):
        raise Invalid("The query holds no word. Search for letters or digits.")

    def find(tx: Tx) -> proc.SearchResult:
        pid = archives.pid_of(tx, caller, args.pid) if args.pid or caller.mounts is not None else None
        owner_uid = tx.value("SELECT owner_uid FROM messages WHERE pid = ? LIMIT 1", pid) if pid else None
        matches = words.search(tx, caller.owner.uid if owner_uid is None else owner_uid, pid, args.query, args.limit)
        found = [(pid, journal.read_one(tx, pid, message_id)) for pid, message_id in matches]
        return proc.SearchResult([_hit(pid, entry, args.query) for pid, entry in found if entry])

    async def index_and_find() -> proc.SearchResult:
        await _index_all(kernel)
        return await kernel.db.read(find)

    result = await words.INDEX.mending(kernel.db, index_and_find)

    def finish(ctx: Context) -> proc.SearchResult:
        for pid in {hit.pid for hit in result.hits}:
            ctx.note_history(pid)
        return result

    return finish


async def catch_up_index(kernel: Kernel) -> None:
    await words.INDEX.mending(kernel.db, lambda: _index_all(kernel))


async def _index_all(kernel: Kernel) -> None:
    more = True
    while more:
        more = await kernel.db.write(words.index_some)


def _hit(pid: str, entry: Entry, query: str) -> proc.Hit:
    text = words.text_of(entry)
    folded = text.lower()
    at = min((found for term in words.terms(query) if (found := folded.find(term.lower())) >= 0), default=0)
    start = max(0, at - _SNIPPET_CHARS // 3)
    return proc.Hit(
        pid, entry.id, views.message(entry).role, entry.at, " ".join(text[start : start + _SNIPPET_CHARS].split())
    )
