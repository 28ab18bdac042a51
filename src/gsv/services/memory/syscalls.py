"""Listing and changing the owner's memory. It is the only way in which an agent changes that file unasked."""

import shlex
from typing import Any

from gsv.base.tools.errors import file_errors
from gsv.kernel import notices
from gsv.kernel.caller import as_person
from gsv.kernel.context import Context
from gsv.kernel.events import Announce
from gsv.kernel.gate import call_action
from gsv.kernel.table import Table
from gsv.protocol import memory, signals
from gsv.protocol.calls import Call
from gsv.protocol.errors import Conflict, Forbidden, Invalid, LimitReached
from gsv.protocol.memory import MAX_CHARS, Fact
from gsv.protocol.phrases import quoted
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.workspace import Workspace
from gsv.runtime.process.state import processes
from gsv.services.memory import recall, unrecalled, versions
from gsv.services.memory.facts import MemoryFile, fact_of, one_line, path_in
from gsv.services.memory.prompt import CONSOLIDATE, why_closed

table = Table()

_MAX_FACT_CHARS = 1000


@table.read()
def list_facts(ctx: Context, args: memory.List) -> memory.ListResult:
    file = _opened(ctx)
    return memory.ListResult(file.facts, path_in(ctx.caller.owner.home), file.chars, file.warning)


@table.write(by_effects=True)
def add(ctx: Context, args: memory.Add) -> memory.ChangeResult:
    return _change(ctx, args, [], _checked(args.text))


@table.write(by_effects=True)
def replace(ctx: Context, args: memory.Replace) -> memory.ChangeResult:
    return _change(ctx, args, args.ids, _checked(args.text))


@table.write(by_effects=True)
def forget(ctx: Context, args: memory.Forget) -> memory.ChangeResult:
    return _change(ctx, args, args.ids, None)


@table.read()
def list_recalled(ctx: Context, args: memory.ListRecalled) -> memory.RecalledResult:
    _opened(ctx)
    pid = processes.find(ctx.tx, ctx.caller, args.pid).pid
    return memory.RecalledResult(recall.of_process(ctx.tx, ctx.caller, pid, args.from_message_id))


def _opened(ctx: Context) -> MemoryFile:
    if why := why_closed(ctx.tx, ctx.caller):
        raise Forbidden(f"The owner's memory is closed to this caller: {why}.")
    return MemoryFile.read(ctx.tx, path_in(ctx.caller.owner.home))


def _checked(typed: str) -> str:
    words = one_line(typed)
    if MemoryFile(f"- {words}").facts != [fact_of(words)]:
        raise Invalid("That is no fact. Give it as a sentence, such as “Is vegetarian”.")
    if len(words) > _MAX_FACT_CHARS:
        raise Invalid(f"A fact may have {_MAX_FACT_CHARS} characters. Write longer things as a note in ~/knowledge.")
    return words


def _change(ctx: Context, args: Call[Any], names: list[str], words: str | None) -> memory.ChangeResult:
    file = _opened(ctx)
    if file.flaw:
        raise Conflict(file.flaw)
    before, chars_before = file.facts, file.chars
    new = file.change(list({fact.id: fact for fact in map(file.named, names)}.values()), words)
    added = [fact for fact in file.facts if fact not in before]
    removed = [fact for fact in before if fact not in file.facts]
    if file.chars > max(MAX_CHARS, chars_before):
        raise LimitReached(f"Memory is full at {MAX_CHARS} characters, so this was not stored. {CONSOLIDATE}")
    if ctx.caller.process:
        unrecalled.leave_out_run(ctx.tx, ctx.caller.process.run_id, answers_only=False)
    if added or removed:
        was_asked = _declare(ctx, args, added, removed)
        _store(ctx, file)
        if not ctx.caller.is_person and not was_asked:
            _tell_person(ctx, added, removed)
    warning = file.warning and f"{file.warning} {CONSOLIDATE}"
    return memory.ChangeResult(new.id if new else None, added, removed, warning)


def _declare(ctx: Context, args: Call[Any], added: list[Fact], removed: list[Fact]) -> bool:
    """Returns whether a person approved it. The audit log gets only ids, since it outlives a forgotten fact."""
    ids = " ".join(fact.id for fact in (*removed, *added))
    action = call_action(ctx.caller, args, ids, "mutating", *(["marked"] if ctx.mark() else []))
    action.wording = _in_words(added, removed, "remember", "forget")
    lines = [*(f"Forget: {fact.text}" for fact in removed), *(f"Remember: {fact.text}" for fact in added)]
    action.detail, action.effect, action.remembered = "\n".join(lines), ids, False
    ctx.declare(action)
    return ctx.was_approved(action)


def _store(ctx: Context, file: MemoryFile) -> None:
    owner = ctx.caller.owner
    versions.bring_up_to_date(ctx.tx, owner.uid)  # so that a fact which was typed into the file can be forgotten
    files = Workspace(Context(ctx.tx, as_person(owner)))
    with file_errors():
        files.write(path_in(owner.home), file.content.encode())
        commit(files)
    versions.bring_up_to_date(ctx.tx, owner.uid)
    _opened(ctx)  # a new file in a closed home is closed too


def _tell_person(ctx: Context, added: list[Fact], removed: list[Fact]) -> None:
    caller = ctx.caller
    title = f"Remembered: {added[0].text}" if added else f"Forgot: {'; '.join(fact.text for fact in removed)}"
    was = f"(was: {'; '.join(fact.text for fact in removed)})" if added and removed else ""
    steps = [["forget", fact.id] for fact in added] + [["add", fact.text] for fact in removed]
    undo = "Undo: " + " && ".join(shlex.join(["gsv", "memory", *step]) for step in steps)
    source = caller.process.pid if caller.process else caller.account.username
    notices.post(ctx.tx, caller.owner.uid, "changed", title, f"{was}\n{undo}".strip(), source)
    if acting := caller.process:
        line = signals.Notice(acting.pid, acting.run_id, acting.conversation_id, f"{title} {was}\n{undo}")
        ctx.tx.emit(Announce(caller.owner.uid, line))


def _in_words(added: list[Fact], removed: list[Fact], add_verb: str, remove_verb: str) -> str:
    gone = quoted(removed[0].text) if len(removed) == 1 else f"{len(removed)} facts"
    if not added:
        return f"{remove_verb} {gone}"
    return f"{add_verb} {quoted(added[0].text)}" + (f" in place of {gone}" if removed else "")
