"""Removes secrets from what a server sends back, and remembers them so that logs can do the same."""

import html
import json
import threading
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus

SHORTEST_SECRET = 8  # removing a shorter one would damage ordinary text
REMOVED = "[secret]"

_MOST_REMEMBERED = 500
_REMEMBERED_CHARS = 500
_remembered: dict[str, None] = {}  # the one used longest ago comes first
_remembering = threading.Lock()


def _spellings(secret: str) -> Iterator[str]:
    in_json = json.dumps(secret)[1:-1]
    yield from (secret, in_json, in_json.replace("/", r"\/"), html.escape(secret))
    yield from (quote(secret), quote(secret, safe=""), quote_plus(secret), quote_plus(secret, safe="/?:@"))
    for shift in range(3):  # within base64, only the characters that its neighbours do not affect
        shifted = bytes(shift) + secret.encode()
        for encode in (b64encode, urlsafe_b64encode):
            yield encode(shifted).decode()[(shift * 4 + 2) // 3 : len(shifted) * 4 // 3]


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        secrets = list(secrets)
        for secret in secrets:
            remember(secret)
        spellings = {each for secret in secrets if len(secret) >= SHORTEST_SECRET for each in _spellings(secret)}
        self._spellings = sorted(spellings, key=len, reverse=True)

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, REMOVED)
        return text

    def data(self, data: bytes) -> bytes:
        for spelling in self._spellings:
            data = data.replace(spelling.encode(), REMOVED.encode())
        return data

    def value(self, value: object) -> object:
        match value:
            case str():
                return self.text(value)
            case list():
                return [self.value(item) for item in value]
            case dict():
                return {self.text(name): self.value(item) for name, item in value.items()}
        return value


def remember(secret: str) -> None:
    if len(secret) >= SHORTEST_SECRET:
        with _remembering:
            _remembered[secret[:_REMEMBERED_CHARS]] = _remembered.pop(secret[:_REMEMBERED_CHARS], None)
            if len(_remembered) > _MOST_REMEMBERED:
                del _remembered[next(iter(_remembered))]


def known_secrets() -> Scrubber:
    """Returns the secrets that this process has handled lately."""
    with _remembering:
        secrets = frozenset(_remembered)
    return _scrubber_of(secrets)


_scrubber_of = lru_cache(maxsize=1)(Scrubber)
