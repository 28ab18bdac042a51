import json
import re
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.devices import POLICY, asks, thread_device, use

from gsv.device import secrecy
from gsv.device.shell import confinement, writable
from gsv.protocol import driver, oversight
from gsv.protocol.shell import Exec

pytestmark = pytest.mark.skipif(confinement.available() != "landlock", reason="needs Landlock")

SHOW = "cat ~/.ssh/id_ed25519; printenv OPENAI_API_KEY"
BOTH = "dummy-file\ndummy-variable"
CLOSED = """.ssh/id_ed25519 .aws/credentials .config/gh/hosts.yml .some-new-tool/login .bashrc .cargo/credentials.toml
    .local/share/keyrings/login .cache/huggingface/token code/other/.env dotfiles/netrc keys/cloud""".split()  # noqa: SIM905
OPEN = ["notes.txt", ".gitconfig", ".cargo/bin/tool", ".cache/pip/wheel", "code/other/main.py", ".tool/bin/run"]


@pytest.fixture(autouse=True)
def home(own_home, tmp_path, monkeypatch):
    """It is not in a temporary folder, as far as commands can tell."""
    monkeypatch.setattr(writable, "_TEMPORARY", (tempfile.mkdtemp(dir=tmp_path),))
    monkeypatch.delenv("TMPDIR", raising=False)
    home = Path.home()
    for name in CLOSED + OPEN:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("dummy-file\n" if name in CLOSED else "ordinary\n")
    (home / ".netrc").symlink_to("dotfiles/netrc")
    (home / ".npmrc").write_text("//registry.example/:_authToken=dummy-file\n")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-variable")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(home / "keys/cloud"))
    monkeypatch.setenv("PATH", str(home / ".tool/bin"), prepend=":")
    return home


@pytest.fixture
def unasked(me):
    me.set(POLICY, json.dumps({"rules": [{"match": "shell.exec", "when": {"target": "device"}, "action": "auto"}]}))


def test_a_granted_command_sees_no_credentials_and_is_told_how_to_ask(me, model, box):
    me.call(oversight.AddGrant("command", SHOW, target="box"))
    said = use(me, model, "Shell", input=SHOW)
    assert "dummy" not in said
    assert "`credentials: true`" in said
    for _ in range(2):  # it cannot be remembered
        me.answer(asks(me, model, "Shell", input=SHOW, credentials=True), remember="always")
        assert me.results()[-1] == BOTH


def test_an_approved_command_and_a_persons_own_see_them_but_a_remembered_one_does_not(me, model, box):
    assert me.call(Exec(SHOW, target="box")).output.strip() == BOTH
    me.answer(asks(me, model, "Shell", input=SHOW), remember="always")
    assert me.results()[-1] == BOTH
    assert "dummy" not in use(me, model, "Shell", input=SHOW)


@pytest.mark.parametrize("covers", [True, False])
def test_logins_are_closed_and_what_builds_need_is_open(me, model, box, home, unasked, covers):
    sandbox = box.machine.landlock
    sandbox._can_cover = covers and sandbox._can_cover
    said = use(me, model, "Shell", input=f"cd; cat {' '.join(CLOSED + OPEN)} .npmrc .netrc /proc/$PPID/environ")
    assert ("dummy" in said, said.count("ordinary")) == (False, len(OPEN))
    use(me, model, "Shell", input="cd ~/.cache; mv huggingface moved; cd huggingface; mv token t; ln token l")
    assert [path.name for path in (home / ".cache/huggingface").iterdir()] == ["token"]
    assert use(me, model, "Shell", input="echo x > .env && cat .env") == "x"


def test_a_home_that_is_the_workspace_keeps_its_logins_and_loses_no_write_in_silence(me, model, home, unasked):
    with thread_device(me, "box", home):
        assert "dummy" not in use(me, model, "Shell", input=f"mv .ssh s; cat s/* .bashrc; {SHOW}")
        assert "Exit status 1" in use(me, model, "Shell", input="echo x >> .bashrc")
    assert (home / ".bashrc").read_text() == "dummy-file\n"


def test_a_workspace_in_a_hidden_folder_is_open(me, model, home, unasked):
    with thread_device(me, "box", home / ".config/editor"):
        said = use(me, model, "Shell", input="echo ordinary > f; cat f ../gh/hosts.yml")
    assert ("ordinary" in said, "dummy" in said) == (True, False)


def test_the_key_agent_is_out_of_reach(me, model, box, unasked, monkeypatch):
    if not box.machine.landlock._can_cover:
        pytest.skip("needs mount namespaces")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as agent:
        agent.bind(path := f"{folder}/agent")
        agent.listen()
        monkeypatch.setenv("SSH_AUTH_SOCK", path)
        script = f"""{sys.executable} -c 'import socket; print(socket.socket(1).connect_ex("{path}") == 0)'"""
        assert me.call(Exec(script, target="box")).output == "True\n"
        assert use(me, model, "Shell", input=script).startswith("False")


def test_input_for_a_command_with_credentials_always_asks_and_a_poll_never(me, model, box, unasked):
    def session():
        return re.search(r"sessionId (\S+)\.", me.results()[-1])[1]

    use(me, model, "Shell", input="bash", yieldMs=1)
    assert "dummy" not in use(me, model, "Shell", input=f"{SHOW}\n\x04", sessionId=session())
    me.answer(asks(me, model, "Shell", input="bash", yieldMs=1, credentials=True))
    use(me, model, "Shell", input="", sessionId=session(), yieldMs=1)
    for _ in range(2):
        me.answer(asks(me, model, "Shell", input="echo $OPENAI_API_KEY\n", sessionId=session()), remember="always")
        assert "dummy-variable" in me.results()[-1]


def test_an_ordinary_failure_does_not_suggest_credentials(me, model, box, unasked):
    assert use(me, model, "Shell", input="echo 1 test failed; false").endswith("failed\n[Exit status 1]")


def test_a_device_that_cannot_confine_asks_unless_the_command_is_harmless(me, model, work, unasked, monkeypatch):
    monkeypatch.setattr(confinement, "available", lambda: "unavailable")
    monkeypatch.setattr("gsv.services.devices.shell._exposes_kernel", lambda _: False)  # as on another machine
    with thread_device(me, "box", work):
        assert use(me, model, "Shell", input="pwd") == str(work)
        me.answer(asks(me, model, "Shell", input=SHOW), "deny")
    with thread_device(me, "box", work, unconfined=True):
        said = use(me, model, "Shell", input=SHOW)
    assert ("dummy-file" in said, "dummy-variable" in said) == (True, False)


def test_a_device_from_an_older_release_always_asks(me, model, box, unasked):
    examine = box.machine.handlers[driver.Examine]
    box.machine.handlers[driver.Examine] = lambda request: replace(examine(request), can_withhold=False)
    assert "upgrade" in asks(me, model, "Shell", input="pwd").pending_hil.rule


def test_variables_are_told_apart_by_name_and_by_value():
    secret = dict.fromkeys(("GH_TOKEN", "PGPASSWORD", "AWS_ACCESS_KEY_ID", "SSH_AUTH_SOCK", "MYSQL_PWD"), "x")
    secret |= {"DATABASE_URL": "postgres://me:dummy@db/app", "SERVICE": "a1B2" * 8}
    plain = dict.fromkeys(("PATH", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_0", "LANG"), "x")
    plain |= {"HTTPS_PROXY": "http://proxy:3128", "GITHUB_SHA": "a1" * 20, "VIRTUAL_ENV": "/srv/app/.venv"}
    assert {name for name, value in (secret | plain).items() if secrecy.is_secret_variable(name, value)} == set(secret)
