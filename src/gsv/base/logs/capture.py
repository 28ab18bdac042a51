"""Sends all that a long-running process says to its log: loggers, standard error, its children's, and a crash."""

import faulthandler
import logging
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from gsv.base.logs.files import LogFile, entry, loss_of, parts
from gsv.base.logs.redaction import remember_environment

_STDOUT, _STDERR = 1, 2
_WAITING_ENTRIES = 10_000
_LINE_BYTES = 2**16
_FLUSH_SECONDS = 2


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Entries also go where standard error went, unless that was the log."""
    remember_environment()
    writer = _Writer(LogFile(path))
    root = logging.getLogger()
    root.addHandler(writer)
    logging.getLogger("gsv").setLevel(logging.INFO)  # below warnings, libraries describe requests
    with pipe_to(writer, "stderr") as pipe:
        originals = {stream: os.dup(stream) for stream in (_STDOUT, _STDERR)}
        for stream in originals:
            os.dup2(pipe.fileno(), stream)
    try:
        yield
    except Exception as error:  # noqa: BLE001 - Python would print it as it is
        root.critical("The program failed", exc_info=error)
        raise SystemExit(1) from None
    finally:
        for stream, original in originals.items():
            os.dup2(original, stream)
            os.close(original)
        for thread in threading.enumerate():
            if thread.name == "gsv-log-stderr":
                thread.join(0.1)  # a child that is still alive keeps the pipe open
        root.removeHandler(writer)
        writer.finish()


def pipe_to(handler: logging.Handler, name: str) -> BinaryIO:
    """Each line written to it becomes an entry, until all its writers have closed it."""
    reading, writing = os.pipe()
    threading.Thread(target=_pump, args=(reading, handler, name), name=f"gsv-log-{name}", daemon=True).start()
    return os.fdopen(writing, "wb")


def _pump(descriptor: int, handler: logging.Handler, name: str) -> None:
    with os.fdopen(descriptor, "rb") as pipe:
        is_line_start = True
        for piece in iter(partial(pipe.readline, _LINE_BYTES), b""):
            whole_words = piece if len(piece) < _LINE_BYTES else piece.rpartition(b" ")[0] + b" [cut]"
            if is_line_start and (text := whole_words.decode(errors="replace").rstrip()):
                handler.handle(entry(name, logging.INFO, text))
            is_line_start = piece.endswith(b"\n")


class _Writer(logging.Handler):
    """Formats and writes in a thread of its own, and drops entries rather than make anyone wait."""

    def __init__(self, file: LogFile) -> None:
        super().__init__()
        self._file = file
        self._echo = None if _is_stderr(file.path) else os.dup(_STDERR)
        self._crash_descriptor = os.dup(_STDERR)
        faulthandler.enable(self._crash_descriptor)  # it writes names of functions, and no values
        self._waiting: queue.Queue[logging.LogRecord | None] = queue.Queue()
        self._dropped = 0
        self._thread = threading.Thread(target=self._serve, name="gsv-log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._waiting.qsize() >= _WAITING_ENTRIES:
            self._dropped += 1
        else:
            self._waiting.put(record)

    def finish(self) -> None:
        self._waiting.put(None)
        self._thread.join(_FLUSH_SECONDS)

    def _serve(self) -> None:
        while record := self._waiting.get():
            self._write(record)
            del record  # its traceback holds whatever the failed code held
            if self._waiting.empty():
                self._report_drops()
        self._report_drops()

    def _report_drops(self) -> None:
        dropped, self._dropped = self._dropped, 0
        if dropped:
            self._write(loss_of(dropped, "they came faster than they could be written"))

    def _write(self, record: logging.LogRecord) -> None:
        try:
            text = self._file.format(record)
        except Exception as error:  # noqa: BLE001 - arguments that do not fit their format must not end all logging
            complaint = f"{type(error).__name__} in logging at {record.pathname}:{record.lineno}"
            text = self._file.format(entry(record.name, record.levelno, complaint))
        self._file.write(text)
        with suppress(OSError):  # the next entry tries again
            descriptor = self._file.open()  # a crash is too sudden for a pipe, and the file may have been rotated
            os.dup2(descriptor, self._crash_descriptor, inheritable=False)
            os.close(descriptor)
        if self._echo is not None:
            with suppress(OSError):  # the terminal has gone
                os.write(self._echo, f"{text}\n".encode())


def _is_stderr(path: Path) -> bool:
    """Any part of the log counts, since another process may have rotated it since it was opened."""
    for part in parts(path):
        with suppress(OSError):
            if os.path.samestat(part.stat(), os.fstat(_STDERR)):
                return True
    return False
