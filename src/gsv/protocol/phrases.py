"""Words that the kernel's questions and the clients share."""

from typing import NamedTuple

RUNTIME_NOTE = "\n\n[Runtime note: "  # this begins each note that the kernel adds to a tool's result
FILE_VERBS = {
    "fs.read": "read",
    "fs.search": "search",
    "fs.write": "change",
    "fs.edit": "change",
    "fs.delete": "delete",
}


class WorkingFolder(NamedTuple):
    """The device and the folder that a person works in, whose names go without saying there."""

    device_id: str
    folder: str

    def path(self, path: str) -> str:
        """Shortens a path of this device, with or without the device's name."""
        local = path.removeprefix(f"{self.device_id}:")
        return local.removeprefix(f"{self.folder}/") if local != self.folder else "."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def plain_path(path: str) -> str:
    """A file's name cannot pose as a line of ours."""
    return path if path.isprintable() else ascii(path)


def quoted(text: str, most: int = 70, *, keep_end: bool = False) -> str:
    """Others wrote the text, so it can neither end the quotation nor add a line."""
    line = " ".join("".join(each if each.isprintable() else " " for each in text[:2000]).split())
    if len(line) > most:
        line = f"…{line[1 - most :]}" if keep_end else f"{line[: most - 1]}…"
    return "“" + line.replace("“", '"').replace("”", '"') + "”"
