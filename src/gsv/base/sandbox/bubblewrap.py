"""Whether this host can make a sandbox over an overlay."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

TOP_LINKS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
APPARMOR_REMEDY = (
    "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }'"
    " | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
)

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
# A process that is started with these may mount overlays, and start sandboxes on them.
NAMESPACES = ("--unshare-user", "--unshare-net", "--unshare-uts", "--uid", "0", "--gid", "0", "--cap-add", "ALL")
_PROBE = (
    'cd /tmp && mkdir l u w m && mount -t overlay -o lowerdir=l,upperdir=u,workdir=w,userxattr overlay m && "$0"'
    " --unshare-user --unshare-pid --ro-bind / / --proc /proc true"
)


def program() -> str | None:
    return shutil.which("bwrap", path=f"{os.environ.get('PATH', '')}:/usr/bin")


@cache
def obstacle() -> str | None:
    """Says why no sandbox can run here, and what to do about it. It starts a sandbox to find out."""
    if sys.platform != "linux":
        return "The real shell needs Linux. Run gsv in a Linux container or virtual machine to get it."
    if (bwrap := program()) is None:
        return "bubblewrap is not installed. Install it, as with `sudo apt install bubblewrap`, and restart gsv."
    if not Path("/bin").is_symlink() or not Path("/usr/bin/bash").exists():
        return "The real shell needs bash and its tools under /usr. Run gsv in a container to get it."
    command = [bwrap, *NAMESPACES, "--dev-bind", "/", "/", "--tmpfs", "/tmp", "/usr/bin/bash", "-c", _PROBE, bwrap]
    probe = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if probe.returncode == 0:
        return None
    if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
        return f"AppArmor keeps bubblewrap from working. Run this, and restart gsv: {APPARMOR_REMEDY}"
    cause = probe.stderr.strip().partition("\n")[0]
    if any(Path(sign).exists() for sign in ("/.dockerenv", "/run/.containerenv")):
        return f"This container forbids the sandbox ({cause}). Start it with the options in gsv's compose.yaml."
    return f"bubblewrap cannot make a sandbox here ({cause}). It needs Linux 5.11 or newer, with user namespaces on."


def top_links() -> dict[str, str]:
    return {name: str(Path("/", name).readlink()) for name in TOP_LINKS if Path("/", name).is_symlink()}
