from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import quote, urlencode

from aiohttp import web

from gsv.protocol.proc import DEFAULT_CONVERSATION

if TYPE_CHECKING:
    from gsv.server.console.page_request import PageRequest

Handler = Callable[["PageRequest"], Awaitable[web.StreamResponse]]
Group = Literal["You", "Agents", "Connections", "Administration"]  # only administrators see the last

_FORM_BYTES = 8 * 2**20
_PUBLIC_FORM_BYTES = 16 * 2**10


class Page(NamedTuple):
    method: str
    path: str
    handler: Handler
    is_public: bool
    max_bytes: int


class MenuEntry(NamedTuple):
    position: int  # the lowest comes first, and a phone shows the first four outside "More"
    section: str
    icon: str  # an SVG path in a square of 24
    is_advanced: bool = False  # it is folded away for a member


class Tab(NamedTuple):
    """A page of the Settings section. Its template extends settings_frame.html."""

    position: int  # within its group
    label: str
    path: str
    group: Group = "Agents"


class Pages(list[Page]):
    def __init__(self, menu: MenuEntry | None = None, tabs: Sequence[Tab] = ()) -> None:
        self.menu, self.tabs = menu, tabs

    def get(self, path: str, *, public: bool = False) -> Callable[[Handler], Handler]:
        """The handler must change nothing, since any site can link to it."""
        return self._adder("GET", path, public, 0)

    def post(self, path: str, *, public: bool = False, max_bytes: int = _FORM_BYTES) -> Callable[[Handler], Handler]:
        return self._adder("POST", path, public, _PUBLIC_FORM_BYTES if public else max_bytes)

    def _adder(self, method: str, path: str, public: bool, max_bytes: int) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.append(Page(method, path, handler, public, max_bytes))
            return handler

        return add


def link(base: str, /, *segments: object, **query: object) -> str:
    """Segments and values are escaped, and empty values are left out."""
    given = urlencode({name: value for name, value in query.items() if value}, safe="/:")
    return "/".join([base, *(quote(str(segment), safe=":") for segment in segments)]) + (given and f"?{given}")


def chat_link(pid: str, conversation_id: str = DEFAULT_CONVERSATION, **query: object) -> str:
    return link("/chat", pid, c=conversation_id != DEFAULT_CONVERSATION and conversation_id, **query)
