"""Which files a listing or a search may draw on."""

from gsv.protocol.oversight import Verdict
from gsv.runtime.fs.permissions import READ
from gsv.runtime.fs.view import View


def read_verdict(files: View, path: str) -> Verdict:
    """Judges a read of the file by capabilities, modes, shares, mounts and the policy."""
    try:
        place, _ = files.existing(path)
    except OSError:
        return "deny"
    if not (files.ctx.caller.can("fs.read") and files.permissions.allows(place, READ)):
        return "deny"
    return files.ctx.judge(files.action("fs.read", place.path)).verdict
