"""A PDF, page by page. PDFium gives every line as it stands, and anydoc finds the tables."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from itertools import pairwise

import anydoc
import pypdfium2 as pdfium
from pypdfium2 import raw

from gsv.base.documents.outcome import DAMAGED, ENCRYPTED, Unreadable, scan_note
from gsv.base.documents.pdf_raised import Box, with_raised_digits
from gsv.base.documents.raised import RAISED

_STAMP_CHARS = 200  # a scanner may add a line of real text
_POINTS_PER_CHAR = 4  # narrower than most letters, so that a cell does not push the next one aside
_PICTURE_PIXELS = 1568
_FACT = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]")  # a number, or a letter


def markdown(data: bytes) -> str:
    document = _opened(data)
    return "\n\n".join(f"## Page {number + 1}\n\n{_page(document, number)}" for number in range(len(document)))


def picture(data: bytes, number: int) -> bytes:
    page, saved = _opened(data)[number - 1], io.BytesIO()
    page.render(scale=_PICTURE_PIXELS / max(page.get_size())).to_pil().convert("RGB").save(saved, "JPEG", quality=85)
    return saved.getvalue()


def _opened(data: bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unreadable(ENCRYPTED if is_locked else DAMAGED) from error
    document.init_forms()
    return document


def _page(document: pdfium.PdfDocument, number: int) -> str:
    with closing(document[number]) as page:
        if raw.FPDFPage_GetAnnotCount(page) and document.formenv:  # what was typed into a form becomes text
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    with closing(document[number]) as page:
        text = page.get_textpage()
        boxes = [text.get_rect(at) for at in range(text.count_rects())]
        content = with_raised_digits(text, text.get_text_range(), boxes)
        lines = content.replace("\r\n", "\n").replace("\ufffe", "-\n").strip()
        if len(lines) < _STAMP_CHARS and _is_scan(page, bool(lines)):
            return f"{scan_note(number + 1)}\n{lines}".strip()
        if not _has_columns(boxes):
            return lines
        return _with_tables(document, number, lines) or _aligned(text, boxes, lines) or lines


def _is_scan(page: pdfium.PdfPage, has_text: bool) -> bool:
    if not has_text:
        return bool(raw.FPDFPage_CountObjects(page))
    width, height = page.get_size()
    boxes = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return bool(sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) > width * height / 3)


def _has_columns(boxes: list[Box]) -> bool:
    """Whether some runs of text stand side by side, further apart than words do."""
    runs: list[Box] = []
    for box in boxes:  # a raised digit must not leave a gap in its line
        if runs and _share_a_line(last := runs[-1], box) and abs(box[0] - last[2]) < (last[3] - last[1]) * 0.6:
            runs[-1] = last[0], last[1], box[2], last[3]
        else:
            runs.append(box)
    boxes = sorted(runs, key=lambda box: box[1])
    return any(b[1] < a[3] and max(b[0] - a[2], a[0] - b[2]) > a[3] - a[1] for a, b in pairwise(boxes))


def _with_tables(document: pdfium.PdfDocument, number: int, lines: str) -> str | None:
    """Plain lines do not show which cell is empty. But a table is a guess, so it counts only if nothing is lost."""
    with closing(pdfium.PdfDocument.new()) as single:
        single.import_pages(document, [number])
        single.save(saved := io.BytesIO())
    try:
        content = anydoc.to_markdown_bytes(saved.getvalue(), "pdf", ocr="reject")
    except anydoc.ConvertError:
        return None
    is_whole = not Counter(_FACT.findall(lines)) - Counter(_FACT.findall(content))
    return content.strip() if is_whole and "|---" in content and _rows_are_lines(content, lines) else None


def _aligned(text: pdfium.PdfTextPage, boxes: list[Box], lines: str) -> str | None:
    """Gives the same lines with each run of text indented as on the page, so that an empty cell shows as a gap."""
    rows: list[list[Box]] = []
    for box in boxes:
        if not rows or not _share_a_line(rows[-1][-1], box):
            rows.append([])
        rows[-1].append(box)
    margin, laid_out = min(row[0][0] for row in rows), []
    unplaced = "".join(lines.split())
    for row in rows:
        line = ""
        for box in row:
            column = max(len(line) + 1 if line else 0, round((box[0] - margin) / _POINTS_PER_CHAR))
            run = text.get_text_bounded(*box).strip()
            if run != (raised := run.translate(RAISED)) and unplaced.startswith(raised):
                line, run = line + raised, raised
            else:
                line = line.ljust(column) + run
            unplaced = unplaced[len("".join(run.split())) :]
        laid_out.append(line)
    is_same = [line.split() for line in laid_out] == [line.split() for line in lines.splitlines() if line.strip()]
    return "```\n{}\n```".format("\n".join(laid_out)) if is_same else None


def _share_a_line(one: Box, other: Box) -> bool:
    """The smaller of them may be raised."""
    return min(one[3], other[3]) - max(one[1], other[1]) > min(one[3] - one[1], other[3] - other[1]) / 4


def _rows_are_lines(content: str, lines: str) -> bool:
    """anydoc may join a row to the one above, and does not tell a bar in a cell from the cell's edge."""
    rows = (row for row in content.splitlines() if row.startswith("|"))
    return "|" not in lines and not _by_facts(rows) - _by_facts(lines.splitlines())


def _by_facts(lines: Iterable[str]) -> Counter[tuple[str, ...]]:
    return Counter(facts for line in lines if (facts := tuple(_FACT.findall(line))))
