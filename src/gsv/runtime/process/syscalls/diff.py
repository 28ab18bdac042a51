"""proc.diff, and the part of proc.undo that reverts a run's changes to native files."""

import posixpath
from contextlib import suppress

from msgspec.structs import replace

from gsv.base.tools.errors import file_errors
from gsv.kernel.approval.actions import Versions
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import oversight
from gsv.protocol.errors import Conflict, NotFound
from gsv.protocol.fs import is_within
from gsv.protocol.oversight import FileChange
from gsv.protocol.phrases import plain_path
from gsv.protocol.proc import DEFAULT_CONVERSATION, Note
from gsv.protocol.remedies import Remedy
from gsv.runtime.fs import effects, nodes, renames, versions
from gsv.runtime.fs.commit import commit, stage_again
from gsv.runtime.fs.overlay import Change
from gsv.runtime.fs.permissions import READ
from gsv.runtime.fs.versions import RunChange
from gsv.runtime.fs.view import View
from gsv.runtime.process.run.questions import diff_of
from gsv.runtime.process.state import archives, chat_lines, conversations, inbox, journal, processes, wording

table = Table()

_FILES_DIFFED = 200
_PATHS_TOLD = 10


def _changes(tx: Tx, caller: Caller, args: oversight.Diff | oversight.Undo) -> tuple[str, str | None, list[RunChange]]:
    pid = archives.pid_of(tx, caller, args.pid)
    run_id = args.run_id or versions.last_run(tx, pid, args.conversation_id)
    return pid, run_id, versions.of_run(tx, pid, run_id) if run_id else []


def summary(changes: list[RunChange]) -> list[FileChange]:
    new_paths = renames.find({change.path: (change.before, change.after) for change in changes if change.is_native})
    arrived = set(new_paths.values())
    return [
        FileChange(c.path, "renamed", new_paths[c.path])
        if c.path in new_paths
        else FileChange(c.path, "created" if not c.before else "modified" if c.after else "deleted")
        for c in changes
        if c.before or c.path not in arrived
    ]


@table.task(changes=False)
async def diff(kernel: Kernel, caller: Caller, args: oversight.Diff) -> Finish:
    def read(tx: Tx) -> tuple[oversight.DiffResult, dict[str, Versions], int]:
        pid, run_id, changes = _changes(tx, caller, args)
        view, listed = View(Context(tx, caller)), summary(changes)
        edited = {change.path for change in listed if not change.renamed_to}
        files = {
            c.path: (effects.content_for_diff(tx, c.before), effects.content_for_diff(tx, c.after))
            for c in [c for c in changes if c.path in edited][:_FILES_DIFFED]
            if caller.is_person or _may_read(view, c)
        }
        return oversight.DiffResult(pid, run_id, listed, ""), files, len(listed) - len(edited)

    result, files, renamed = await kernel.db.read(read)
    result.diff = await diff_of(files)
    if (shown := len(files) + renamed) < len(result.changes):
        result.diff += f"(Only {shown} of the {len(result.changes)} changes are shown in full.)\n"
    return lambda ctx: result


def _may_read(view: View, change: RunChange) -> bool:
    """A diff must not show an agent what Read would not."""
    if not change.is_native or view.ctx.judge(view.action("fs.read", change.path)).verdict != "auto":
        return False
    both = [node for node in (change.before, change.after) if node]
    try:
        place = view.readable_file(change.path)
    except OSError:  # it may be gone
        return view.ctx.caller.mounts is None and all(view.permissions.owns(node) for node in both)
    return all(view.permissions.allows(replace(place, node=node), READ) for node in both)


def to_undo(ctx: Context, args: oversight.Undo) -> tuple[str, str, list[RunChange]]:
    """Returns the pid, the run's id, and its changes but the skipped ones."""
    tx, files = ctx.tx, View(ctx)
    pid, run_id, changes = _changes(tx, ctx.caller, args)
    if not run_id or not changes:
        raise NotFound(
            f"{pid} has no file changes left to undo.",
            remedy=Remedy("Old versions are kept for config/undo/keep_days.", "Old versions are kept only for a time."),
        )
    if any(run.id == run_id for run in inbox.open_runs(tx, pid)):
        raise Conflict(
            "That run is still going.",
            remedy=Remedy("Wait for it, or use `proc abort` first.", "Wait for it, or stop it first."),
        )
    skipped = [_skipped(files, typed, changes) for typed in args.skip]
    kept = {c.path for c in changes if any(is_within(c.path, path) for path in skipped)}
    kept |= {each.renamed_to for each in summary(changes) if each.renamed_to and each.path in kept}  # or it is lost
    return pid, run_id, [change for change in changes if change.path not in kept]


def undo_native(ctx: Context, run_id: str, changes: list[RunChange], moved_on: list[str]) -> list[RunChange]:
    """Returns what it reverted. `moved_on` names files elsewhere that have changed since, which forbids it too."""
    files, native = View(ctx), _revertible(ctx.tx, [change for change in changes if change.is_native], moved_on)
    with file_errors():
        stage_again(files, [Change(c.path, c.after, c.before, was_read=True) for c in native])
        commit(files, is_undo=True)
    versions.close_undone(ctx.tx, run_id, {change.path for change in changes}, native=True)
    return native


def _skipped(files: View, typed: str, changes: list[RunChange]) -> str:
    if any(not change.is_native and is_within(change.path, typed) for change in changes):
        return typed
    path = posixpath.normpath(files.absolute(typed))
    with suppress(OSError):  # the run may have deleted its folder
        path = files.locate(path, follow=False).path
    if not any(is_within(change.path, path) for change in changes):
        raise NotFound(
            f"Nothing was undone: the run did not change {path[:500]}.", remedy=Remedy("`proc diff` shows the paths.")
        )
    return path


def _revertible(tx: Tx, changes: list[RunChange], elsewhere: list[str]) -> list[RunChange]:
    current = nodes.fetch(tx, [change.path for change in changes])
    moved_on = elsewhere + [
        c.path for c in changes if c.interleaved or versions.identity(current.get(c.path)) != versions.identity(c.after)
    ]
    if moved_on:
        raise Conflict(
            f"Nothing was undone: {', '.join(moved_on[:10])} changed since the run wrote there.",
            remedy=Remedy("Add --skip PATH to leave such a file as it is.", "Choose to keep such a file as it is."),
        )
    # A folder that the run made stays if it now holds anything else.
    going: set[str] = set()
    for change in reversed(changes):
        if change.before is None and going.issuperset(nodes.children(tx, change.path)):
            going.add(change.path)
    return [change for change in changes if change.before or change.path in going]


def tell_of_undo(ctx: Context, result: oversight.UndoResult, conversation_id: str | None) -> None:
    """Tells the run's conversation, and the chat that it works for, so that no agent builds on what is gone."""
    tx, changes = ctx.tx, result.changes
    told = [(result.pid, conversation_id or DEFAULT_CONVERSATION)]
    if starter := chat_lines.starter_of(tx, result.pid):
        told.append((starter.pid, starter.conversation_id))
    paths = [plain_path(change.path) for change in changes[:_PATHS_TOLD]]
    more = f" and {len(changes) - len(paths)} more" if len(changes) > len(paths) else ""
    text = f"{ctx.caller.account.username} undid the changes of run {result.run_id} to {', '.join(paths)}{more}."
    names = ", ".join(map(posixpath.basename, paths))
    for pid, name in told:
        process, conversation = processes.by_pid(tx, pid), conversations.find(tx, pid, name)
        if changes and process and conversation and (pid, name) != ctx.caller.chat:
            event = wording.event(tx.now, wording.defused(text), Note("undone", f"Changes undone: {names}{more}"))
            if (lead := inbox.leading(tx, pid)) and lead.conversation_id == name:  # a tool call may be open
                inbox.accept(tx, process, name, event, replace(lead.origin, purpose="message", given=[]))
            else:  # the last run's id keeps its mark standing
                event.run_id = next((last.run_id for last in journal.read_last(tx, conversation.live, 1)), None)
                journal.append(tx, process, conversation.log, event)
