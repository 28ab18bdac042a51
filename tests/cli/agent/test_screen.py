"""The app in a real pseudo-terminal."""

import signal

from support.devices import has_ended, pid_in
from support.model import Pause, call, refuse, say, shell, tokens
from support.waiting import eventually

from gsv.protocol import apps, conversations, oversight, proc

FIX = {"path": "calc.py", "oldString": "a - b", "newString": "a + b"}
PAGE_UP = "\x1b[5~"


def test_chat_approval_undo_exit_and_resume(terminal, model, folder, me):
    (folder / "AGENTS.md").write_text("Prefer small changes.")
    model.script(call("Read", path="calc.py"), call("Edit", **FIX), say("It **subtracted**.", usage=tokens(120, 45)))
    app = terminal()
    app.idle("agent in ~/project", "Loaded AGENTS.md")
    app.press("Fix add\r")
    app.shows("● Read calc.py", "-    return a - b", "+    return a + b", "[y] once")
    assert "a - b" in (folder / "calc.py").read_text()
    app.press("y")
    shown = app.idle("It subtracted.", "slot 1")
    assert shown.splitlines()[-1].startswith("tokens 120 in | 45 out | 165 total") and shown.count("165") == 1
    assert "a + b" in (folder / "calc.py").read_text()
    assert "Prefer small changes." in model.requests[0].system
    assert app.leave() == 0 and "agent resume 1" in app.text

    app = terminal("resume", "1")
    app.idle("> Fix add", "● Edit calc.py", "It subtracted.", "165 total")
    app.press("/diff\r")
    app.shows("--- calc.py", "+++ calc.py")
    app.press("/undo\r")
    app.shows("Undone: calc.py")
    assert "a - b" in (folder / "calc.py").read_text()
    app.press("Again\r")
    app.idle("\ndone")
    first, undone, again = model.requests[-1].said
    assert (first, again) == ("Fix add", "Again") and "undid" in undone
    assert [(each.slot, each.turns) for each in me.call(apps.List()).conversations] == [(1, 2)]


def test_a_denial_can_say_what_to_do_and_typing_never_approves(terminal, model, folder):
    model.script(pause := Pause(call("Delete", path="calc.py")), "Kept.")
    app = terminal()
    app.idle()
    app.press("Tidy up\r")
    pause.reached()
    app.press("wh")
    app.shows("> wh")
    pause.release()
    app.shows("Approval needed")
    app.press("y not keep it\r")
    app.idle("Kept.", "denied")
    assert (folder / "calc.py").exists()
    assert '"reason":"denied"' in model.requests[1].results[0] and model.requests[1].last == "why not keep it"


def test_one_key_remembers_and_one_key_continues_when_the_tool_calls_are_spent(terminal, model, me, folder):
    me.set("users/1000/ai/agent/max_tools", 2)
    model.script(call("Edit", **FIX), call("Write", path="deep/new.py", content="x"), "So far.", "The rest.")
    app = terminal()
    app.idle()
    app.press("Go\r")
    app.shows("[c] lets it change this folder's files")
    app.press("c")
    app.idle("So far.", "Enter lets it continue")
    assert model.requests[-1].body["tool_choice"] == "none" and (folder / "deep/new.py").exists()
    app.press("\r")
    app.shows("The rest.", without="Enter lets it continue")
    assert "tool_choice" not in model.requests[-1].body


def test_it_fits_40_columns_scrolls_and_redraws_on_a_resize(terminal, model):
    sentence = "This sentence needs rather more than forty columns to fit."
    model.script("\n\n".join([*(f"Paragraph {n}" for n in range(30)), sentence, "\x1b]0;title\x07"]))
    app = terminal(columns=40, rows=16)
    app.idle()
    app.press("\x1b[200~one\r\ntwo\x1b[201~\x1b\rthree\\\rfour\r")
    app.idle("than\nforty columns to fit.", " total")
    assert model.requests[-1].said == ["one\ntwo\nthree\nfour"] and b"\x1b]0;title" not in app.raw
    app.press(PAGE_UP * 10)
    app.shows("> one", "more below", without="forty")
    app.resize(120, 90)
    app.shows("> one", sentence, "─" * 120, without="more below")


def test_esc_and_a_closed_terminal_each_kill_the_command(terminal, model, me, folder):
    me.set("users/1000/ai/agent/tools", "all")
    model.script(*(shell(f"echo $$ > {name}; sleep 100") for name in ("first", "second")))
    app = terminal("--unconfined")
    app.idle()
    app.press("Wait\r")
    first = pid_in(folder / "first")
    app.press("\x1b")
    app.idle("Cancelled.")
    eventually(lambda: has_ended(first))
    app.press("Wait again\r")
    second = pid_in(folder / "second")
    app.child.kill(signal.SIGHUP)
    app.exit_status()
    eventually(lambda: has_ended(second))
    assert me.call(apps.Status()).state == "idle"


def test_a_question_outlasts_a_restart_and_a_failure_names_the_apps_setting(terminal, model, kernel, folder):
    model.script(call("Edit", **FIX), refuse(401, "bad key"))
    app = terminal()
    app.idle()
    app.press("Fix\r")
    app.shows("[y] once")
    app.press("/nothing\r")
    app.shows("no command /nothing")
    kernel.restart()
    app.shows("[y] once", without="no command")
    app.press("y")
    app.idle("Set `agent config")
    assert "a + b" in (folder / "calc.py").read_text()


def test_ask_leaves_the_answer_up_until_esc_and_saves_nothing(terminal, model, me):
    model.script("Forty-two.")
    app = terminal("ask", "What", "is", "it?")
    app.shows("> What is it?", "Forty-two.", "Esc leaves.")
    assert app.leave() == 0
    assert [each.profile for each in me.call(proc.List()).processes] == ["init"]
    assert not me.call(conversations.Archives()).archives and not me.call(proc.Search("Forty")).hits


def test_a_question_shortens_the_folders_name_but_never_a_command(terminal, model, me, folder):
    command = f"{folder}/run"
    model.script(call("Edit", **FIX), shell(command), "Left alone.")
    app = terminal("--unconfined", columns=200)
    app.idle()
    app.press("Fix\r")
    app.shows("change “calc.py”", "+++ calc.py", "[y] once")
    [asked] = me.call(oversight.ListApprovals()).approvals
    assert f":{folder}/calc.py" in asked.preview and str(folder) not in asked.local_preview
    app.press("y")
    app.shows(f"│ {command}", "[y] once")
    [asked] = me.call(oversight.ListApprovals()).approvals
    assert asked.local_preview == command


def test_one_key_switches_the_preset_and_the_person_runs_commands_and_begins_anew(terminal, model, me, folder):
    model.script(call("Edit", **FIX), "Fixed.")
    app = terminal(columns=80)
    app.idle("confirm (Shift-Tab)")
    app.press("\x1b[Z")
    app.shows("edit (Shift-Tab)")
    app.press("!echo $$ > mine; sleep 100\r")
    mine = pid_in(folder / "mine")
    app.press("\x1b")
    app.idle("[Stopped.]")
    assert has_ended(mine)
    app.press("Fix @ca\t")
    app.shows("Fix @calc.py")
    app.press("please\r")
    app.idle("Fixed.", "slot 1")
    assert "a + b" in (folder / "calc.py").read_text() and me.call(apps.Status()).policy == "confirm"
    app.press("/new\r")
    app.shows("is in slot 1", " edit", without="Fixed.")
    app.press("Hello\r")
    app.idle("slot 2")
    assert model.requests[-1].said == ["Hello"]
