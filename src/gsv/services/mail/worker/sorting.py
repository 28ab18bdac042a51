"""Moving and flagging. Nothing here removes a message for good."""

from collections.abc import Iterator

from imap_tools.utils import encode_folder

from gsv.protocol.errors import NotFound
from gsv.protocol.remedies import Remedy
from gsv.services.mail import jobs
from gsv.services.mail.jobs import Id
from gsv.services.mail.worker import headers
from gsv.services.mail.worker.mailbox import Fetched, Mailbox, Opened, gone, uid_set


def _by_folder(box: Mailbox, ids: list[Id], *, to_change: bool) -> Iterator[tuple[Opened, list[Fetched]]]:
    for tag in dict.fromkeys(it.folder for it in ids):
        own = [it for it in ids if it.folder == tag]
        folder = box.open_for(own[0], to_change=to_change)
        found = box.fetch([it.uid for it in own], headers.SECTION)
        if missing := [it for it in own if it.uid not in {each.uid for each in found}]:
            raise gone(missing[0])
        yield folder, found


def plan_move(box: Mailbox, job: jobs.PlanMove) -> jobs.MovePlan:
    try:
        target = box.folder(job.folder, may_be_new=job.create)
    except NotFound as error:
        raise NotFound(error.problem.cause, remedy=Remedy("See `mail folders`, or add --create.")) from error
    found = _by_folder(box, job.ids, to_change=False)
    return jobs.MovePlan(target, [headers.summary(box, folder, it) for folder, own in found for it in own])


def move(box: Mailbox, job: jobs.Move) -> None:
    box.make(job.folder)
    for folder, found in _by_folder(box, job.ids, to_change=True):
        uids = uid_set(it.uid for it in found)
        if folder.name == job.folder:
            continue
        if "MOVE" in box.capabilities:
            box.uid("MOVE", uids, encode_folder(job.folder))
            continue
        box.uid("COPY", uids, encode_folder(job.folder))
        box.uid("STORE", uids, "+FLAGS.SILENT", r"(\Deleted)")
        if "UIDPLUS" in box.capabilities:  # a plain EXPUNGE would also remove what the person marked elsewhere
            box.uid("EXPUNGE", uids)


def flag(box: Mailbox, job: jobs.Flag) -> None:
    for _, found in _by_folder(box, job.ids, to_change=True):
        for name, wanted in ((r"(\Seen)", job.read), (r"(\Flagged)", job.flagged)):
            if wanted is not None:
                box.uid("STORE", uid_set(it.uid for it in found), f"{'+' if wanted else '-'}FLAGS.SILENT", name)
