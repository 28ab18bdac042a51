"""Notes that may repeat outside content. The mark is on the content, so it follows a move or a copy."""

from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.runtime.fs.nodes import Node


def record(ctx: Context, current: dict[str, Node], final: dict[str, Node | None]) -> None:
    """Is called for a process's changes. Its edit keeps a note's mark, which only a person's own edit ends."""
    known = {node.ref for path, node in current.items() if "/knowledge/" in path}
    written = {
        path: node.ref
        for path, node in final.items()
        if "/knowledge/" in path and node and node.kind == "file" and node.size and node.ref not in known
    }
    if written and not ctx.mark():
        written = {path: ref for path, ref in written.items() if path in current and has(ctx.tx, current[path].ref)}
    if written:
        ctx.tx.run_many("INSERT INTO marked_notes VALUES (?) ON CONFLICT DO NOTHING", zip(written.values()))


def has(tx: Tx, ref: str) -> bool:
    return bool(tx.value("SELECT 1 FROM marked_notes WHERE ref = ?", ref))
