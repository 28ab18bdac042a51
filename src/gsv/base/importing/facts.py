"""The facts in another assistant's memory file."""

import re

from gsv.base.outline import one_line, outline

_HERMES_SEPARATOR = re.compile(r"^§[ \t]*$", re.M)
_NOT_PROSE = re.compile(r"<!--.*?-->|^```.*?^```|\A\s*# [^\n]*memory[^\n]*", re.S | re.M | re.I)  # the last is a title
_PLACEHOLDER = re.compile(r"\(.*\)|\*?This file (stores|is automatically) .*")  # as in nanobot's empty file


def facts_in(text: str, product: str) -> list[str]:
    if product == "Hermes":
        return [fact for entry in _HERMES_SEPARATOR.split(text) if (fact := one_line(entry))]
    lines = ((line.under, one_line(line.raw)) for line in outline(_NOT_PROSE.sub("", text)) if line.kind == "fact")
    return [f"{under}: {fact}" if under else fact for under, fact in lines if not _PLACEHOLDER.fullmatch(fact)]
