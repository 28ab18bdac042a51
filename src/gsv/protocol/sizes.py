"""Numbers of bytes, as people write and read them."""

import re


def parse_size_bytes(text: str) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?)\s*(?:([kmgt])i?b?|b)|0", text.strip().lower())):
        raise ValueError(f"{text!r} is not a size. Write it with its unit, as in 200M or 1.5G.")
    return round(float(found[1] or 0) * (1 << 10 * " kmgt".index(found[2] or " ")))


def size_text(count: float) -> str:
    for unit, length in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= length:
            return f"{count / length:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{count:.0f} B"
