"""Each script in interpreter_cases.txt does what it does with bash and GNU's tools, or is refused."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from runtime.shell.interpreter_support import contents
from runtime.shell.interpreter_support import host as host
from runtime.shell.interpreter_support import run as run

FILES = {
    "t": b"alpha one\nbeta two\ngamma three\nalpha four\n",
    "n": b"x\ny\nz",  # no last newline
    "u": "héllo wörld\n日本語 É\n".encode(),
    "c": b"a,10\r\nb,7\r\n",
    "l": b"caf\xe9,1\nna\xefve,2\nx\n",  # Latin-1
    "b": bytes(range(256)) * 5,
    "p": b"It's a+b.  Yes,  *a\n\n\n  in dent a^\\t\n",
    "tab": b"a\tb\tc\n1\t\t3\n",
    "w": b"pear\nApple\napple\napple\nbeta\n_x\nbeta\n",
    "num": b"10\n9\n-3\n2.5\n1e3\n007\n7\n2K\nabc\n\n1.10\n",
    "s": b"bob,25,x\nann,3.5,y\ncy,100,x\n",
    "j": '[{"b":"é, x","a":1.5},{"b":null,"a":2.5}]'.encode(),
    "e": b"",
    "d/m.py": b"# TODO a\n",
    "d/e/u.py": b"pass # TODO\n",
    "d/.h": b"TODO h\n",
}
ZONE = "Asia/Tokyo"
AS_IN_BASH, REFUSED = (
    section.splitlines()[1:]
    for section in Path(__file__).with_name("interpreter_cases.txt").read_text("utf-8").split("\n## ")
)


def populate(directory):
    for name, content in FILES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    (directory / "fl").symlink_to("t")
    (directory / "dl").symlink_to("d")


@pytest.mark.skipif(sys.platform != "linux", reason="the reference is GNU's tools")
@pytest.mark.parametrize("command", AS_IN_BASH)
def test_a_script_does_what_it_does_in_bash(command, run, host, tmp_path):
    if any(name in command and not shutil.which(name, path=os.defpath) for name in ("jq", "rev")):
        pytest.skip("the real program is not installed")
    populate(host.home)
    populate(reference := tmp_path / "real")
    env = {"PATH": os.defpath, "LC_ALL": "C.UTF-8", "TZ": ZONE}
    real = subprocess.run(
        ["bash", "-c", command], cwd=reference, env=env, stdin=subprocess.DEVNULL, capture_output=True
    )

    outcome = run(command, host, TZ=ZONE)

    assert (outcome.stopped, outcome.stdout, bool(outcome.exit_code)) == (None, real.stdout, bool(real.returncode))
    assert contents(host.home) == contents(reference)


@pytest.mark.parametrize("command", REFUSED)
def test_what_would_differ_is_refused(command, run, host):
    populate(host.home)
    outcome = run(command, host, TZ=ZONE)
    assert outcome.exit_code == 1 and "The real shell has it" in outcome.stopped
