import pytest
from server.console.visitor import signed_in
from support.model import shell

from gsv.base.sandbox import bubblewrap
from gsv.protocol.doctor import Examine
from gsv.protocol.shell import Status, StatusResult
from gsv.protocol.storage import DropStorage, GetStorage

REMEDY = "Install bubblewrap."


def test_the_prompt_says_which_shell_it_is_and_stays_small(me, model, each_shell):
    me.chat("hi")
    [request] = model.requests
    assert len(request.raw) <= 5000
    prompt = request.messages[0]["content"]
    assert ("real bash" in prompt, "emulated" in prompt) == (each_shell == "real", each_shell == "emulated")


def test_each_library_that_the_prompt_names_can_be_imported(me, model, real_shell):
    me.chat("hi")
    names = model.requests[0].messages[0]["content"].partition("python (")[2].partition(")")[0]
    assert "pandas" in names
    me.sh(f"python -c 'import {names}'")


@pytest.mark.parametrize(
    ("wanted", "obstacle", "expected", "health"),
    [
        ("auto", None, StatusResult("real", None), "ok"),
        ("auto", REMEDY, StatusResult("emulated", REMEDY), "warning"),
        ("real", REMEDY, StatusResult("real", REMEDY), "problem"),
        ("emulated", REMEDY, StatusResult("emulated", None), "ok"),
    ],
)
def test_the_doctor_and_the_console_give_the_remedy(me, monkeypatch, wanted, obstacle, expected, health):
    monkeypatch.setattr(bubblewrap, "obstacle", lambda: obstacle)
    me.set("config/shell/engine", wanted)
    assert me.call(Status()) == expected
    [check] = [check for check in me.call(Examine(host=False)).checks if check.name == "shell"]
    assert (check.status, check.remedy) == (health, expected.obstacle)
    shown = signed_in(me).page("/settings/health").get_element_by_id("shell").text_content()
    assert (REMEDY in shown, "emulated" in shown) == (bool(expected.obstacle), expected.engine == "emulated")


def test_a_person_sees_and_frees_what_they_and_their_agents_installed(me, other, model, real_shell):
    install = "mkdir /opt/installed/.lib; head -c 1000000 /dev/zero > /opt/installed/.lib/x"
    me.sh(install)
    other.sh(install)
    model.script(shell(install))
    me.run()
    assert me.call(GetStorage()).installed_bytes >= 2_000_000
    assert me.call(DropStorage("installed")).installed_bytes == 0
    model.script(shell("ls -A /opt/installed"))
    me.run()
    assert (me.sh("ls -A /opt/installed"), me.results()[-1]) == ("", "[No output]")
    assert other.sh("ls /opt/installed/.lib") == "x\n" and other.call(GetStorage()).installed_bytes >= 1_000_000
