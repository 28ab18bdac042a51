"""Looking at processes and their history."""

from bisect import bisect_right
from itertools import accumulate

from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.events import Follow
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import proc
from gsv.protocol.errors import Invalid, NotFound
from gsv.runtime.process.prompt import profiles, system
from gsv.runtime.process.prompt.extensions import Reader
from gsv.runtime.process.state import approvals, archives, conversations, journal, processes, spawning, views, words
from gsv.runtime.process.state.journal import Entry, Span

table = Table()

_PAGE_CHARS = 16_000_000

_SNIPPET_CHARS = 200


@table.read()
def list_processes(ctx: Context, args: proc.List) -> proc.ListResult:
    tx, caller = ctx.tx, ctx.caller
    visible, parameter = processes.visible_to(caller)
    condition, parameters = f"owner_uid = ? AND {visible}", (caller.subject_uid(args.uid, "processes"), parameter)
    page = f"SELECT pid FROM processes WHERE {condition} ORDER BY position DESC LIMIT ? OFFSET ?"
    found = processes.select(tx, f"pid IN ({page}) ORDER BY position", *parameters, args.limit, args.offset)
    total = tx.value(f"SELECT COUNT(*) FROM processes WHERE {condition}", *parameters)
    return proc.ListResult(views.describe(tx, found), total)


@table.read()
def get(ctx: Context, args: proc.Get) -> proc.ProcessInfo:
    return views.describe(ctx.tx, [processes.find(ctx.tx, ctx.caller, args.pid)])[0]


@table.write(changes=False)  # in the writer, so that no signal falls between the description and the first one sent
def watch(ctx: Context, args: proc.Watch) -> proc.ProcessInfo:
    info = get(ctx, proc.Get(args.pid))
    ctx.tx.emit(Follow(ctx.caller.connection_id, info.pid))
    return info


@table.read()
def history(ctx: Context, args: proc.History) -> proc.HistoryResult:
    tx = ctx.tx
    process = processes.find(tx, ctx.caller, args.pid)
    conversation = conversations.meant(tx, ctx.caller, process.pid, args.conversation_id)
    spans = conversation.live
    ctx.note_history(process.pid)
    anchors = filter(None, (args.before_message_id, args.after_message_id))
    if not all(journal.split(tx, process.pid, spans, anchor) for anchor in anchors):
        spans = conversation.whole  # a reader's place may have been compacted since the last page
    if args.before_message_id is not None:
        spans = split_at(tx, process.pid, spans, args.before_message_id)[0]
    if args.after_message_id:
        spans = split_at(tx, process.pid, spans, args.after_message_id)[2]
    if args.tail or (args.offset is None and args.after_message_id is None):
        entries = journal.read_last(tx, spans, args.limit + 1)
        page = _fitting(entries[-args.limit :][::-1])[::-1]
    else:
        entries = journal.read(tx, spans, args.limit + 1, args.offset or 0)
        page = _fitting(entries[: args.limit])
    messages, more = [views.message(entry) for entry in page], len(entries) > len(page)
    return proc.HistoryResult(
        process.pid, conversation.id, messages, more, views.state(tx, process), approvals.pending_for(tx, process)
    )


def _fitting(entries: list[journal.Entry]) -> list[journal.Entry]:
    """A page is one frame, and encoding that holds the event loop."""
    totals = list(accumulate(len(entry.message.text) for entry in entries))
    return entries[: max(1, bisect_right(totals, _PAGE_CHARS))]


def split_at(tx: Tx, pid: str, spans: list[Span], message_id: int) -> tuple[list[Span], Span, list[Span]]:
    if parts := journal.split(tx, pid, spans, message_id):
        return parts
    raise NotFound(f"Message {message_id} is not in this conversation. `proc history` shows the ids.")


@table.read()
def get_message(ctx: Context, args: proc.GetMessage) -> proc.MessageResult:
    pid = archives.pid_of(ctx.tx, ctx.caller, args.pid)
    if entry := journal.read_one(ctx.tx, pid, args.message_id):
        ctx.note_history(pid)
        return proc.MessageResult(pid, views.message(entry))
    raise NotFound(f"{pid} has no message {args.message_id}. `proc history` shows the ids.")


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


@table.write(changes=False, subject=lambda args: args.pid or args.run_as or "")  # it may create a template's account
def context(ctx: Context, args: proc.Context) -> proc.ContextResult:
    tx = ctx.tx
    if args.run_as and args.pid:
        raise Invalid("Give a process or an account, not both.")
    if args.run_as or args.profile != proc.Context().profile:
        account = spawning.run_as(ctx, args.run_as)
        process, profile, cwd = None, args.profile, account.home
    else:
        process = processes.find(tx, ctx.caller, args.pid)
        account = accounts.get(tx, process.uid)
        profile, cwd = process.setup.profile, process.setup.cwd
    if not ctx.caller.is_person and account.uid != ctx.caller.account.uid:
        raise accounts.no_such_account(account.username)
    owner = accounts.get(tx, account.owner_uid)
    mounts = process.setup.mounts if process else spawning.confinement(tx, account)
    reader = Reader(account, owner, cwd, process, mounts is not None)
    return system.assemble(tx, Settings(tx, account), profiles.load(tx, profile, account, owner), reader)
