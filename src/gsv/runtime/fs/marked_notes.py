"""Notes that may repeat outside content. The mark is on the content, so it follows a move or a copy."""

from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.runtime.fs.nodes import Node


def record(ctx: Context, current: dict[str, Node], final: dict[str, Node | None]) -> None:
    """Is called for a process's changes. Its edit keeps a note's mark, which only a person's own edit ends."""
    known = {node.ref for path, node in current.items() if _is_note(path)}
    written = {
        path: node.ref
        for path, node in final.items()
        if node and node.kind == "file" and node.size and node.ref not in known
    }
    if written and not ctx.mark():
        written = {path: ref for path, ref in written.items() if path in current and has(ctx.tx, current[path].ref)}
    if written:  # any file may become a note later, but the backup of a note says nothing new
        ctx.tx.run_many(
            "INSERT INTO marked_notes SELECT ref FROM files WHERE path = ? AND (path LIKE '%/knowledge/%' OR NOT EXISTS"
            " (SELECT 1 FROM files notes WHERE notes.ref = files.ref AND notes.path LIKE '%/knowledge/%'))"
            " ON CONFLICT DO NOTHING",
            zip(written),
        )


def note_read(ctx: Context, path: str) -> None:
    """A run that reads such a note has read outside content."""
    sql = "SELECT 1 FROM files JOIN marked_notes USING (ref) WHERE path = ?"
    if ctx.caller.process and not ctx.outside and _is_note(path) and ctx.tx.value(sql, path):
        ctx.note_outside("a note that was written from outside content")


def _is_note(path: str) -> bool:
    return "/knowledge/" in path


def has(tx: Tx, ref: str) -> bool:
    return bool(tx.value("SELECT 1 FROM marked_notes WHERE ref = ?", ref))
