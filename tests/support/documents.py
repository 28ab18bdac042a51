"""Documents, as the usual libraries write them."""

import io
import zipfile
from datetime import date


def saved(document):
    document.save(out := io.BytesIO())
    return out.getvalue()


def pdf(*pages, **options):
    """A page is some lines of text, or a colour for a scan."""
    from PIL import Image
    from reportlab.lib.utils import ImageReader
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(out := io.BytesIO(), **options)
    for page in pages:
        if isinstance(page, tuple):
            canvas.drawImage(ImageReader(Image.new("RGB", (60, 85), page)), 0, 0, 595, 842)
        else:
            for number, line in enumerate(page.split("\n")):
                canvas.drawString(50, 800 - 16 * number, line)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def invoice():
    from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

    rows = [["Item", "Date", "Debit", "Credit"], ["Big bolt", "2026-03-01", "1,234.50", ""]]
    rows += [["Refund", "2026-03-02", "", "€7.00"], ["Washer", "2026-03-03", "2.00", ""]]
    story = [
        Paragraph("Invoice for Müller"),
        Table(rows, colWidths=100),
        PageBreak(),
        Paragraph("Pay by May<br/>Thanks"),
    ]
    SimpleDocTemplate(out := io.BytesIO()).build(story)
    return out.getvalue()


def word(text):
    import docx

    document = docx.Document()
    document.add_paragraph(text)
    return saved(document)


def workbook(rows):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.title = "Orders"
    book.active.append(["Order", "Day", "Customer", "Count", "Amount"])
    for number in range(rows):
        book.active.append([number, date(2026, 3, 1 + number % 28), f"Customer {number}", number % 7, number + 0.25])
    return book


def package(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()
