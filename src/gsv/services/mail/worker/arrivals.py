"""Which messages are new since a cursor. UIDs tell, until the server renumbers the folder; then fingerprints do."""

import hashlib
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from gsv.protocol.mail_query import imap_day
from gsv.services.mail import jobs
from gsv.services.mail.jobs import Cursor
from gsv.services.mail.worker import headers
from gsv.services.mail.worker.mailbox import INBOX, Fetched, Mailbox, Opened

_KNOWN = 500
_AT_ONCE = 100


def poll(box: Mailbox, job: jobs.Poll) -> jobs.Polled:
    folder = box.open(box.folder(job.query.folder).name if job.query.folder else INBOX)
    if job.cursor is None:
        start = Cursor(folder.validity, 1, 0, [])
        return jobs.Polled(_past(start, box.fetch_last(folder, _KNOWN, headers.SECTION)), [])
    cursor = job.cursor if job.cursor.validity == folder.validity else _renumbered(box, folder, job.cursor)
    # `N:*` always includes the last message, even one below N.
    uids = [uid for uid in box.search([], f"UID {cursor.next_uid}:*") if uid >= cursor.next_uid][:_AT_ONCE]
    if not uids:
        return jobs.Polled(cursor, [])
    found, matching = box.fetch(uids, headers.SECTION), box.search(job.query.choices, f"UID {uids[0]}:{uids[-1]}")
    new = {_fingerprint(it): it for it in found if it.uid in matching and _is_new(cursor, it)}
    return jobs.Polled(_past(cursor, found), [headers.summary(box, folder, it) for it in new.values()])


def _fingerprint(it: Fetched) -> str:
    """Without a Message-ID, only its time of arrival may tell one message from another."""
    arrived = 0 if b"message-id:" in it.data.lower() else it.arrived
    return hashlib.sha256(b"%d %d %b" % (it.size, arrived, it.data)).hexdigest()[:16]


def _is_new(cursor: Cursor, it: Fetched) -> bool:
    is_old = it.uid < cursor.renumbered_below and it.arrived < cursor.renumbered_since
    return not is_old and _fingerprint(it) not in cursor.known


def _past(cursor: Cursor, found: list[Fetched]) -> Cursor:
    if not found:
        return cursor
    new = [it for it in found if _is_new(cursor, it)]
    known = [*cursor.known, *map(_fingerprint, new)][-_KNOWN:]
    latest = max([cursor.latest, *(it.arrived for it in new)])
    return replace(cursor, next_uid=found[-1].uid + 1, latest=latest, known=known)


def _renumbered(box: Mailbox, folder: Opened, old: Cursor) -> Cursor:
    """Returns a cursor at the first message that has arrived since the old one."""
    end = max((it.uid for it in box.fetch_last(folder, 1, headers.SECTION)), default=0) + 1
    cursor = Cursor(folder.validity, end, old.latest, old.known, end, old.latest)
    day = datetime.fromtimestamp(old.latest, UTC).date() - timedelta(1)  # the server's days may begin at another hour
    recent = box.fetch(box.search([], f"SINCE {imap_day(day)}"), headers.SECTION)
    # Mail that was copied to a new server may all have arrived today. Then what lies before a known message is old.
    redated = [it.uid for it in recent if it.arrived > old.latest and _fingerprint(it) in old.known]
    after = max(redated, default=0) if len(old.known) == _KNOWN else 0
    new = [it.uid for it in recent if it.uid > after and _is_new(cursor, it)]
    return replace(cursor, next_uid=min([end, *new]))
