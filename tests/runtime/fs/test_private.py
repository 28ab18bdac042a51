"""What a person has closed to their agents stays closed, whatever it is copied with."""

import pytest

from gsv.protocol import fs
from gsv.protocol.errors import Forbidden
from gsv.protocol.shell import Exec

HOME = "/home/user"
SET_UP = "echo secret > diary.md; chmod 600 diary.md; echo hello > open.md; mkdir -p box/in; echo secret > box/in/f"


@pytest.fixture
def agent(me):
    me.sh(f"{SET_UP}; chmod 700 box")
    with me.token_client(uid=1001) as client:
        yield client


def mode(me, path):
    return me.call(fs.List(path)).entry.mode


def test_no_way_of_copying_opens_a_private_file(me, agent):
    for script, made in {
        "cp diary.md a": "a",
        "cp -p diary.md knowledge/b": "knowledge/b",
        "echo old > c; cp diary.md c": "c",
        "cp box/in/f /tmp/d": "/var/tmp/1000/d",
        "cp -r box/in e": "e/f",
        "sed -i.orig s/x/y/ diary.md": "diary.md.orig",
        "gzip -k diary.md": "diary.md.gz",
        "tar cf t.tar diary.md box": "t.tar",
        "mkdir out; tar xf t.tar -C out": "out/diary.md",
        "cat diary.md > g": "g",
        "cat box/in/f | tee h": "h",
        "echo old > i; cat diary.md >> i": "i",
        "text=$(cat diary.md); echo $text > j": "j",
        """python -c 'f = open("k", "w"); f.write(open("diary.md").read()); f.close()'""": "k",
        "umask 077; echo secret > l": "l",
        "umask 077; mkdir m": "m",
        "mkdir -m 700 n": "n",
        "mkdir -p --mode=700 o/p": "o/p",
        "mv box/in/f q": "q",
        "mv box/in r": "r",
    }.items():
        me.sh(script)
        assert not mode(me, made) & 0o077, script
        with pytest.raises(Forbidden):
            agent.call(fs.Read(made if made.startswith("/") else f"{HOME}/{made}"))
    assert agent.call(fs.Search("secret", "/")).matches == []
    assert mode(me, "out/box") == 0o700


def test_a_scan_that_reads_ahead_still_notices_a_private_file(me, agent):
    me.sh("mkdir many; for n in $(seq 100 250); do echo $n > many/$n; done; cp diary.md many/240")
    me.sh("cat many/* > all")
    assert mode(me, "all") == 0o600


@pytest.mark.usefixtures("emulated_shell")
def test_what_is_open_stays_open(me, agent):
    me.sh("cp diary.md a; cp open.md b; echo new > c")
    me.sh("sed -i s/l/L/ diary.md open.md")
    me.call(fs.Edit("box/in/f", "secret", "still secret"))
    assert [mode(me, path) for path in ("b", "c", "open.md", "box/in/f", "diary.md")] == [0o640] * 4 + [0o600]
    agent.sh(f"umask 022; echo mine > note; cp note {HOME}/knowledge/a; cat note > {HOME}/knowledge/b")
    me.sh("cat /home/agent/note > knowledge/c")
    assert [mode(me, f"knowledge/{name}") for name in "abc"] == [0o660] * 3


def test_chmod_opens_and_closes_a_whole_folder(me, agent):
    me.sh("chmod -R go-rwx box")
    assert [mode(me, path) for path in ("box", "box/in", "box/in/f")] == [0o700, 0o700, 0o600]
    me.sh("chmod -R g+rX box")
    assert [mode(me, path) for path in ("box", "box/in", "box/in/f")] == [0o750, 0o750, 0o640]


@pytest.mark.usefixtures("emulated_shell")
def test_a_flag_that_would_be_ignored_is_refused(me, agent):
    for script in ("mkdir -m u=rwx d", "mkdir -Z d", "chmod -v 600 open.md", "umask -S", "umask 077; umask 022"):
        assert me.call(Exec(script)).exit_code == 1, script
    assert me.sh("ls") == "box\ncontext.d\ndiary.md\nknowledge\nopen.md\n"


def test_knowledge_that_is_made_again_is_the_agents_to_write(me, agent):
    for script in ("mkdir knowledge", "mkdir -p knowledge/deep", "mkdir notes; mv notes knowledge"):
        me.sh("rm -r knowledge")
        me.sh(script)
        agent.put(f"{HOME}/knowledge/note.md", "learnt")
    me.sh("mkdir -p other/knowledge; rm -r knowledge; mkdir -m 700 knowledge")
    assert (mode(me, "other/knowledge"), mode(me, "knowledge")) == (0o750, 0o700)


def test_a_share_leaves_out_what_is_closed_inside_it(me, other, agent):
    me.sh("mkdir ours; mv diary.md box open.md ours")
    me.call(fs.Share("ours", "other"))
    ours = f"{HOME}/ours"
    for name in ("diary.md", "box", "box/in/f", "box/missing"):
        with pytest.raises(Forbidden):
            other.call(fs.Read(f"{ours}/{name}"))
    for script in (f"chmod 644 {ours}/diary.md", f"mv {ours}/diary.md .", f"mv {ours}/box ."):
        assert other.call(Exec(script)).status == "failed", script
    assert other.call(fs.Search("secret", ours)).matches == []
    assert len(other.call(fs.List(ours, recursive=True)).entries) == 3

    other.sh(f"echo gift > mine; chmod 600 mine; cp mine {ours}/gift")
    assert other.sh(f"cat {ours}/open.md {ours}/gift") == "hello\ngift\n"
    me.call(fs.Share("ours/box", "other"))
    assert other.cat(f"{ours}/box/in/f") == "secret\n"
