"""What the parsers and their callers agree on."""

import re

MAX_TEXT_BYTES = 16 * 2**20
MAX_SECONDS = 60
MAX_MEMORY_BYTES = 2 * 2**30

SCAN_NOTE = re.compile(r"\[Page ([1-9]\d{0,5}) is a scan\. Read shows it as a picture\.\]")
# How the notes begin that stand for a chapter or an attachment which could not be read.
GAP_NOTE = re.compile(r"\n(?:\\?[(\[]Part \d+ of the book|\[It is |\[A scan\. )|\A.Part \d+ of the book")
ENCRYPTED = "is encrypted. Ask for a copy without a password."
DAMAGED = "is damaged, or is not a kind of document that can be read. Ask for another copy."
OVERSIZED = "is too large once unpacked. Split it, or take what you need with a script."


class Unreadable(Exception):
    """Its text follows the file's name in a sentence."""


def scan_note(page: int) -> str:
    return f"[Page {page} is a scan. Read shows it as a picture.]"
