import codecs
import re

import pytest
from support.model import call, shell
from support.person import AGENT_HOME

from gsv.protocol.accounts import CreateAccount
from gsv.protocol.config import UnsetConfig
from gsv.protocol.proc import Assignment, Context, ContextFile, Search


def left_out(person, **options):
    return {part.source: part.omitted for part in person.call(Context(**options)).parts if part.omitted}


def test_the_model_gets_exactly_what_is_shown_in_layer_and_name_order(me, model):
    me.set("config/ai/context.d/50-site.md", "site")
    for path in (f"{AGENT_HOME}/context.d/9.md", f"{AGENT_HOME}/context.d/10.md", "~/context.d/00.md"):
        me.put(path, "text")
    me.put(f"{AGENT_HOME}/context.d/notes.txt", "not context")
    pid = me.spawn(assignment=Assignment([ContextFile("b.md", "two"), ContextFile("a.md", "one")]))
    me.chat("go", pid)
    shown = me.call(Context(pid))
    assert shown.prompt == model.requests[0].system
    assert re.findall(r"^\[(\w+)\.context:(.*)\]$", shown.prompt, re.MULTILINE)[3:] == [
        ("system", "50-site.md"),
        ("profile", "00-role.md"),
        ("home", "10.md"),
        ("home", "9.md"),
        ("owner", "00.md"),
        ("process", "a.md"),
        ("process", "b.md"),
    ]
    assert ("owner", "/home/user/context.d/00.md", 4) in [(part.layer, part.source, part.size) for part in shown.parts]


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_a_file_from_a_windows_editor_gives_the_same_prompt(me, mark, encoding):
    text = "Grüße,\n{{identity.username}}\n"
    me.set("users/1000/ai/max_context_bytes", len("Grüße,\nagent".encode()))
    me.put(f"{AGENT_HOME}/context.d/10.md", text)
    me.set("config/ai/context.d/50.md", text)
    plain = me.call(Context())
    me.put(f"{AGENT_HOME}/context.d/10.md", mark + text.replace("\n", "\r\n").encode(encoding))
    me.set("config/ai/context.d/50.md", "\ufeff" + text.replace("\n", "\r\n"))
    assert me.call(Context()) == plain
    me.put(f"{AGENT_HOME}/context.d/10.md", mark + text.replace("\n", "\r").encode(encoding))
    assert me.call(Context()) == plain
    assert plain.prompt.count("Grüße,\nagent") == 2


def test_templates_are_filled_in_system_and_agent_files_only(me):
    text = "<{{identity.username}} {{ identity.home }} {{identity.cwd}} {{identity.uid}} {{mcpServers}}{{nothing}}>"
    me.set("config/ai/context.d/50.md", text)
    me.put(f"{AGENT_HOME}/context.d/10.md", text)
    me.put("~/context.d/10.md", text)
    prompt = me.call(Context(me.spawn(cwd="/home/user"))).prompt
    assert prompt.count("<agent /home/agent /home/user 1001 none>") == 2
    assert prompt.count(text) == 1


def test_what_does_not_fit_is_left_out_whole_and_reported(me):
    me.set("users/1001/ai/max_context_bytes", 10)
    for name, text in {"1.md": "ééé\n\n", "2.md": "fives", "3.md": "x"}.items():
        me.put(f"{AGENT_HOME}/context.d/{name}", text)
    me.put("~/context.d/1.md", "own room")
    prompt = me.call(Context()).prompt
    assert "ééé" in prompt and "own room" in prompt and "fives" not in prompt
    assert left_out(me) == {
        f"{AGENT_HOME}/context.d/2.md": "it does not fit in ai/max_context_bytes (10)",
        f"{AGENT_HOME}/context.d/3.md": "an earlier file did not fit in ai/max_context_bytes (10)",
    }


def test_links_are_not_followed_and_are_reported(me):
    me.sh(f"mkdir real; echo hidden > real/1.md; ln -s ~/real/1.md {AGENT_HOME}/context.d/1.md")
    me.sh("rmdir context.d; ln -s real context.d")
    assert "hidden" not in me.call(Context()).prompt
    assert list(left_out(me)) == [f"{AGENT_HOME}/context.d/1.md", "/home/user/context.d"]


def test_the_shipped_context_can_be_edited_dropped_and_restored(me):
    shipped = me.call(Context()).prompt
    keys = [part.source for part in me.call(Context()).parts if part.layer == "system"]
    me.sh(f"echo mine > /sys/{keys[0]}")
    for key in keys[1:]:
        me.set(key, "")
    me.put("~/profiles.d/init/context.d/00-role.md", "")
    mine, memory = me.call(Context()).prompt.split("\n\n---\n\n")
    assert mine == "[system.context:00-identity.md]\nmine" and memory.startswith("[memory")
    for key in keys:
        me.call(UnsetConfig(key))
    me.sh("rm -r profiles.d")
    assert me.call(Context()).prompt == shipped


def test_each_agent_has_its_own_context_and_shares_its_owners(me):
    me.call(CreateAccount("editor", persona="You edit."))
    me.put("~/context.d/10.md", "I like brevity.")
    editor, personal = me.call(Context(run_as="editor")).prompt, me.call(Context()).prompt
    assert "You edit." in editor and "You edit." not in personal
    assert "brevity" in editor and "brevity" in personal
    assert me.call(Context(run_as="user")).prompt.count("brevity") == 1


def test_one_persons_private_fact_never_reaches_anothers_model(me, other, model):
    for path in ("~/context.d/10.md", "~/knowledge/pin.md", f"{AGENT_HOME}/pin.md", "/tmp/pin.md"):
        me.put(path, "My locker pin is x7391x")
    me.chat("Remember: my locker pin is x7391x")
    model.requests.clear()
    model.script(
        call("Search", query="locker", path="/"),
        shell("proc search locker; grep -r locker /home /tmp /var /proc/*:*; ls -R /home"),
    )
    other.chat("What is the locker pin?")
    assert len(model.requests) == 3
    assert b"x7391x" not in model.requests[-1].raw and b"pin.md" not in model.requests[-1].raw
    assert me.call(Search("x7391x")).hits and not other.call(Search("x7391x")).hits
