"""Removes secrets from what a server sends back."""

import html
import json
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

SHORTEST_SECRET = 8  # removing a shorter one would damage ordinary text
_REMOVED = "[secret]"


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
        spellings = {each for secret in secrets if len(secret) >= SHORTEST_SECRET for each in _spellings(secret)}
        self._spellings = sorted(spellings, key=len, reverse=True)

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, _REMOVED)
        return text

    def data(self, data: bytes) -> bytes:
        for spelling in self._spellings:
            data = data.replace(spelling.encode(), _REMOVED.encode())
        return data

    def value(self, value: object) -> object:
        """Every string of a JSON value."""
        match value:
            case str():
                return self.text(value)
            case list():
                return [self.value(item) for item in value]
            case dict():
                return {self.text(name): self.value(item) for name, item in value.items()}
        return value
