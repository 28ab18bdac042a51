"""What the real shell sees of the host, and the command that starts a runner."""

import sys
import sysconfig
from pathlib import Path

from gsv.base.commands.man import manual_folder
from gsv.base.sandbox.bubblewrap import NAMESPACES, program, top_links
from gsv.runtime.shell.real.messages import INSTALLED, LOWER, MERGED, SCRATCH, SYSTEM

GUEST = Path(__file__).with_name("guest")
# Programs need these parts of /etc. The rest may hold the host's secrets.
_ETC = (
    *("alternatives", "ld.so.*", "ssl/certs", "ssl/openssl.cnf", "ssl/cert.pem", "pki/ca-trust", "pki/tls/certs"),
    *("pki/tls/openssl.cnf", "crypto-policies", "ca-certificates", "fonts", "mime.types", "magic", "os-release"),
    *("protocols", "services", "terminfo", "java*", "ImageMagick-*", "libreoffice", "texmf", "groff", "papersize"),
)
_PRIVATE_IN_USR = ("/usr/local/etc", "/usr/local/var", "/usr/local/src", "/usr/src")


def runner_prefix(lower: Path, scratch: Path, installed: Path, home: Path) -> list[str]:
    """The runner sees gsv's code, one mirror, and the system that its sandboxes get. It has no network."""
    bwrap = str(program())
    own_code = {sys.prefix, sys.base_prefix, str(Path(sys.executable).parent), str(Path(bwrap).parent), *sys.path}
    own_code.add(str(manual_folder()))  # in a checkout it lies beside the code
    return [
        *(bwrap, *NAMESPACES, "--hostname", "gsv", "--ro-bind", "/usr", "/usr", "--dev", "/dev", "--dir", "/tmp"),
        # Linux lets the runner mount a new /proc for each sandbox only if it has the host's whole one.
        *("--bind", "/proc", "/proc", "--ro-bind-try", "/etc/ld.so.cache", "/etc/ld.so.cache"),
        *(word for name, target in top_links().items() for word in ("--symlink", target, f"/{name}")),
        *(word for path in sorted(own_code) if _is_apart(path) for word in ("--ro-bind", path, path)),
        *("--ro-bind", str(lower), LOWER, "--bind", str(scratch), SCRATCH, "--dir", MERGED),
        *system_binds(home, SYSTEM),
        *("--bind", str(installed), f"/.gsv{INSTALLED}", "--dir", f"{SYSTEM}{INSTALLED}"),
    ]


def python_program() -> str:
    """Returns where the sandbox has the kernel's interpreter. Its own place may be a home, which is native there."""
    real = Path(sys.executable).resolve()
    return str(real) if real.is_relative_to("/usr") else f"/opt/python/bin/{real.name}"


def _is_apart(path: str) -> bool:
    """Says whether it lies outside /usr, which the runner has anyway, and to which a name such as /bin leads."""
    return path.startswith("/") and path.split("/")[1] not in ("", "usr", *top_links()) and Path(path).exists()


def system_binds(home: Path, root: str) -> list[str]:
    """Puts what a sandbox may see of the host under `root`."""
    binds = {"/usr": "/usr", "/opt/gsv/guest": str(GUEST), "/opt/gsv/libraries": sysconfig.get_path("purelib")}
    binds |= {str(path): str(path) for pattern in _ETC for path in Path("/etc").glob(pattern) if path.exists()}
    if python_program().startswith("/opt/python"):
        binds[python_program()] = str(Path(sys.executable).resolve())
        binds |= {f"/opt/python/{part}": f"{sys.base_prefix}/{part}" for part in ("lib", "lib64", "include")}
    words = [word for goal, source in binds.items() for word in ("--ro-bind-try", source, f"{root}{goal}")]
    for path in (*_PRIVATE_IN_USR, str(home.resolve())):
        if Path(path).is_relative_to("/usr") and Path(path).is_dir():
            words += ["--tmpfs", f"{root}{path}", "--remount-ro", f"{root}{path}"]
    return words
