"""Splits a byte stream into the payloads of its server-sent events."""

from codecs import BOM_UTF8

from gsv.models.errors import Failure

MAX_EVENT_BYTES = 8 * 2**20


class EventSplitter:
    """Works on bytes, so a character that is split between two chunks needs no care."""

    def __init__(self) -> None:
        self._partial_line = bytearray()
        self._data_lines: list[bytes] = []
        self._data_bytes = 0
        self._ended_with_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if self._ended_with_cr:
            chunk = chunk.removeprefix(b"\n")
        self._ended_with_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        unfinished = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
        if lines and self._partial_line:
            lines[0] = bytes(self._partial_line) + lines[0]
            self._partial_line.clear()
        self._partial_line += unfinished

        payloads = []
        for line in lines:
            if line:
                self._read_field(line)
            elif self._data_lines:
                payloads.append(b"\n".join(self._data_lines))
                self._data_lines.clear()
                self._data_bytes = 0
        _check_size(self._data_bytes + len(self._partial_line))
        return payloads

    def finish(self) -> list[bytes]:
        """Returns the last event, if the server left out its closing blank line."""
        self._ended_with_cr = False
        return self.feed(b"\n\n")

    def _read_field(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        if name == b"error":  # older llama.cpp servers
            value = b'{"error":' + value + b"}"
        elif name.removeprefix(BOM_UTF8) != b"data":
            return
        self._data_lines.append(value.strip())
        self._data_bytes += len(line)
        _check_size(self._data_bytes)


def _check_size(event_bytes: int) -> None:
    if event_bytes > MAX_EVENT_BYTES:
        raise Failure(f"it sent an event of more than {MAX_EVENT_BYTES >> 20} MiB", kind="endpoint")
