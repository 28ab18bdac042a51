import io
import json
import random
import signal
import zipfile
from base64 import b64decode
from email.message import EmailMessage
from pathlib import Path

import docx
import pptx
import psutil
import pytest
from openpyxl.comments import Comment
from PIL import Image
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table
from support.devices import POLICY, asks, thread_device, use
from support.documents import invoice, package, pdf, saved, word, workbook
from support.model import call

from gsv.base.documents import converter
from gsv.base.tools import read
from gsv.protocol import fs, knowledge
from gsv.protocol.errors import Forbidden, Invalid, NotFound

RED, BLUE = (255, 0, 0), (0, 0, 255)


def text_of(name, data):
    return "\n".join(line.split("\t")[-1] for line in read.of_content(name, data, fs.Read(name)).content.split("\n"))


def test_a_pdf_keeps_its_pages_its_lines_and_its_empty_cells(me):
    me.put("download", invoice())
    for _ in range(2):
        content = me.call(fs.Read("download")).content
        assert "Müller" in content and "|Refund|2026-03-02||€7.00|" in content and "|1,234.50||" in content
    assert text_of("a.pdf", invoice()).endswith("## Page 2\n\nPay by May\nThanks")


@pytest.mark.parametrize("odd", [["hid", ""], ["", "77"], ["pipe", "a|b"]])
def test_a_guessed_table_neither_joins_rows_nor_splits_cells(odd):
    rows = [["What", "Value"], ["one", "1.50"], ["two", "2.50"], odd, ["six", "6.50"], ["ten", "9.50"]]
    SimpleDocTemplate(out := io.BytesIO()).build([Table(rows, colWidths=100, rowHeights=13)])
    lines = [line for line in text_of("a.pdf", out.getvalue()).split("\n")[2:] if line[:3] not in ("|--", "```")]
    second = lines[0].index("Value") - 1
    spaced = [[line[:second].strip(), line[second:].strip()] for line in lines]
    assert rows in ([line[1:-1].split("|") for line in lines], spaced)


def test_what_was_typed_into_a_form_is_read():
    canvas = Canvas(out := io.BytesIO())
    canvas.drawString(50, 700, "Name")
    canvas.acroForm.textfield(name="name", value="Quokka", x=100, y=690)
    canvas.showPage()
    canvas.save()
    assert "Quokka" in text_of("form.pdf", out.getvalue())


def test_reading_on_shows_each_scan_once(me):
    me.put("scan.pdf", pdf("cover", RED, BLUE))
    first = me.call(fs.Read("scan.pdf"))
    second = me.call(fs.Read("scan.pdf", first.lines))
    assert first.truncated and not second.truncated and "## Page 3" in second.content
    for result, colour in ((first, RED), (second, BLUE)):
        assert Image.open(io.BytesIO(b64decode(result.image.data))).getpixel((99, 99)) == pytest.approx(colour, abs=5)


def test_a_long_document_says_where_its_sheets_begin():
    book = workbook(3000)
    book.create_sheet("Totals").append(["sum"])
    data = saved(book)
    offset = int(text_of("a.xlsx", data).rpartition("Totals: ")[2].rstrip("]"))
    assert read.of_content("a.xlsx", data, fs.Read("a.xlsx", offset, 1)).content.split("\n")[0].endswith("## Totals")


def test_a_workbook_shows_dates_hidden_rows_and_formulas_without_a_result():
    book = workbook(2)
    book.active.append(["=SUM(E2:E3)"])
    book.active.row_dimensions[3].hidden = True
    content = text_of("a.xlsx", saved(book))
    assert "## Orders" in content and "| 1 | 2026-03-02 | Customer 1 | 1 | 1.25 |" in content
    assert "=SUM(E2:E3)" in content and "hidden" in content


@pytest.mark.parametrize(
    ("style", "shown"),
    [
        ("0;[Red]0", "-5"),
        ("0;[Red]-0", "-5"),
        ("0_);[Red](0)", "(5)"),
        ("0;[Red]\\-0", "-5"),
        ('0 "€";[Red]0 "€"', "-5 €"),
        ('"$"0;[Red]"$"-0', "$-5"),
        ("[$€-407]0;[Red][$€-407]0", "-€5"),
    ],
)
def test_an_amount_keeps_its_sign_where_only_a_colour_shows_it(style, shown):
    book = workbook(0)
    book.active.cell(2, 1, -5).number_format = style
    assert f"| {shown} |" in text_of("a.xlsx", saved(book))


@pytest.mark.parametrize("comment", ["", "<office:annotation><text:p>why</text:p></office:annotation>"])
def test_an_open_document_sheet_gives_iso_dates(comment):
    spaces = (f'xmlns:{it}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"' for it in ("office", "table", "text"))
    content = (
        f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet><table:table><table:table-row>"
        f'<table:table-cell office:value-type="date" office:date-value="2026-01-02">{comment}<text:p>02/01/26</text:p>'
        "</table:table-cell></table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"
    )
    data = package({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content})
    assert "| 2026-01-02 |" in text_of("a.ods", data)
    assert text_of("a.ods", data).startswith("[Comments on cells are left out.]") == bool(comment)


@pytest.mark.parametrize("damage", [{}, {"xl/worksheets/sheet2.xml": "<worksheet><sheetData><row></c>"}])
def test_a_damaged_or_missing_sheet_is_named(damage):
    book = workbook(1)
    book.create_sheet("Totals").append(["sum"])
    with zipfile.ZipFile(io.BytesIO(saved(book))) as whole:
        members = {name: whole.read(name) for name in whole.namelist() if not name.endswith("sheet2.xml")}
    content = text_of("a.xlsx", package(members | damage))
    assert content.startswith("[The sheet Totals is damaged") and "Customer 0" in content


def test_a_sheet_tells_where_it_begins_and_gives_its_comments():
    book = workbook(1)
    sheet = book.create_sheet("Sums")
    sheet["A2"], sheet["D5"], sheet["C6"], sheet["D6"] = "", 3, "sum", "=D5*2"
    sheet["D5"].comment = Comment("Ask\nKim", "me")
    content = text_of("a.xlsx", saved(book))
    assert "[The first value of the sheet Sums is in D5.]" in content and "sheet Orders" not in content
    assert "|  | 3 |\n" in content and content.endswith("| sum | =D5*2 |\n\n[Comments on cells:]\nSums!D5: Ask Kim")


def open_text(body, master=""):
    names = ("office", "style", "text", "drawing")
    spaces = " ".join(
        f'xmlns:{it.removesuffix("ing")}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"' for it in names
    )
    styles = "".join(
        f'<style:style style:name="{name}"><style:text-properties style:text-position="{at}"/></style:style>'
        for name, at in (("up", "super 58%"), ("level", "0% 100%"))
    )
    members = {
        "mimetype": "application/vnd.oasis.opendocument.text",
        "content.xml": f"<office:document-content {spaces}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:text><text:p>{body}</text:p></office:text></office:body></office:document-content>",
        "styles.xml": f"<office:document-styles {spaces}><office:master-styles><style:master-page>{master}"
        "</style:master-page></office:master-styles></office:document-styles>",
    }
    return text_of("a.odt", package(members))


def test_an_open_document_keeps_raised_digits_and_its_header_and_names_its_charts():
    body = '1<text:span text:style-name="level">0</text:span><text:span text:style-name="up">3</text:span>'
    header = "<style:header><text:p>Invoice<text:tab/>12</text:p></style:header>"
    assert open_text(body, header) == "10³\n\n[In headers and footers:]\nInvoice 12"
    assert open_text("a<draw:frame><draw:object/></draw:frame>").startswith("[Charts and other")


def test_rich_text_keeps_raised_digits_and_names_its_header():
    assert text_of("a.rtf", rb"{\rtf1 10{\super\f0 -3} 2\super 4\nosupersub 5\super\nosupersub 6\par}") == "10⁻³ 2⁴56"
    assert text_of("a.rtf", rb"{\rtf1{\header Invoice\par}Dear Kim\par}").startswith("[The headers and footers")


@pytest.mark.parametrize(("name", "lost"), [("changes.doc", "headers"), ("amounts.xls", "hidden rows")])
def test_an_old_format_names_what_it_leaves_out(name, lost):
    assert f"leaves out {lost}" in by_libreoffice(name).partition("\n")[0]


def by_libreoffice(name):
    return text_of(name, (Path(__file__).parent / "libreoffice" / name).read_bytes())


@pytest.mark.parametrize("name", ["amounts.ods", "amounts.xls"])
def test_other_workbooks_keep_the_sign_that_only_a_colour_shows(name):
    content = by_libreoffice(name)
    for row in ("red | -45.10", "blue | -45.10", "euro | -45.10 €", "signed | -45.10", "brackets | (45.10)"):
        assert f"| {row} |" in content
    assert "| positive | 45.10 |" in content and "-45.10 |" in content.partition("| commented |")[2]


@pytest.mark.parametrize("name", ["changes.doc", "changes.rtf"])
def test_a_tracked_deletion_does_not_run_into_what_replaced_it(name):
    assert "Due in ~~30~~14 days" in by_libreoffice(name)


def test_a_path_in_rich_text_is_no_deletion():
    assert "deleted" in text_of("a.rtf", rb"{\rtf1 C:\\deleted\par}")


def test_raised_digits_do_not_join_the_number_before_them():
    letter = docx.Document()
    line = letter.add_paragraph("10")
    line.add_run("-3").font.superscript = True
    line.add_run(" 25")
    assert text_of("a.docx", saved(letter)) == "10⁻³ 25"


def test_a_letter_keeps_its_header():
    letter = docx.Document(io.BytesIO(word("Dear Kim")))
    letter.sections[0].header.paragraphs[0].text = "Invoice\t12"
    assert text_of("a.docx", saved(letter)) == "Dear Kim\n\n[In headers and footers:]\nInvoice 12"


def test_slides_are_numbered_even_without_a_title():
    deck = pptx.Presentation()
    for title in ("One", ""):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, f"body{title}"
    assert text_of("a.pptx", saved(deck)) == "# Slide 1\n\n## One\n\n- bodyOne\n\n# Slide 2\n\n- body"


def test_mail_comes_with_its_attachments():
    mail = EmailMessage()
    mail["Subject"] = "Grüße"
    mail.set_content("Café", charset="latin-1")
    mail.add_attachment(invoice(), "application", "pdf", filename="invoice.pdf")
    content = text_of("a.eml", mail.as_bytes())
    assert content.startswith("Subject: Grüße\n\nCafé\n\n# Attachment: invoice.pdf") and "1,234.50" in content


def test_the_other_kinds():
    cell = {"cell_type": "code", "source": ["6 *", " 7"], "outputs": [{"output_type": "stream", "text": ["42"]}]}
    assert text_of("a.ipynb", json.dumps({"cells": [cell]}).encode()).endswith("6 * 7\n```\n\nOutput:\n```\n42\n```")
    assert text_of("a.rtf", rb"{\rtf1\ansi caf\'e9\par}") == text_of("a.docx", word("café")) == "café"
    space = "urn:oasis:names:tc:opendocument:xmlns"
    content = (
        f'<o:document-content xmlns:o="{space}:office:1.0" xmlns:t="{space}:text:1.0">'
        "<o:body><o:text><t:p>café</t:p></o:text></o:body></o:document-content>"
    )
    odt = package({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})
    assert text_of("a.odt", odt) == "café"
    assert text_of("a.pdf", b"Not found") == "Not found"


def test_a_file_that_cannot_be_read_gets_its_cause(me):
    cases = {"a.pdf": (pdf("x", encrypt="pw"), "encrypted"), "b.pdf": (invoice()[:300], "damaged")}
    cases |= {"c.docx": (word("x")[:999], "damaged"), "d.ipynb": (b"{", "damaged")}
    cases |= {"e.rtf": (rb"{\rtf1 {\b Total} \} 12", "damaged"), "f.rtf": (rb"{\rtf1 {\pict\bin1 }} 12", "damaged")}
    for name, (data, cause) in cases.items():
        me.put(name, data)
        for request in (fs.Read(name), fs.Search("x", name)):
            with pytest.raises(Invalid, match=f"{name} is {cause}"):
                me.call(request)
    assert me.call(fs.Search("quokka")).matches == []


def test_damage_anywhere_gives_text_or_a_refusal():
    chance = random.Random(1)
    for name, data in [("a.pdf", invoice()), ("a.xlsx", saved(workbook(3)))] * 10:
        at = chance.randrange(10, len(data))
        try:
            assert text_of(name, data[:at] + chance.randbytes(20) + data[at + 20 :])
        except Invalid as error:
            assert "damaged" in str(error)


def test_a_conversion_that_runs_out_of_time_is_named_and_the_next_gets_its_own_text(monkeypatch):
    text_of("a.docx", word("before the alarm"))
    worker, send = psutil.Process(converter.workers._idle[0].pid), converter.frames.send
    assert set(worker.environ()).isdisjoint({"PATH", "GSV_HOME"})

    def ring(pipe, *request):
        pipe.write(bytes(16) + (2**21).to_bytes(4) + bytes(2**20))  # more than a pipe holds, so a fork is reading
        worker.children()[0].send_signal(signal.SIGALRM)

    monkeypatch.setattr(converter.frames, "send", ring)
    with pytest.raises(Invalid, match="took over 60 s"):
        text_of("a.docx", word("slow"))
    monkeypatch.setattr(converter.frames, "send", send)
    assert text_of("a.docx", word("after the alarm")) == "after the alarm"


def test_the_cache_goes_by_content_and_opens_nothing_to_others(me, other, monkeypatch):
    me.put("a.docx", data := word("first"))
    path = me.call(fs.Read("a.docx")).path
    with monkeypatch.context() as patch:
        patch.delattr(type(converter.workers), "ask")
        me.put("copy.docx", data)
        assert "first" in me.call(fs.Read("copy.docx")).content
        with pytest.raises((Forbidden, NotFound)):
            other.call(fs.Read(path))
    me.put("a.docx", word("second"))
    assert "second" in me.call(fs.Read("a.docx")).content


@pytest.mark.parametrize("verdict", ["ask", "deny"])
def test_a_read_policy_holds_for_converted_text(me, model, verdict):
    me.put("health/a.docx", word("quokka allergy"))
    path = me.call(fs.Read("health/a.docx")).path
    rule = {"match": "fs.read", "when": {"argPrefix": {"path": path}}, "action": verdict}
    me.set(POLICY, json.dumps({"rules": [rule]}))
    folder = path.rpartition("/")[0]
    for step in (call("Read", path=path), call("Search", query="quokka", path=folder)):
        model.script(step, *(["done"] if verdict == "deny" else []))
        pid = me.spawn()
        assert bool(me.run(pid=pid).pending_hil) == (verdict == "ask")
        assert "allergy" not in str(me.results(pid))


def test_search_gives_the_lines_that_read_shows(me):
    me.put("in/a.PDF", invoice())
    me.put("in/b.docx", word("Müller"))
    first, second = me.call(fs.Search("Müller", "in")).matches
    assert "Müller" in me.call(fs.Read(first.path, first.line - 1, 1)).content and second.path.endswith("b.docx")
    assert me.call(fs.Search("endobj", "in")).matches == []


def test_a_device_reads_and_searches_documents_and_asks_before_one_with_a_key(me, model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (work := tmp_path / "work").mkdir()
    (work / "a.pdf").write_bytes(invoice())
    (work / "b.docx").write_bytes(word("Refund ghp_" + "a1" * 18))
    with thread_device(me, "box", work):
        assert "1,234.50" in use(me, model, "Read", path="a.pdf")
        found = use(me, model, "Search", query="Refund")
        assert "€7.00" in found and "a1a1" not in found
        assert "endobj" not in use(me, model, "Search", query="endob")
        assert asks(me, model, "Read", path="b.docx")


def test_wiki_search_follows_documents(me):
    def found(query):
        return [(hit.title, hit.snippet) for hit in me.call(knowledge.Search(query)).hits]

    me.put("knowledge/orders.xlsx", saved(workbook(5000)))
    me.put("knowledge/locked.pdf", pdf("x", encrypt="pw"))
    [(title, snippet)] = found("4999")
    assert title == "orders" and "Customer 4999" in snippet and found("locked")
    me.put("knowledge/orders.xlsx", saved(workbook(2)))
    assert not found("4999") and found("customer")
    me.call(fs.Delete("knowledge/orders.xlsx"))
    assert not found("customer")
