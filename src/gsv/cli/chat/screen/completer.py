"""Completion while typing: /commands, @files, and the files of this machine after /attach."""

import heapq
import re
from collections.abc import Iterable
from concurrent.futures import Future, wait

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from gsv.base.commands.text import harmless
from gsv.cli.chat import commands
from gsv.cli.chat.feed import Feed
from gsv.cli.chat.session import Session

_MOST_FILES = 50
_LISTING_S = 3


def matching(paths: Iterable[str], typed: str) -> list[str]:
    """Paths that begin with it come first, then names that do, and shorter before longer."""
    wanted = typed.lower()

    def rank(path: str) -> tuple[bool, bool, int, str]:
        lowered = path.lower()
        return not lowered.startswith(wanted), not lowered.rpartition("/")[2].startswith(wanted), len(path), path

    return heapq.nsmallest(_MOST_FILES, (path for path in paths if wanted in path.lower()), key=rank)


class ChatCompleter(Completer):
    """The files are listed once for a message, by the feed's thread."""

    def __init__(self, session: Session, feed: Feed) -> None:
        self._session, self._feed = session, feed
        self._files: Future[list[str]] | None = None

    def forget_files(self) -> None:
        self._files = None

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if re.fullmatch(r"/[a-z]*", typed):
            for name, command in commands.offered_in(self._session).items():
                if f"/{name}".startswith(typed):
                    yield Completion(f"/{name}", -len(typed), display_meta=command.summary)
        elif typed.startswith("/attach "):
            rest = Document(typed.removeprefix("/attach "))
            yield from PathCompleter(expanduser=True).get_completions(rest, complete_event)
        elif mention := re.search(r"(?:^|\s)@(\S*)\Z", typed):
            for path in matching(self._listed(), mention[1]):
                name = f'"{path}"' if " " in path else path
                yield Completion(f"{name} ", -len(mention[1]), display=harmless(path))

    def _listed(self) -> list[str]:
        """A folder that the person may not list, or not in time, offers nothing."""
        files = self._files = self._files or self._feed.submit(self._session.files)
        return files.result() if wait([files], _LISTING_S).done and not files.exception() else []
