"""Queues notices and answers for channels, in the transaction that produces them."""

from msgspec.structs import replace

from gsv.kernel.notices import NoticeListener, Undo
from gsv.kernel.store.transaction import Tx
from gsv.protocol.notices import NoticeInfo
from gsv.protocol.proc import PERSONAL
from gsv.protocol.sched import CommandTarget
from gsv.runtime.process.state.inbox import Run
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor
from gsv.server.channels.messengers import undoing
from gsv.services.deliveries import channels, queue
from gsv.services.deliveries.interface import Message
from gsv.services.schedules import schedules


class NoticeForwarder(NoticeListener):
    def notice_posted(self, tx: Tx, owner_uid: int, notice: NoticeInfo, streak: str | None, undo: Undo) -> None:
        if not (own := channels.of_owner(tx, owner_uid)):
            return
        approval_id = streak if notice.kind == "approval" else None
        message = Message(
            notice.text, notice.title, _is_markdown(tx, notice), notice.kind, notice.id, approval_id, notice.files
        )
        for_chats = message
        if undo and any(channel.is_chat for channel in own):  # a button takes the place of the last line's command
            undoing.offer(tx, notice.id, undo)
            for_chats = replace(message, text=notice.text.rpartition("\n")[0], can_undo=True)
        for channel in own:
            if channel.id != notice.source:  # the notice says that this channel fails
                queue.queue(tx, channel, for_chats if channel.is_chat else message)


def _is_markdown(tx: Tx, notice: NoticeInfo) -> bool:
    """Models write Markdown. What a script prints is plain text, whose stars and underscores must stay."""
    if notice.kind not in ("result", "message"):
        return False
    schedule = schedules.readable(tx, notice.source)
    return not (schedule and isinstance(schedule.plan.target, CommandTarget))


class AnswerForwarder(Supervisor):
    def run_ended(self, tx: Tx, process: Process, run: Run, ending: Ending) -> None:
        """Forwards the answer, also of a run that delegated work wakes. A call's answer belongs to its caller."""
        if process.setup.profile != PERSONAL or run.origin.purpose == "call":
            return
        for channel_id in run.origin.reply_to:
            channel = channels.by_id(tx, channel_id)
            if channel and channel.owner_uid == process.owner_uid and (answer := _answer(run, ending)):
                queue.queue(tx, channel, replace(answer, is_answer=True))


def _answer(run: Run, ending: Ending) -> Message | None:
    if ending.status != "ok":
        title = "The run failed" if ending.status == "error" else "The run was stopped"
        return Message(str(ending.error), title, files=ending.files)
    if ending.text.strip() or ending.files:
        return Message(ending.text, is_markdown=True, files=ending.files)
    return Message("The agent finished without an answer.") if run.origin.is_chat else None
