"""The life of a child process, which is started as `python -m WORKER DIRECTORY [MODEL]`.

It fetches and serves one model, writes reports to standard output, and exits when standard input closes.
"""

import os
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import BinaryIO, NoReturn

import msgspec

from gsv.models.errors import ModelError
from gsv.models.local.kind import ModelKind
from gsv.models.local.library import Library
from gsv.models.local.names import UnusableModelError
from gsv.models.local.reports import Failed, Progress, Report
from gsv.protocol.remedies import how_to_add

_PROGRESS_INTERVAL_SECONDS = 0.1


class Reporter:
    def __init__(self, channel: BinaryIO) -> None:
        self._channel = channel
        self._label = ""
        self._next_due = 0.0

    def send(self, report: Report) -> None:
        self._channel.write(msgspec.json.encode(report) + b"\n")
        self._channel.flush()

    def progress(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.label != self._label or now >= self._next_due:
            self._label, self._next_due = progress.label, now + _PROGRESS_INTERVAL_SECONDS
            self.send(progress)


def host(kind: ModelKind, directory: str, model: str | None = None) -> None:
    reporter = Reporter(_take_stdout())
    library = Library(kind, Path(directory), reporter.progress)
    threading.Thread(target=_exit_with_parent, args=[library], daemon=True).start()
    try:
        _serve_forever(kind, library, model, reporter)
    except (ModelError, ImportError, OSError) as error:
        traceback.print_exc()
        reporter.send(_explain(kind, error))


def _serve_forever(kind: ModelKind, library: Library, model: str | None, reporter: Reporter) -> None:
    serve = kind.import_server()  # first, so that nothing is downloaded without the extra
    name, path = library.obtain(model)
    reporter.progress(Progress(f"Loading {name}", 0, None))
    with serve(name, path) as served:
        reporter.send(served)
        threading.Event().wait()


def _explain(kind: ModelKind, error: ModelError | ImportError | OSError) -> Failed:
    if isinstance(error, UnusableModelError):
        return Failed(error.kind, error.cause, kind.how_to_name)
    if isinstance(error, ModelError):
        return Failed(error.kind, error.cause, f"{error.advice} {kind.use_a_provider}".lstrip())
    if isinstance(error, ImportError):
        return Failed(
            "setup",
            "The embedded model's libraries are not installed.",
            f"It needs the `{kind.extra}` extra ({error}). {how_to_add(kind.extra)} {kind.use_a_provider}",
        )
    return Failed("setup", f"Could not prepare the embedded model: {error}")


def _take_stdout() -> BinaryIO:
    """Keep standard output for reports. Whatever the libraries print goes to the log."""
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return channel


def _exit_with_parent(library: Library) -> NoReturn:
    try:
        os.read(sys.stdin.fileno(), 1)  # nothing is ever sent: this returns when the kernel's end closes
        library.discard_partial_files()
    finally:
        os._exit(0)  # an orderly exit would wait for the download or generation in hand
