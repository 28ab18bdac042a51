"""Moving and flagging. Nothing here removes a message for good."""

from collections.abc import Iterator

from imap_tools.utils import encode_folder

from gsv.protocol.errors import NotFound
from gsv.protocol.mail_query import Term
from gsv.protocol.remedies import Remedy
from gsv.services.mail import jobs
from gsv.services.mail.jobs import Id
from gsv.services.mail.worker import headers
from gsv.services.mail.worker.mailbox import INBOX, Fetched, Mailbox, Opened, gone, uid_set


def _by_folder(box: Mailbox, ids: list[Id], *, to_change: bool) -> Iterator[tuple[Opened, list[Fetched]]]:
    for tag in dict.fromkeys(it.folder for it in ids):
        own = [it for it in ids if it.folder == tag]
        folder = box.open_for(own[0], to_change=to_change)
        # A server without UIDPLUS keeps what was moved, marked as deleted. Moving that again would double it.
        found = [it for it in box.fetch([it.uid for it in own], headers.SECTION) if "\\deleted" not in it.flags]
        if missing := [it for it in own if it.uid not in {each.uid for each in found}]:
            raise gone(missing[0])
        yield folder, found


def plan_move(box: Mailbox, job: jobs.PlanMove) -> jobs.MovePlan:
    try:
        target = box.folder(job.folder, may_be_new=job.create)
    except NotFound as error:
        raise NotFound(error.problem.cause, remedy=Remedy("See `mail folders`, or add --create.")) from error
    found = _by_folder(box, job.ids, to_change=False)
    messages = [headers.summary(box, folder, it) for folder, own in found for it in own]
    return jobs.MovePlan(target, messages, bool(box.emptied([target.name])))


def move(box: Mailbox, job: jobs.Move) -> None:
    box.make(job.folder)
    everything = box.labelled()
    for folder, found in _by_folder(box, job.ids, to_change=True):
        if folder.name == everything and job.folder != INBOX:
            found = _move_from_inbox(box, found, job.folder)
            box.open(folder.name, to_change=True)
        if folder.name != job.folder:
            _move(box, found, job.folder)


def _move_from_inbox(box: Mailbox, found: list[Fetched], target: str) -> list[Fetched]:
    """A move out of Gmail's All Mail would leave a message in the inbox. Returns those that were not there."""
    box.open(INBOX, to_change=True)
    others = []
    for it in found:
        term = Term("HEADER Message-ID", headers.raw(headers.parse(it.data), "message-id"))
        alike = box.fetch(box.search([[term]]), headers.SECTION)
        same = [each for each in alike if (each.size, each.data) == (it.size, it.data)]
        _move(box, same[:1], target)
        others += [] if same else [it]
    return others


def _move(box: Mailbox, found: list[Fetched], target: str) -> None:
    if not (uids := uid_set(it.uid for it in found)):
        return
    if "MOVE" in box.capabilities:
        box.uid("MOVE", uids, encode_folder(target))
        return
    box.uid("COPY", uids, encode_folder(target))
    box.uid("STORE", uids, "+FLAGS.SILENT", r"(\Deleted)")
    if "UIDPLUS" in box.capabilities:  # a plain EXPUNGE would also remove what the person marked elsewhere
        box.uid("EXPUNGE", uids)


def flag(box: Mailbox, job: jobs.Flag) -> None:
    for _, found in _by_folder(box, job.ids, to_change=True):
        for name, wanted in ((r"(\Seen)", job.read), (r"(\Flagged)", job.flagged)):
            if wanted is not None:
                box.uid("STORE", uid_set(it.uid for it in found), f"{'+' if wanted else '-'}FLAGS.SILENT", name)
