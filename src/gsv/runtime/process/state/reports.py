"""Shows the personal agent what background work has told its owner, without waking it for that."""

from gsv.base.clock import iso
from gsv.kernel import notices
from gsv.kernel.store.columns import dump
from gsv.kernel.store.transaction import Tx
from gsv.protocol.proc import Note
from gsv.runtime.process.state import wording
from gsv.runtime.process.state.journal import Entry

_NOTICES = 10
_CHARS = 4000


def since_last_run(tx: Tx, owner_uid: int) -> Entry | None:
    newest, count = notices.take_untold(tx, owner_uid, _NOTICES)
    if not newest:
        return None
    parts = [f"Since your last run, {count} notices reached your owner's inbox. They need no answer. `inbox` has more."]
    for notice in newest:
        # Outside content waits until the agent reads it, or every run after a briefing would begin marked.
        title = "" if notice.outside and notice.kind == "message" else f" {wording.defused(dump(notice.title))},"
        parts.append(f"Notice {notice.id}, {notice.kind},{title} at {iso(notice.created_at)}:")
        unread = f"(It holds outside content. `inbox read {notice.id}` shows it.)"
        parts.append(unread if notice.outside else wording.quoted(notice.text[:_CHARS]))
    return wording.event(tx.now, "\n".join(parts), Note("other", "The agent was shown what is new in your inbox."))
