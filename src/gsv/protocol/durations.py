"""Durations as people type them."""

import re

_SPELLINGS = {
    1: "ms millisecond",
    1000: "s sec second",
    60_000: "m min minute",
    3_600_000: "h hr hour",
    86_400_000: "d day",
    604_800_000: "w wk week",
}
_UNIT_MS = {
    word + ending: ms
    for ms, words in _SPELLINGS.items()
    for word in words.split()
    for ending in (("", "s") if len(word) > 1 else ("",))
}
_PART = re.compile(rf"([0-9]{{1,12}}(?:\.[0-9]+)?)\s*({'|'.join(_UNIT_MS)})(?![a-z])\s*")


def parse_duration_ms(text: str) -> int:
    """Parses a duration such as `90s`, `1h30m` or `2D`. A bare number counts milliseconds."""
    typed = text.strip().lower()
    if re.fullmatch(r"[0-9]{1,15}", typed):
        return int(typed)
    if not typed or _PART.sub("", typed):
        raise ValueError(f"{text!r} is not a duration. Write it as 500ms, 60s, 1h30m or 7d.")
    return round(sum(float(amount) * _UNIT_MS[unit] for amount, unit in _PART.findall(typed)))


def format_duration(milliseconds: int) -> str:
    parts = []
    for unit in ("d", "h", "m", "s", "ms"):
        count, milliseconds = divmod(milliseconds, _UNIT_MS[unit])
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"
