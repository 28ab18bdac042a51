"""Words that the kernel's questions and the clients share."""

FILE_VERBS = {
    "fs.read": "read",
    "fs.search": "search",
    "fs.write": "change",
    "fs.edit": "change",
    "fs.delete": "delete",
}


def quoted(text: str, most: int = 70, *, keep_end: bool = False) -> str:
    """Others wrote the text, so it can neither end the quotation nor add a line."""
    line = " ".join("".join(each if each.isprintable() else " " for each in text[:2000]).split())
    if len(line) > most:
        line = f"…{line[1 - most :]}" if keep_end else f"{line[: most - 1]}…"
    return "“" + line.replace("“", '"').replace("”", '"') + "”"
