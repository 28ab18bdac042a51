"""Inbox notices in an open conversation. They stay unread, since nobody may be watching the screen."""

from gsv.client import Client, Run
from gsv.protocol import notices
from gsv.protocol.notices import NoticeInfo
from gsv.protocol.signals import NoticePosted, Signal

_TOLD_BY_THE_RUN = ("scheduled", "changed")


class Inbox:
    """Lets each notice that came after the conversation began be shown once."""

    def __init__(self, client: Client) -> None:
        self._client = client
        found = client.call(notices.List(limit=1))
        self.unread_at_start = found.unread
        self._newest_at_start = max((notice.id for notice in found.notices), default=0)
        self._taken: set[int] = set()

    def take(self, notice: NoticeInfo) -> bool:
        is_new = notice.id > self._newest_at_start and notice.id not in self._taken
        self._taken.add(notice.id)
        return is_new

    def missed(self) -> list[NoticeInfo]:
        """Signals are lost during a question, or while the connection is down."""
        return list(filter(self.take, self._client.call(notices.List(unread_only=True)).notices))


class RunWithNotices(Run):
    def __init__(self, inbox: Inbox, client: Client, pid: str, run_id: str, conversation: str, *, queued: bool) -> None:
        super().__init__(client, pid, run_id, conversation, queued=queued)
        self._inbox = inbox

    def _is_ours(self, signal: Signal) -> bool:
        if not isinstance(signal, NoticePosted):
            return super()._is_ours(signal)
        is_asked_here = signal.notice.kind == "approval" and signal.pid == self.pid
        is_new = self._inbox.take(signal.notice)
        return is_new and not is_asked_here and signal.notice.kind not in _TOLD_BY_THE_RUN
