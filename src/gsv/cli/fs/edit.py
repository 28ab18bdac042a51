import os
import shlex
import shutil
import signal
import stat
import tempfile
from argparse import Namespace
from pathlib import Path, PurePosixPath

from gsv.base.commands.declare import Option, action
from gsv.cli.fs.remote import describe, fetch
from gsv.cli.host import Host
from gsv.protocol import fs
from gsv.protocol.errors import Invalid, NotFound, SyscallError, error_for


def _current(host: Host, path: str) -> fs.Upload:
    """Returns the file as an upload that succeeds only while it is unchanged."""
    try:
        entry = describe(host, path)
    except NotFound:
        return fs.Upload(path, if_version="")
    content = fetch(host, entry.path)
    return fs.Upload(
        entry.path, data=content.data, executable=bool(entry.mode & stat.S_IXUSR), if_version=content.version
    )


def _run_editor(copy: Path) -> None:
    import subprocess

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C belongs to the editor
    try:
        status = subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "editor", copy])
    finally:
        signal.signal(signal.SIGINT, before)
    if status:
        raise Invalid(f"`{editor}` ended with status {status}, so nothing was saved. EDITOR chooses another.")


@action(Option("path", metavar="PATH", help="a native file, which may be new"))
def edit(host: Host, args: Namespace) -> None:
    """Edit a native file in $VISUAL or $EDITOR.

    If the file changes meanwhile, it is left alone, and your edit is kept on
    this machine.
    """
    upload = _current(host, args.path)
    original = upload.data
    copy = Path(tempfile.mkdtemp(prefix="gsv-edit-")) / (PurePosixPath(upload.path).name or "file")
    copy.write_bytes(original)
    try:
        _run_editor(copy)
        upload.data = copy.read_bytes()
        result = host.call(fs.Put(files=[upload])) if upload.data != original else fs.PutResult(0, 0)
    except SyscallError as error:
        if copy.read_bytes() == original:
            shutil.rmtree(copy.parent)
            raise
        remedy = shlex.join(["gsv", "fs", "put", "--open", str(copy), upload.path])
        raise error_for(error.code, f"{error}\nYour edit is kept in {copy}\nTo save it anyway: {remedy}") from error
    shutil.rmtree(copy.parent)
    host.report(result, f"Saved {upload.path}." if result.count else "Nothing was changed.")
