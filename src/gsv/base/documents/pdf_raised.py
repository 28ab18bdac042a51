"""Finds the digits of a PDF's page that stand above their line."""

import re
from bisect import bisect_left
from ctypes import c_double
from itertools import pairwise

import pypdfium2 as pdfium
from pypdfium2 import raw

from gsv.base.documents.raised import RAISED

Box = tuple[float, float, float, float]  # left, bottom, right, top

_LEAST_RISE = 0.15  # of the height of what stands before
_BREAK = re.compile(r"\r\n *(?=\S)")
_RAISABLE = re.compile(r"[-+\N{MINUS SIGN}0-9]")


def with_raised_digits(text: pdfium.PdfTextPage, content: str, boxes: list[Box]) -> str:
    """`content` is the page's whole text. Asking about each digit is slow, so the runs' boxes are looked at first."""
    if not any(_is_raised_beside(*pair) for pair in pairwise(boxes)):
        return content
    chars = list(content)
    wide = [at for at, char in enumerate(content) if char > "\uffff"]  # PDFium counts these twice

    def index(at: int) -> int:
        return int(raw.FPDFText_GetCharIndexFromTextIndex(text, at + bisect_left(wide, at)))

    base, end = 0, -1  # the character that the last raised run stands beside, and where that run ends
    for found in _RAISABLE.finditer(content):
        at = before = found.start()
        while before and content[before - 1].isspace():
            before -= 1
        if not before:
            continue
        goes_on = before == end
        base = base if goes_on else before - 1
        if _stands_above(text, index(base), index(before - 1), index(at)):
            chars[at], end = found[0].translate(RAISED), at + 1
            if not goes_on:  # PDFium may take the step up for a new line
                chars[before:at] = [""] * (at - before)
            if (after := _BREAK.match(content, end)) and _is_level(text, index(base), index(after.end())):
                chars[end : end + 2] = "" if after[0].endswith(" ") else " ", ""  # and the step down too
    return "".join(chars)


def _is_raised_beside(before: Box, box: Box) -> bool:
    height = max(before[3] - before[1], box[3] - box[1])
    return abs(box[0] - before[2]) < height and before[1] + _LEAST_RISE * height < box[1] < before[3] + height


def _stands_above(text: pdfium.PdfTextPage, base: int, previous: int, char: int) -> bool:
    if min(base, previous, char) < 0 or raw.FPDFText_GetCharAngle(text, char) > 0:
        return False
    _, bottom, _, top = text.get_charbox(base, loose=True)
    left, own_bottom, _, own_top = text.get_charbox(char, loose=True)
    height, gap = top - bottom, left - text.get_charbox(previous, loose=True)[2]
    rise = (_baseline(text, char) - _baseline(text, base)) / (height or 1)
    return bool(abs(gap) < height / 3 and _LEAST_RISE < rise < 0.7 and own_top - own_bottom < height * 1.01)


def _is_level(text: pdfium.PdfTextPage, one: int, other: int) -> bool:
    return other >= 0 and abs(_baseline(text, one) - _baseline(text, other)) < 1


def _baseline(text: pdfium.PdfTextPage, char: int) -> float:
    raw.FPDFText_GetCharOrigin(text, char, c_double(), y := c_double())
    return y.value
