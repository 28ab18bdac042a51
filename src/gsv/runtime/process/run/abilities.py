"""What providers have said of their models, kept for a while so that a run seldom waits to ask."""

import logging
from functools import partial

from msgspec.structs import replace

from gsv.base.clock import DAY_MS
from gsv.kernel.kernel import Kernel
from gsv.models import listing
from gsv.models.client import ModelClient
from gsv.models.endpoint import Credentials, Endpoint
from gsv.models.errors import ModelError
from gsv.models.listing import Listed
from gsv.models.transport import AllowAddress

log = logging.getLogger(__name__)

_MINUTE_MS = 60_000
# The other providers list only names. Ollama may be started again with another window, and must load the model.
_KEPT_MS = dict.fromkeys(("anthropic", "openrouter", "groq", "mistral"), DAY_MS) | {"ollama": _MINUTE_MS}
_OWN_SERVER_MS = 10 * _MINUTE_MS  # it too may be started again with another window
_ASKING_SECONDS = 5
_MOST_KEPT = 256


class Abilities:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._known: dict[tuple[str, str, Credentials], tuple[Listed, int]] = {}
        self._stated: dict[tuple[str, str, Credentials], tuple[int, int]] = {}  # a window, and until when it holds

    def note_window(self, endpoint: Endpoint, tokens: int) -> None:
        """Remembers the window that a server named when it refused a prompt."""
        if len(self._stated) == _MOST_KEPT:
            self._stated.clear()
        self._stated[_key(endpoint)] = tokens, self._kernel.clock.now_ms() + DAY_MS

    def stated_window(self, endpoint: Endpoint) -> int | None:
        tokens, until = self._stated.get(_key(endpoint), (None, 0))
        return tokens if until > self._kernel.clock.now_ms() else None

    async def of(self, endpoint: Endpoint, allow_address: AllowAddress | None, needs_window: bool) -> Listed:
        """A provider that cannot be asked has said nothing. If it is down, the model call reports that."""
        unknown, now = Listed(endpoint.model), self._kernel.clock.now_ms()
        otherwise = _OWN_SERVER_MS if needs_window and not endpoint.is_hosted else None
        if (kept_ms := _KEPT_MS.get(endpoint.provider, otherwise)) is None:
            return unknown
        listed, until = self._known.get(key := _key(endpoint), (unknown, 0))
        if until > now:
            return listed
        hurried = endpoint if endpoint.provider == "ollama" else replace(endpoint, timeout_seconds=_ASKING_SECONDS)
        try:
            fetch = partial(self._kernel.service(ModelClient).fetch, hurried, allow_address)
            listed = await listing.described(endpoint, fetch) or unknown
        except ModelError as error:
            log.info("Nothing was learned about %s: %s", endpoint.model, error.cause)
            kept_ms = _MINUTE_MS if endpoint.provider in _KEPT_MS else kept_ms  # another server may have no list
        if len(self._known) == _MOST_KEPT:
            self._known.clear()
        self._known[key] = listed, now + kept_ms
        return listed


def _key(endpoint: Endpoint) -> tuple[str, str, Credentials]:
    return endpoint.url, endpoint.model, endpoint.credentials
