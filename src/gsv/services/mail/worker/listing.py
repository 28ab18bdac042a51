"""The newest messages that match a query."""

from datetime import datetime

from gsv.protocol import mail
from gsv.services.mail import jobs
from gsv.services.mail.worker import headers
from gsv.services.mail.worker.mailbox import INBOX, Mailbox

_EVERYWHERE = ("all", "anywhere")


def newest(box: Mailbox, job: jobs.List) -> mail.ListResult:
    lists = [_of_folder(box, name, job) for name in _folders(box, job)]
    messages = [message for it in lists for message in it.messages]
    if len(lists) > 1:
        messages.sort(key=lambda it: datetime.fromisoformat(it.date), reverse=True)
    return mail.ListResult(messages[: job.limit], sum(it.total for it in lists))


def ordinary_folders(box: Mailbox) -> list[str]:
    if everything := box.labelled():
        return [everything]
    names = [it.name for it in box.folders()]
    left_out = {*box.emptied(names), *box.marked("\\all"), *box.marked("\\flagged")}  # the last two only repeat others
    return [name for name in names if name not in left_out]


def _folders(box: Mailbox, job: jobs.List) -> list[str]:
    typed = job.query.folder
    if typed is None:
        return ordinary_folders(box) if job.everywhere else [INBOX]
    if typed.lower() in _EVERYWHERE:
        return ordinary_folders(box)
    return [name] if box.has(name := box.folder(typed).name) else []


def _of_folder(box: Mailbox, name: str, job: jobs.List) -> mail.ListResult:
    folder = box.open(name)
    found, total = [] if job.query.choices else box.fetch_last(folder, job.limit, headers.SECTION), folder.length
    if job.query.choices or any("\\deleted" in it.flags for it in found):
        uids = box.search(job.query.choices)
        found, total = box.fetch(uids[-job.limit :], headers.SECTION), len(uids)
    return mail.ListResult([headers.summary(box, folder, it) for it in reversed(found)], total)
