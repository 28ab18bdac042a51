"""Inbox notices in an open conversation. They stay unread, since nobody may be watching the screen."""

from gsv.base.commands.text import one_line
from gsv.cli.chat.session import Session
from gsv.protocol import notices
from gsv.protocol.notices import NoticeInfo

_TOLD_BY_THE_RUN = ("scheduled", "changed", "remembered")
_TITLE_CHARS, _TEXT_CHARS = 200, 400


def notice_line(notice: NoticeInfo) -> str:
    text = one_line(notice.text)
    more = f" (see `gsv inbox read {notice.id}`)" if len(text) > _TEXT_CHARS or notice.files else ""
    return f"[inbox] {one_line(notice.title, _TITLE_CHARS)}: {one_line(text, _TEXT_CHARS)}{more}"


class Inbox:
    """The notices that came after the conversation began, less those that the chat shows in its own way."""

    def __init__(self, session: Session) -> None:
        self._session = session
        found = session.client.call(notices.List(limit=1))
        self.unread_at_start = found.unread
        self._newest_at_start = max((notice.id for notice in found.notices), default=0)
        self._taken: set[int] = set()

    def is_news(self, notice: NoticeInfo) -> bool:
        """It is true at most once for a notice."""
        pid = self._session.pid
        is_new = notice.id > self._newest_at_start and notice.id not in self._taken
        self._taken.add(notice.id)
        if is_new and notice.kind == "approval":
            asked_here = self._session.questions()
            return notice.source != pid and all(approval.pid != notice.source for approval in asked_here)
        return is_new and not (notice.kind in _TOLD_BY_THE_RUN and notice.source == pid)

    def missed(self) -> list[NoticeInfo]:
        """Signals are lost while the connection is down."""
        return list(filter(self.is_news, self._session.client.call(notices.List(unread_only=True)).notices))
