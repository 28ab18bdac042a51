"""Marks what a mail's styles hide from its reader, so that the converter leaves it out for the model too.

It knows the usual ways only. Text that slips through is outside content, like the rest.
"""

import re
from collections import Counter

_TAG = re.compile(r"<([a-zA-Z]\w*+)(\s[^<>]*+)>")
_ATTRIBUTE = re.compile(r"""\s(class|style)\s*+=\s*+(?:"([^"]*+)|'([^']*+)|(\S++))""", re.IGNORECASE)
_SHEET = re.compile(r"<style\b[^<>]*+>((?:[^<]|<!--)*+)", re.IGNORECASE)
_CLASS = re.compile(r"\.([\w-]+)")
_FRAME = ("html", "body")  # a mail program ignores their styles


def marked(source: str) -> str:
    classes = _hiding_classes(" ".join(_SHEET.findall(source)).replace("<!--", "").replace("-->", ""))

    def tag(found: re.Match[str]) -> str:
        values = {name.lower(): "".join(value) for name, *value in _ATTRIBUTE.findall(found[2])}
        style = _declared(values.get("style", ""))
        by_class = "display" not in style and classes.intersection(values.get("class", "").split())
        is_hidden = (by_class or _hides(style)) and found[1].lower() not in _FRAME
        return f"<{found[1]} hidden{found[2]}>" if is_hidden else found[0]

    return _TAG.sub(tag, source)


def _declared(style: str) -> dict[str, str]:
    pairs = (each.partition(":") for each in style.lower().replace("!important", "").split(";"))
    return {name.strip(): value.strip() for name, _, value in pairs}


def _hides(style: dict[str, str]) -> bool:
    zero = {name for name, value in style.items() if re.fullmatch(r"0(\.0+)?(px|pt|em|%)?", value)}
    is_cut_off = style.get("overflow") == "hidden" and bool(zero & {"max-height", "max-width"})
    return style.get("display") == "none" or "opacity" in zero or is_cut_off


def _hiding_classes(css: str) -> set[str]:
    """A class that a second rule names, or that is hidden only on some screens, may well be shown."""
    uses, found, depth, selector = Counter(_CLASS.findall(css)), set(), 0, ""
    for text, brace in re.findall(r"([^{}]*+)([{}]|$)", css):
        if brace == "{":
            depth, selector = depth + 1, text if depth == 0 else ""
        elif brace == "}":
            if depth == 1 and _hides(_declared(text)):
                found |= {it[1] for each in selector.split(",") if (it := _CLASS.fullmatch(each.strip()))}
            depth = max(0, depth - 1)
    return {name for name in found if uses[name] == 1}
