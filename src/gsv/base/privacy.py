"""Whether other users of the host can get at GSV_HOME."""

import os
import shlex
import stat

from gsv.base.home import Home
from gsv.protocol.doctor import Check


def privacy(home: Home) -> Check:
    folder = home.directory
    quoted = shlex.quote(str(folder))
    try:
        found = folder.stat()
    except FileNotFoundError:
        return Check("home", "ok", f"{folder} will be created, private to you.")
    except OSError as error:
        return Check("home", "problem", f"Cannot look at {folder}: {error.strerror}.", "Set another GSV_HOME.")
    if not stat.S_ISDIR(found.st_mode):
        return Check("home", "problem", f"{folder} is not a folder.", "Move it away, or set another GSV_HOME.")
    if found.st_uid != os.geteuid():
        remedy = f"Run gsv as its owner, or run `sudo chown -R {os.geteuid()} {quoted}`."
        return Check("home", "problem", f"{folder} belongs to another user, uid {found.st_uid}.", remedy)
    if found.st_mode & 0o077:
        finding = f"{folder} has the mode {stat.S_IMODE(found.st_mode):o}, which lets other users of this host in."
        return Check(
            "home", "problem", finding, f"Run `chmod 700 {quoted}`. If one may have read it, replace your keys."
        )
    return Check("home", "ok", f"{folder} is private.")
