"""Takes secrets out of log text: those that this process has handled by value, and any other by its shape."""

import os
import re
from urllib.parse import unquote

from gsv.base.scrubbing import REMOVED, known_secrets, remember

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.S)
_URL = re.compile(r"(?<=\w://)\S+")
_URL_PARTS = re.compile(r"(?:[^/]*@)?(?P<place>\[[\w:.%]+\](?::\d+)?|[\w.-]+(?::\d+)?)?(?P<rest>[^@]*)")
_QUOTED = r"""b?(?:"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)"""
_AFTER_A_NAME = re.compile(
    rf"""(?P<name>(?:password|passwd|passphrase|secret|token|key|invite)["']? ?[:=] ?)(?:{_QUOTED}|[^\s&]+)"""
    rf"""|(?P<header>(?:authorization|cookie)["']? ?[:=,] ?)(?:{_QUOTED}|.+)"""
    r"|(?P<scheme>\bbearer )\S+",
    re.I,
)
_PREFIXED = re.compile(r"gsv_[a-z]{4,7}_[\w-]{16,}|\bsk-[\w-]{8,}|(?<!\d)\d{5,15}(?::|%3A)[\w-]{30,}")
_LONG_WORD = re.compile(r"[A-Za-z0-9_+-]{20,}")
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|HEADERS|DATABASE_URL)$")
_INSIDE_A_VARIABLE = re.compile(r"://[^:/]*:(.+)@|=([^,&]+)")  # a URL's password; a header's or parameter's value


def redacted(text: str) -> str:
    text = _URL.sub(_host_alone, known_secrets().text(text))
    text = _PREFIXED.sub(REMOVED, _PRIVATE_KEY.sub(REMOVED, text))
    text = _AFTER_A_NAME.sub(lambda found: (found["name"] or found["header"] or found["scheme"]) + REMOVED, text)
    return _LONG_WORD.sub(lambda word: REMOVED if _looks_random(word[0]) else word[0], text)


def remember_environment() -> None:
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name):
            for secret in (value, *map("".join, _INSIDE_A_VARIABLE.findall(value))):
                remember(secret)
                remember(unquote(secret))


def _host_alone(after_scheme: re.Match[str]) -> str:
    """A webhook's path is its password, and nothing tells it from another path."""
    url = after_scheme[0].rstrip(".,:;'\")>")
    parts = _URL_PARTS.fullmatch(url)
    if parts is None:
        return REMOVED
    rest = parts["rest"] if parts["rest"] in ("", "/", "/ws") else "/…"
    return f"{parts['place'] or ''}{rest}{after_scheme[0][len(url) :]}"


def _looks_random(word: str) -> bool:
    """Names in code lack digits or capitals, and our ids have only 16 digits in a row."""
    if not any(map(str.isdigit, word)) or not any(map(str.isalpha, word)):
        return False
    return word not in (word.lower(), word.upper()) or max(map(len, re.split("[_+-]", word))) >= 20
