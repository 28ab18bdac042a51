"""What the sandbox must not reach: the host's files, GSV_HOME, environment, processes and loopback."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from services.net.web_site import Site
from support.kernels import Installation
from support.model import shell
from support.person import AGENT_HOME
from support.waiting import eventually

import gsv
from gsv.protocol.shell import Exec

NOBODY = "65534"


def as_ordinary_user(folder):
    """Root drops its rights, in a view of the machine in which everyone may reach the interpreter and the code."""
    if os.getuid() != 0:
        return []
    os.chown(folder, int(NOBODY), int(NOBODY))
    view = []
    for needed in map(Path, (sys.base_prefix, sys.prefix, gsv.__path__[0])):
        closed = next((above for above in reversed(needed.parents) if not above.stat().st_mode & 0o001), None)
        if closed:
            between = [("--dir", str(above)) for above in reversed(needed.parents) if closed in above.parents]
            view += [("--tmpfs", str(closed)), *between, ("--ro-bind", str(needed), str(needed))]
    mounts = [word for words in dict.fromkeys(view) for word in words]
    drop = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
    return ["bwrap", "--dev-bind", "/", "/", *mounts, *drop] if mounts else drop


@pytest.fixture(params=["as the test's user", "as an ordinary user"])
def host(request):
    """Gives a folder of the host, and a function that runs `gsv` there with a key in its environment."""
    folder = Path(tempfile.mkdtemp())
    prefix = as_ordinary_user(folder) if "ordinary" in request.param else []
    installation = Installation(folder / "gsv")
    env = installation.env | {"SOME_API_KEY": "key-in-the-environment"}

    def run(*words):
        done = subprocess.run([*prefix, installation.command, *words], env=env, capture_output=True, text=True)
        return done.stdout + done.stderr

    try:
        run("config", "set", "config/shell/engine", "real")
        yield folder, run
    finally:
        installation.stop()
        subprocess.run(["chmod", "-R", "u+rwX", folder], check=True)
        shutil.rmtree(folder)


@pytest.mark.cold_starts
def test_the_host_is_out_of_reach(host):
    folder, run = host
    (folder / "note").write_text("note-on-the-host")

    def sh(script):
        return run("shell", "-n", "-c", script)

    assert sh("mkdir d; echo saved > d/f; chmod 500 d") + sh("cat d/f") == "saved\n"
    assert sh(f"cat {folder}/note {folder}/gsv/* /etc/shadow 2>&1 | grep -vc 'No such file'") == "0\n"
    assert "key-in-the-environment" not in sh("env; cat /proc/*/environ")
    assert sh("for p in /proc/[0-9]*; do cat $p/comm; done") == "bwrap\nbash\n"
    assert sh("grep CapEff /proc/self/status").split() == ["CapEff:", "0" * 16]
    assert sh("touch /usr/x /etc/x /opt/gsv/guest/x /opt/gsv/libraries/x /dev/x 2>&1 | grep -c Read-only") == "5\n"
    assert sh("for f in /proc/sys/kernel/core_pattern /proc/sysrq-trigger; do [ -w $f ] || echo no; done") == "no\nno\n"
    assert sh("grep -E ' /dev/(null|zero|tty) ' /proc/self/mountinfo | grep -c ' ro,'") == "3\n"
    with Site() as site:
        assert "refused" in sh(f"echo > /dev/tcp/127.0.0.1/{site.server_port}")
        assert site.seen == []


@pytest.mark.usefixtures("real_shell")
def test_the_proxy_keeps_agents_and_administrators_from_the_hosts_loopback(me, model):
    with Site() as site:
        program = f"import urllib.request as r; r.urlopen('{site.url}/hello')"
        model.script(shell(f"python -c {shlex.quote(program)}"), "done")
        assert me.run().state == "idle"
        assert "config/net/allow_private" in me.results()[0]
        assert "config/net/allow_private" in me.call(Exec(f"python -c {shlex.quote(program)}")).output
        assert site.seen == []


@pytest.mark.usefixtures("real_shell")
def test_a_link_to_the_host_leads_nowhere(me, tmp_path):
    (tmp_path / "note").write_text("note-on-the-host")
    me.sh(f"ln -s {tmp_path}/note link; ln -s {tmp_path} folder")
    assert "note-on-the-host" not in me.call(Exec("cat link folder/note; echo x > folder/new")).output
    assert not (tmp_path / "new").exists()


@pytest.mark.usefixtures("real_shell")
def test_one_person_sees_nothing_of_another(me, other):
    me.sh(f"echo mine > note; echo mine > /tmp/note; echo mine > {AGENT_HOME}/note; echo mine > /opt/installed/note")
    assert other.call(Exec("grep -rsl mine /home /var /tmp/ /opt/installed /run")).output == ""


@pytest.mark.usefixtures("real_shell")
def test_nothing_outlives_its_script(me):
    result = me.call(Exec("setsid nohup sleep 4321 > /dev/null 2>&1 &"))
    assert "were ended" in result.output
    eventually(lambda: ["sleep", "4321"] not in [it.info["cmdline"] for it in psutil.process_iter(["cmdline"])])
